import gc
import shutil
import threading
from functools import cache, partial

import pytest
import tiny
import torch
from chat_server import ChatServer
from hypothesis import settings
from loopback_hub import Hub
from result_files import TellingPipeline, picture
from transformers import pipeline

from hf_prompt_caption import (
    PromptCaptionConfig,
    PromptCaptionModel,
    PromptCaptionProcessor,
    PromptCaptionTrainer,
    PromptCaptionTrainingArguments,
)
from hf_prompt_caption.cli.main import main
from hf_prompt_caption.generation.processors.steering import Steering, WordPooling
from hf_prompt_caption.writers import server as server_module

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks the millions of objects that importing torch and transformers made.


def pytest_generate_tests(metafunc):
    """A test runs on the first family of backbones, unless its `families` mark names others or, with no names, all."""
    if "backbone_folder" in metafunc.fixturenames:
        mark = metafunc.definition.get_closest_marker("families")
        families = [*tiny.BACKBONES][:1] if mark is None else mark.args or [*tiny.BACKBONES]
        metafunc.parametrize("backbone_folder", families, indirect=True, scope="session")


@pytest.fixture(scope="session")
def backbone_of(tmp_path_factory):
    """A family's folder. It is built once, though pytest drops a parametrised fixture whenever the family changes."""
    return cache(lambda family: tiny.BACKBONES[family](tmp_path_factory.mktemp("backbone")))


@pytest.fixture(scope="session")
def backbone_folder(request, backbone_of):
    return backbone_of(request.param)


@pytest.fixture(scope="session")
def siglip_folder(tmp_path_factory):
    return tiny.save_dual_encoder(tmp_path_factory.mktemp("siglip"), "siglip")


@pytest.fixture(scope="session")
def checkpoint_on(siglip_folder, tmp_path_factory):
    return cache(lambda backbone: save_checkpoint(backbone, siglip_folder, tmp_path_factory.mktemp("checkpoint")))


@pytest.fixture(scope="session")
def pristine_checkpoint(backbone_folder, checkpoint_on):
    return checkpoint_on(backbone_folder)


def save_checkpoint(backbone_folder, siglip_folder, folder):
    config = PromptCaptionConfig(
        backbone=backbone_folder, dual_encoder=siglip_folder, entity_min_similarity=-1.0, entity_threshold=0.0
    )
    model = PromptCaptionModel(config)
    model.set_vocabulary(tiny.NAMES)
    if model.backbone.reads_vectors:  # As training leaves it.
        model.backbone.fit(model.retriever.embed_texts(tiny.SENTENCES), None)
        model.config.shared_weights_id = "trained"
    model.add_style("factual", length=4, generate_kwargs={"max_new_tokens": 8})
    model.add_style("negative", length=7, generate_kwargs={"max_new_tokens": 8})
    model.add_style("manual", "A photo of a", generate_kwargs={"max_new_tokens": 6, "num_beams": 2})
    steering = Steering(word_pooling=WordPooling(("gloomy", "messy")))
    model.style_bank.update("negative", steering=steering, never_of_people=("ugly", "dead"))
    for name in ("factual", "manual"):  # So that their tokens can be compared with a backbone's own.
        model.style_bank.update(name, never_of_people=())
    for name in ("factual", "negative"):
        model.style_bank.update(name, calibration={"bias": 4.0, "worst": -0.4, "entropy": -0.6, "match": 6.0})
    with torch.no_grad():
        model.style_bank.prompt("negative").normal_(generator=torch.Generator().manual_seed(1))
    model.save_pretrained(folder)
    return folder


@pytest.fixture
def checkpoint(pristine_checkpoint, tmp_path):
    return shutil.copytree(pristine_checkpoint, tmp_path / "checkpoint")


@pytest.fixture
def model(pristine_checkpoint):
    return PromptCaptionModel.from_pretrained(pristine_checkpoint)


@pytest.fixture
def processor(pristine_checkpoint):
    return PromptCaptionProcessor.from_pretrained(pristine_checkpoint)


@pytest.fixture
def captioner(pristine_checkpoint):
    return pipeline("image-to-text", model=pristine_checkpoint, device="cpu")


@pytest.fixture
def photos():
    return [tiny.photo(seed) for seed in range(4)]


@pytest.fixture
def photo_files(photos, tmp_path):
    paths = [tmp_path / f"photo {i}.png" for i in range(len(photos))]
    for photo, path in zip(photos, paths, strict=True):
        photo.save(path)
    return paths


@pytest.fixture
def watch():
    """watch(module) returns a list that gains the keyword arguments of each call to the module."""

    def start(module):
        calls = []
        module.register_forward_pre_hook(lambda _, args, kwargs: calls.append(kwargs), with_kwargs=True)
        return calls

    return start


@pytest.fixture
def rows(photo_files):
    captions = [["A dog."], ["A red square.", "A cat."], ["A tree in a room."], ["A blue kayak."]]
    return [{"image": str(path), "captions": own} for path, own in zip(photo_files, captions, strict=True)]


@pytest.fixture
def make_trainer(pristine_checkpoint, tmp_path):
    def make(rows, eval_rows=None, model=pristine_checkpoint, **settings):
        defaults = {
            "output_dir": tmp_path / "run",
            "feature_cache_dir": tmp_path / "cache",
            "style": "mine",
            "disable_tqdm": True,
            "use_cpu": True,
        }
        arguments = PromptCaptionTrainingArguments(**defaults | settings)
        if not isinstance(model, PromptCaptionModel):
            model = PromptCaptionModel.from_pretrained(model)
        return PromptCaptionTrainer(model, arguments, rows, eval_rows)

    return make


@pytest.fixture
def caption(capsys, pristine_checkpoint):
    """Runs the command, and returns its status and what it printed."""

    def command(*arguments):
        status = main(["caption", "--model", str(pristine_checkpoint), "--device", "cpu", *map(str, arguments)])
        return status, *capsys.readouterr()

    return command


@pytest.fixture
def chat_server(monkeypatch):
    monkeypatch.setattr(server_module, "BACK_OFF", (0.001,) * len(server_module.BACK_OFF))
    monkeypatch.delenv("PROMPT_CAPTION_API_KEY", raising=False)
    with ChatServer() as server:
        yield server


@pytest.fixture
def with_writer(chat_server):
    """Makes a pipeline of `default` that the scripted server writes for. None of its frozen models is loaded."""
    return partial(pipeline, "image-to-text", device="cpu", writer=chat_server.url)


@pytest.fixture
def before_batch(monkeypatch):
    """Gives `caption` a fake model. The functions in this list are called before each of its batches."""
    hooks = []

    def load(args, folder, device, options):
        return TellingPipeline(options, lambda batch: [hook(batch) for hook in hooks])

    monkeypatch.setattr("hf_prompt_caption.cli.caption.load_pipeline", load)
    return hooks


@pytest.fixture
def album(tmp_path):
    (tmp_path / "album").mkdir()
    for name in "abc":
        (tmp_path / f"album/{name}.jpg").write_bytes(picture(f"picture-{name}"))
    return tmp_path / "album"


@pytest.fixture
def hub():
    with Hub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
