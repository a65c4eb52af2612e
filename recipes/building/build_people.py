"""Write the guard's nouns for people, `text/lists/people.txt`, from WordNet 3.0, without its slurs and obscenities.

python -m recipes.building.build_people WORDNET_FOLDER
"""

import argparse
import re
import textwrap
from pathlib import Path

LIST = Path(__file__).parents[2] / "src" / "hf_prompt_caption" / "text" / "lists" / "people.txt"
# WordNet's numbers for its files of nouns.
_PERSON = "18"
_THINGS = {"05", "06", "13", "20"}  # Animals, artifacts, foods and plants.
_SELDOM_PEOPLE = {"chased", "closer", "gourmet", "longer", "maker", "saver", "smoothie", "valentine"}  # In captions.
# A sense's usage is disparagement, an ethnic slur or an obscenity, or its gloss says so.
_OFFENSIVE = re.compile(
    r";u (06717170|06718862|07124340)|\bslur\b|derogat|pejorativ|term of (abuse|contempt)"
    r"|(offensive|disparaging|contemptuous) (term|name|slang|word)"
)
# Those that WordNet does not mark, each as a sense and a place among its words, so that they need not be spelled here.
_UNMARKED = """
    09638454:0 09638569:0 09638722:0 09703485:0 09720406:0 09727747:0 09772930:2 09772930:6 09842823:5 09854708:0
    09879744:8 09900873:0 09933324:0 09941172:1 09952393:2 09965134:6 09982873:0 10000007:2 10011785:0 10039663:10
    10039663:11 10039663:12 10114550:0 10122645:1 10131515:0 10131590:0 10147121:0 10157744:7 10166626:0 10197525:2
    10197525:3 10217831:1 10217831:2 10254965:1 10357737:0 10368624:0 10368798:1 10397392:0 10397392:1 10435716:0
    10452752:0 10485440:3 10496393:0 10496626:0 10496626:1 10513938:0 10550468:0 10609198:1 10609198:3 10621514:0
    10621514:1 10643400:0 10663315:4 10663315:5 10663315:6 10717196:2 10725893:1 10742384:3 10779995:0 10779995:1
""".split()


def _entries(path: Path) -> list[list[str]]:
    return [line.split() for line in path.read_text(encoding="ascii").splitlines() if not line.startswith(" ")]


def people(folder: Path) -> list[str]:
    """The common nouns whose first sense is a person, and which are no adjective, no verb and in no sense a thing."""
    senses = {entry[0]: entry for entry in _entries(folder / "data.noun")}
    nouns = {one[0]: [senses[offset] for offset in one[-int(one[2]) :]] for one in _entries(folder / "index.noun")}
    others = {entry[0] for kind in ("adj", "verb") for entry in _entries(folder / f"index.{kind}")} | _SELDOM_PEOPLE
    for offset, place in (one.split(":") for one in _UNMARKED):
        others.add(senses[offset][4 + 2 * int(place)])
    return [
        word
        for word, own in nouns.items()
        if own[0][1] == _PERSON and word in own[0] and word.isalpha() and len(word) > 3 and word not in others
        if _THINGS.isdisjoint(sense[1] for sense in [*own, *nouns.get(f"{word}s", ())])
        if not _OFFENSIVE.search(" ".join(own[0]))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("wordnet", type=Path, help="the folder that holds data.noun")
    folder = parser.parse_args().wordnet
    head = [line for line in (folder / "data.noun").read_text(encoding="ascii").splitlines() if line.startswith(" ")]
    notice = textwrap.wrap(" ".join(word for line in head for word in line.split()[1:]), 118)
    comments = [
        "Nouns for people. Made by recipes/building/build_people.py from WordNet, whose notice follows.",
        *notice,
    ]
    lines = [*(f"# {line}" for line in comments), *textwrap.wrap(" ".join(people(folder)), 120)]
    LIST.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
