"""The figures on the page about writers are those of the result files."""

import json
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = " ".join((ROOT / "docs/writers.md").read_text(encoding="utf-8").split())


def result(name):
    return json.loads((ROOT / f"results/writer-{name}.json").read_bytes())


@pytest.mark.parametrize("name", ["styles", "voice"])
def test_the_readings(name):
    for verdicts in result(name)["systems"].values():
        assert f"| {sum(verdicts.values())} | {verdicts.get('good', 0)} |" in PAGE
    assert result(name)["out_of_range"] == 0


@pytest.mark.parametrize("name", ["llama-server", "transformers"])
def test_the_killed_runs(name):
    keys = ["photos", "rows_when_killed", "of_them_kept", "rows", "rows_twice", "photos_reported_as_failed"]
    assert f"| {' | '.join(str(result(name)[key]) for key in keys)} |" in PAGE


def test_the_throughput():
    sentence = "captions {one:.1f} photos a second with one request at a time, and {eight:.1f} with eight: {gain} times"
    assert sentence.format(**result("throughput")) in PAGE
