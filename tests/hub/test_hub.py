"""Revisions, tokens, data sets and pushing, against a Hub on the loopback address."""

import json
import shutil

import pytest
import tiny
import torch
import transformers as tf
from outside import run_outside

PROGRAM = """
import hf_prompt_caption as package, transformers
from transformers import modeling_utils, utils
from hf_prompt_caption.data.training_data import read_training_data
found, load = {}, package.PromptCaptionModel.from_pretrained

def attempt(name, action):
    try:
        found[name] = action()
    except (OSError, ValueError) as error:
        found[name] = str(error)

def new(backbone, **more):
    model = package.PromptCaptionModel(package.PromptCaptionConfig(backbone=backbone, dual_encoder=None, **more))
    model.add_style("mine", length=2)
    return model

def mean(model):
    return model.backbone.model.lm_head.weight.mean().item()

model = new("team/backbone", backbone_revision="old")
model.save_pretrained("thin")
found["recorded"] = [new("team/backbone").config.backbone_revision, model.config.backbone_revision]
attempt("other weights", lambda: new("team/backbone").load_style("thin", "theirs", subfolder="styles/mine"))
found["reloaded"] = mean(load("thin")) == mean(model) != mean(new("team/backbone"))
style = json.load(open("thin/styles/mine/style.json"))
for revision in (None, "old"):  # What earlier releases recorded.
    style["fingerprint"]["revision"] = revision
    json.dump(style, open("thin/styles/mine/style.json", "w"))
    attempt(f"style of {revision}", lambda: model.load_style("thin", f"of-{revision}", subfolder="styles/mine"))
config = json.load(open("thin/config.json"))
json.dump(config | {"backbone_revision": "old"}, open("thin/config.json", "w"))
load("thin").save_pretrained("thin")
found["saved again"] = load("thin").config.backbone_revision

converted = utils.cached_file("team/pickled", "model.safetensors", revision="converted")
modeling_utils.auto_conversion = lambda *args, **kwargs: (converted, "converted", False)
new("team/pickled").save_pretrained("converted")
attempt("conversion", lambda: load("converted").export("out", with_backbones=True))

plain = transformers.pipeline("image-to-text", model="team/blip", revision="small", token="secret")
found["plain"] = plain.image_processor.size["height"]

found["rows"] = [row.captions[0] for row in read_training_data("team/sentences", "data").rows]

attempt("licence", lambda: model.push_to_hub("team/unlicensed", license="no-such"))
found["pull request"] = model.push_to_hub("team/mine", revision="draft", create_pr=True).pr_url
print(json.dumps(found))
"""


@pytest.fixture
def visit(hub, tmp_path):
    """One program does it all, since the Hub's address is read when Python starts."""
    work = tmp_path
    commits = [hub.publish("team/backbone", tiny.save_vision_language(work / "main", seed=1))]
    commits += [hub.publish("team/backbone", tiny.save_vision_language(work / "old"), "old")]

    pickled = shutil.copytree(work / "old", work / "pickled")
    (pickled / "model.safetensors").unlink()
    torch.save({}, pickled / "pytorch_model.bin")
    hub.publish("team/pickled", pickled)
    hub.publish("team/pickled", work / "old", "converted")

    for size, branch in ((64, None), (32, "small")):
        tiny.save_blip(work / "blip")
        tf.BlipImageProcessorPil(size={"height": size, "width": size}).save_pretrained(work / "blip")
        hub.publish("team/blip", work / "blip", branch)
    hub.tokens["team/blip"] = "secret"

    (data := work / "data").mkdir()
    for split, sentences in (("train", tiny.SENTENCES[:10]), ("test", tiny.SENTENCES[10:])):
        (data / f"{split}.jsonl").write_text("".join(json.dumps({"caption": one}) + "\n" for one in sentences))
    hub.publish("team/sentences", data)
    access = {"HF_ENDPOINT": hub.url, "HF_TOKEN": "dummy", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
    return run_outside(PROGRAM, home=work / "home", with_package=True, **access), commits, hub, work


def test_the_hub_is_used_as_asked(visit):
    found, commits, hub, work = visit
    # A backbone's commit is recorded, so styles never meet other weights.
    assert (found["recorded"], found["reloaded"]) == (commits, True)
    assert "was learned on" in found["other weights"]
    assert (found["style of None"], found["style of old"]) == ("of-None", "of-old")
    assert found["saved again"] == commits[1]
    # Weights that are only in a conversion's pull request load, but are not silently left out of an export.
    assert "only in a pull request" in found["conversion"]
    assert not list((work / "out").iterdir())
    # A plain checkpoint's processor comes from the same revision, with the same token.
    assert found["plain"] == 32
    # Only the split that is needed is downloaded.
    assert found["rows"] == tiny.SENTENCES[:10]
    assert not [path for path in hub.requests if path.endswith("test.jsonl")]
    # A bad licence leaves no repo, and a pull request can be opened against a branch.
    assert "unknown licence" in found["licence"]
    assert "team/unlicensed" not in hub.repos
    assert found["pull request"].endswith("/discussions/1")
    assert "/api/models/team/mine/commit/draft?create_pr=1" in hub.requests
