"""Write the guard's nouns for people, `text/people.py`, from WordNet 3.0.

python recipes/build_people.py WORDNET_FOLDER
"""

import argparse
import textwrap
from pathlib import Path

MODULE = Path(__file__).parent.parent / "src" / "hf_prompt_caption" / "text" / "people.py"
# WordNet's numbers for its files of nouns.
_PERSON = "18"
_THINGS = {"05", "06", "13", "20"}  # Animals, artifacts, foods and plants.
_SELDOM_PEOPLE = {"chased", "closer", "gourmet", "longer", "maker", "saver", "smoothie", "valentine"}  # In captions.


def _entries(path: Path) -> list[list[str]]:
    return [line.split() for line in path.read_text(encoding="ascii").splitlines() if not line.startswith(" ")]


def people(folder: Path) -> list[str]:
    """The common nouns whose first sense is a person, and which are no adjective, no verb and in no sense a thing."""
    senses = {entry[0]: entry for entry in _entries(folder / "data.noun")}
    nouns = {one[0]: [senses[offset] for offset in one[-int(one[2]) :]] for one in _entries(folder / "index.noun")}
    others = {entry[0] for kind in ("adj", "verb") for entry in _entries(folder / f"index.{kind}")} | _SELDOM_PEOPLE
    return [
        word
        for word, own in nouns.items()
        if own[0][1] == _PERSON and word in own[0] and word.isalpha() and len(word) > 3 and word not in others
        if _THINGS.isdisjoint(sense[1] for sense in [*own, *nouns.get(f"{word}s", ())])
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wordnet", type=Path, help="the folder that holds data.noun")
    folder = parser.parse_args().wordnet
    head = [line for line in (folder / "data.noun").read_text(encoding="ascii").splitlines() if line.startswith(" ")]
    notice = textwrap.wrap(" ".join(word for line in head for word in line.split()[1:]), 118)
    lines = ['"""Nouns for people. Made by recipes/build_people.py from WordNet, whose notice follows."""', ""]
    lines += [
        *(f"# {line}" for line in notice),
        "",
        'NOUNS = """',
        *textwrap.wrap(" ".join(people(folder)), 120),
        '"""',
    ]
    MODULE.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
