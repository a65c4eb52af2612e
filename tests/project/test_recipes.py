import json
import runpy
from pathlib import Path

import pytest

from hf_prompt_caption import bundled
from hf_prompt_caption.generation.processors.guard import forbidden_next
from hf_prompt_caption.modeling.cues import check_cues
from hf_prompt_caption.modeling.loading import read_config, read_style
from hf_prompt_caption.text.constraints import Guard
from hf_prompt_caption.text.sentences import split_words
from recipes.building import build_fast
from recipes.building.finishing import finished, prompt_only_recipe
from recipes.building.manifest import MANIFEST, OWN, read_manifest, sha256
from recipes.building.remarks import read_remarks
from recipes.measuring.readings import good_share, verdicts
from recipes.measuring.write_results import PLAIN_RUNS
from recipes.photos import DATA, read_cues, read_json, read_jsonl

ROOT = Path(__file__).parents[2]
RECIPE = json.loads((ROOT / "recipes/data/styles.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", ["results", "performance"])
def test_a_page_of_figures_is_what_the_result_files_give(page):
    script = runpy.run_path(str(ROOT / f"recipes/measuring/write_{page}.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"]()


@pytest.mark.parametrize("name", ["concap", "fast", "fast-gpt2", "text-only"])
def test_a_shipped_card_is_the_recipes(name):
    recipe = ROOT / f"recipes/data/{name.replace('-', '_')}_card.md"
    assert Path(bundled(name), "README.md").read_bytes() == recipe.read_bytes()


def test_concaps_cider_is_never_given_without_saying_that_it_was_the_reward():
    score = f"{json.loads((ROOT / 'results/concap.json').read_bytes())['factual']['cider']:.1f}"
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for line in page.read_text(encoding="utf-8").splitlines():
            assert "reward" in line or not ("concap" in line and score in line), page
    assert "CIDEr as its reward" in Path(bundled("concap"), "README.md").read_text(encoding="utf-8")


def test_the_bundled_checkpoints_are_under_60_megabytes_together():
    assert sum(path.stat().st_size for path in Path(bundled()).parent.rglob("*")) < 60e6


def test_the_shipped_styles_are_the_recipes():
    assert list(read_config(Path(bundled())).styles) == list(RECIPE["styles"])
    for name, recipe in RECIPE["styles"].items():
        style, (prompt, _, _) = read_style(Path(bundled()), name)
        assert len(prompt) == 16
        assert list(style.never_of_people) == RECIPE["never_of_people"]
        assert style.decoding.generate_kwargs.items() >= recipe["generate_kwargs"].items()
        assert "min_new_tokens" not in style.decoding.generate_kwargs


@pytest.mark.parametrize("checkpoint", ["default", "concap"])
def test_finishing_a_shipped_style_again_leaves_its_settings_as_they_are(checkpoint):
    recipes = RECIPE["styles"]
    if checkpoint == "concap":
        recipes = {
            name: prompt_only_recipe(name, own) for name, own in read_json(DATA / "concap.json")["styles"].items()
        }
    for name, recipe in recipes.items():
        style = read_style(Path(bundled(checkpoint)), name)[0]
        tokens = {key: value for key, value in style.decoding.generate_kwargs.items() if key == "suppress_tokens"}
        biases = style.decoding.generate_kwargs.get("sequence_bias", [])
        assert finished(style, recipe | {"generate_kwargs": recipe["generate_kwargs"] | tokens}, biases) == style


def test_the_manifest_has_the_projects_data_as_it_is_and_terms_for_every_file():
    rows = read_manifest(MANIFEST)
    assert all(row["source"] and row["terms"] for row in rows)
    own = {row["path"]: row["sha256"] for row in rows if row["path"].startswith(OWN)}
    assert len(own) >= 18
    assert own == {path: sha256(ROOT / path) for path in own}, "Run `python -m recipes.building.manifest DATA`."


def test_the_shipped_cues_are_the_recipes():
    for voice, cues in read_remarks().items():
        style = read_style(Path(bundled()), voice)[0]
        assert (style.cues, style.steering.word_pooling.words) == (check_cues(cues), ())
        assert style.brief_remarks == read_cues("brief_remarks")[voice]
        assert style.brief_remarks.keys() == cues.keys()


def test_no_remark_insults_a_person_and_every_cue_has_several():
    guard = Guard(tuple(RECIPE["never_of_people"]))
    for cues in read_remarks().values():
        for remarks in cues.values():
            assert len(remarks) >= 3 and not any(guard.flaw(f"A man stands, and {one}.") for one in remarks), remarks


def test_fast_is_concap_on_a_smaller_picture(tmp_path):
    def files(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}

    build_fast.publish(Path(bundled("concap")), tmp_path / "fast")
    assert files(tmp_path / "fast") == files(Path(bundled("fast")))


@pytest.mark.parametrize(("name", "folder"), [("voice-readings", "captions/voices"), ("own-readings", "captions")])
def test_the_readings_are_of_the_captions_now_given(name, folder):
    read = [row for row in read_jsonl(ROOT / f"results/{name}.jsonl.bz2") if row["system"] == "current"]
    for run in {row["run"] for row in read} - {
        "peoples-drafts"
    }:  # Those are mostly other people's words, and not kept.
        own = [(row["file_name"], row["caption"]) for row in read if row["run"] == run]
        given = read_jsonl(ROOT / f"results/{folder}/{run}.jsonl.bz2")[: len(own)]
        assert own == [(row["file_name"], row["caption"]) for row in given]


def test_the_plain_readings_are_of_the_stored_captions():
    read = [row for row in read_jsonl(ROOT / "results/plain-readings.jsonl.bz2") if row["system"] == "current"]
    for run in PLAIN_RUNS:
        given = read_jsonl(ROOT / f"results/captions/plain/{run}.jsonl.bz2")
        assert {row["file_name"]: row["caption"] for row in read if row["run"] == run} == {
            row["file_name"]: " ".join(row["caption"].split()) for row in given
        }


def test_the_readmes_figures_are_the_result_files():
    readme, readings = (ROOT / "README.md").read_text(encoding="utf-8"), verdicts("plain-readings")

    def share(run, system="current"):
        return good_share(readings[run][system]).split()[0] + "%"

    runs = ("factual", "factual-outside", "long", "alt", "alt-screens", "detailed", "text", "tags")
    assert f"| {' | '.join(map(share, runs))} |" in readme
    assert f"people's own captions scored {share('factual', 'people')}" in readme
    for system, cider in read_json(ROOT / "results/plain.json")["checkpoints"].items():
        assert system == "earlier" or f"| {share('factual', system)} | {cider:.1f}" in readme


@pytest.mark.parametrize("style", ["positive", "romantic", "humorous", "long", "text"])
def test_written_captions_are_marked_and_insult_nobody(style):
    unkind = frozenset(RECIPE["never_of_people"])
    for row in read_jsonl(ROOT / f"recipes/data/{style}.jsonl.bz2"):
        assert row["source"] == "model-written"
        words = split_words(row["caption"])
        assert all(word not in forbidden_next(" ".join(words[:i]), unkind) for i, word in enumerate(words)), row
