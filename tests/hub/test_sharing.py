"""Exports, the Hub, and single styles."""

import json

import pytest
import tiny
import torch
from huggingface_hub import ModelCard
from outside import run_outside
from transformers import pipeline

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel
from hf_prompt_caption.cli.main import main

# Each program takes every family in turn, since starting it takes longer than its work.
PUBLISH = """
import hf_prompt_caption as package, transformers
from hf_prompt_caption.cli.main import main
photo, checkpoints = sys.argv[1], json.loads(sys.argv[2])

def publish(team, checkpoint):
    repo = f"{team}/captioner"
    captioner = transformers.pipeline("image-to-text", model=checkpoint)
    captioner.push_to_hub(repo)
    statuses = [
        main(["push", checkpoint, repo, "--style", "factual", "--style", "negative", "--license", "mit"]),
        main(["push", checkpoint, repo, "--private"]),
        main(["push", checkpoint, f"{team}/glum", "--only-style", "negative", "--private"]),
    ]
    name = captioner.model.load_style(f"{team}/glum", "glum")
    pushing = {"push_to_hub": True, "hub_model_id": f"{team}/trained"}
    arguments = package.PromptCaptionTrainingArguments(f"run-{team}", style="mine", **pushing)
    trainer = package.PromptCaptionTrainer(captioner.model, arguments, [{"image": photo, "caption": "A dog."}])
    trainer.train()
    trainer.save_model()
    remote = transformers.pipeline("image-to-text", model=repo, trust_remote_code=True, style="negative")
    return [statuses, captioner(photo, style=name), remote(photo)]

print(json.dumps({team: publish(team, checkpoint) for team, checkpoint in checkpoints.items()}))
"""
USE = """
import base64, huggingface_hub, importlib.util, os, shutil
from starlette.testclient import TestClient
from transformers import AutoModel, AutoProcessor, pipeline
photo, *teams = sys.argv[1:]
assert importlib.util.find_spec("hf_prompt_caption") is None

def start_server(repo, image):
    folder = os.environ["MODEL_DIR"] = huggingface_hub.snapshot_download(repo)
    os.mkdir(image)
    for line in open(f"{folder}/Dockerfile"):
        for name in line.split()[1:-1] if line.startswith("COPY") else []:
            shutil.copy(f"{folder}/{name}", image)
    sys.path.insert(0, image)
    from server import app, handler
    sys.path.remove(image)
    for name in os.listdir(image):
        sys.modules.pop(name.removesuffix(".py"), None)
    return TestClient(app), handler

def use(team):
    repo, saved = f"{team}/captioner", f"saved-{team}"
    captioner = pipeline("image-to-text", model=repo, trust_remote_code=True, style="negative")
    captioner.save_pretrained(saved)
    model, processor = (auto.from_pretrained(saved, trust_remote_code=True) for auto in (AutoModel, AutoProcessor))
    tokens = model.generate(**processor(images=photo), style="negative")
    client, handler = start_server(repo, f"app-{team}")
    request = {"inputs": base64.b64encode(open(photo, "rb").read()).decode(), "parameters": {"style": "negative"}}
    try:
        refusal = handler({"inputs": photo})
    except ValueError as error:
        refusal = str(error).partition(". ")[2]
    assert [client.get("/health").status_code, client.post("/", json={"inputs": photo}).status_code] == [200, 400]
    assert client.post("/?style=negative&seed=1", content=open(photo, "rb").read()).json() == handler(request)
    return [captioner(photo), processor.batch_decode(tokens), client.post("/", json=request).json(), refusal]

print(json.dumps({team: use(team) for team in teams}))
"""


def test_a_pushed_model_captions_where_the_package_is_absent(hub, backbone_of, checkpoint_on, photo_files, tmp_path):
    """Each family of backbones is published by a team of its name."""
    photo, access = photo_files[0], {"HF_ENDPOINT": hub.url, "HF_TOKEN": "dummy"}
    checkpoints = {family: str(checkpoint_on(backbone_of(family))) for family in tiny.BACKBONES}
    author = {"home": tmp_path / "author", "with_package": True}
    published = run_outside(PUBLISH, photo, json.dumps(checkpoints), **author, **access)
    used = run_outside(USE, photo, *checkpoints, home=tmp_path / "user", **access)

    privacy = {"captioner": False, "glum": True, "trained": False}
    assert hub.private == {f"{team}/{name}": private for team in checkpoints for name, private in privacy.items()}
    for team, checkpoint in checkpoints.items():
        ours = pipeline("image-to-text", model=checkpoint, device="cpu")(photo, style="negative")
        assert published[team] == [[0, 2, 0], [ours[0] | {"style": "glum"}], ours]
        assert not [name for name in hub.repos[f"{team}/captioner"] if name.startswith("styles/manual")]
        assert "styles/mine/adapter_model.safetensors" in hub.repos[f"{team}/trained"]
        kinds = {name.rpartition(".")[2] for repo in privacy for name in hub.repos[f"{team}/{repo}"]}
        assert kinds == {"Dockerfile", "json", "md", "py", "safetensors", "txt"}
        assert used[team] == [ours, [ours[0]["generated_text"]], ours, "Paths and URLs are not read."]


def test_the_card_has_each_styles_data_terms_and_figures_as_text(make_trainer, rows, tmp_path):
    trainer = make_trainer(rows, data_terms="CC0 | <b>[ours]</b>\n# all")
    trainer.train()
    trainer.model.export(tmp_path / "out", license="mit", metrics={"mine": {"photos": 9, "cider": 101.26}})
    card = ModelCard.load(tmp_path / "out/README.md")
    assert (card.data.license, card.data.pipeline_tag) == ("mit", "image-to-text")
    assert 'trust_remote_code=True, style="mine"' in card.text
    (line,) = [line for line in card.text.splitlines() if line.startswith("| `mine`")]
    cells = [cell.strip() for cell in line.split("|")[3:-1]]
    assert cells == [
        "4 photos.",
        "CC0 &#124; &#60;b&#62;&#91;ours&#93;&#60;/b&#62; &#35; all",
        "CIDEr 101.3 on 9 photos.",
    ]


def test_export_leaves_styles_out_and_replaces_only_when_asked(pristine_checkpoint, captioner, photos, tmp_path):
    command = ["export", str(pristine_checkpoint), str(tmp_path / "out")]
    assert [main(command), main([*command, "--style", "negative"]), main([*command, "--style", "gone"])] == [0, 2, 2]
    assert main([*command, "--style", "negative", "--overwrite"]) == 0
    assert [path.name for path in (tmp_path / "out/styles").iterdir()] == ["negative"]
    exported = pipeline("image-to-text", model=PromptCaptionModel.from_pretrained(tmp_path / "out"))
    assert exported(photos) == captioner(photos, style="negative")


@pytest.mark.parametrize("name", ["negative", "manual"])
def test_a_style_moves_whole(model, tmp_path, name):
    model.save_style(name, tmp_path / "style")
    other = PromptCaptionModel(model.config)
    assert other.load_style(tmp_path / "style") == name
    assert other.style_bank[name] == model.style_bank[name]
    torch.testing.assert_close(other.style_bank.prompt(name), model.style_bank.prompt(name), atol=0, rtol=0)
    with pytest.raises(ValueError, match="already has a style"):
        other.load_style(tmp_path / "style")
    with pytest.raises(FileExistsError):
        model.save_style(name, tmp_path / "style")


def test_a_style_for_another_backbone_is_refused_by_name(model, backbone_folder, tmp_path):
    model.save_style("negative", tmp_path / "style")
    config = PromptCaptionConfig(backbone="team/other", dual_encoder=None)
    with pytest.raises(ValueError, match=f"'negative' was learned on .*{backbone_folder.name}.*team/other"):
        PromptCaptionModel(config, backbone_path=backbone_folder).load_style(tmp_path / "style")


@pytest.mark.parametrize("name", ["../outside", "/outside", "a/b", "..", ""])
def test_a_stored_name_cannot_point_outside(model, tmp_path, name):
    model.save_style("negative", tmp_path / "style")
    path = tmp_path / "style/style.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"name": name}))
    with pytest.raises(ValueError, match="cannot name a style"):
        model.load_style(tmp_path / "style")


def test_pickled_weights_are_never_read(model, tmp_path):
    model.save_style("negative", tmp_path / "style")
    (tmp_path / "style/adapter_model.safetensors").rename(tmp_path / "style/adapter_model.bin")
    with pytest.raises(OSError, match=r"adapter_model\.safetensors is missing"):
        model.load_style(tmp_path / "style", "other")
    backbone = tiny.save_vision_language(tmp_path / "backbone")
    (backbone / "model.safetensors").unlink()
    torch.save(model.backbone.model.state_dict(), backbone / "pytorch_model.bin")
    with pytest.raises(OSError, match="Cannot load the backbone"):
        PromptCaptionModel(model.config, backbone_path=backbone)


def test_the_card_names_one_base_model(backbone_folder, siglip_folder, tmp_path):
    config = PromptCaptionConfig(backbone="team/backbone", dual_encoder="team/encoder")
    model = PromptCaptionModel(config, backbone_path=backbone_folder, dual_encoder_path=siglip_folder)
    model.add_style("mine")
    model.export(tmp_path)
    card = ModelCard.load(tmp_path / "README.md").data
    assert (card.base_model, card.base_model_relation) == ("team/backbone", "adapter")


def test_an_export_names_the_transformers_that_it_needs(model, tmp_path):
    model.export(tmp_path / "out")
    program = """
import transformers
from transformers import pipeline
sys.modules["transformers"].__version__ = "5.20.0"
try:
    pipeline("image-to-text", model="out", trust_remote_code=True)
except ImportError as error:
    print(json.dumps(str(error)))
"""
    assert "needs transformers 5.27 or newer, but 5.20.0" in run_outside(program, home=tmp_path / "home")
