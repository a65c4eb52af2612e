import base64
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import datasets
import numpy as np
import pytest
import torch
from outside import run_outside
from transformers import pipeline
from transformers.pipelines.pt_utils import KeyDataset


@pytest.mark.families
def test_output_shape(captioner, photos):
    (result,) = captioner(photos[0])
    assert list(result) == ["generated_text", "style", "entities", "entity_scores"]
    assert result["style"] == "factual"
    assert len(result["entities"]) == len(result["entity_scores"]) == 3
    assert captioner(photos[:1]) == captioner((photos[0],)) == [[result]]
    assert captioner([]) == list(captioner(iter([]))) == []


@pytest.mark.families
def test_the_model_and_processor_give_the_pipelines_caption(captioner, model, processor, photos):
    captions = processor.batch_decode(model.generate(**processor(images=photos), style="negative"))
    assert captions == [result[0]["generated_text"] for result in captioner(photos, style="negative")]


def test_every_form_of_one_image(captioner, photos, photo_files):
    path, array = photo_files[0], np.asarray(photos[0])
    encoded = base64.b64encode(path.read_bytes()).decode()
    forms = [path, str(path), path.read_bytes(), encoded, f"data:image/png;base64,{encoded}", array, array / 255]
    forms += [array.astype(np.uint16), array.astype(np.uint16) * 257]
    forms += [torch.tensor(array).permute(2, 0, 1), {"image": path}, {"path": str(path), "bytes": None}]
    assert [captioner(form) for form in forms] == [captioner(photos[0])] * len(forms)


@pytest.mark.parametrize("options", [{}, {"batch_size": 3, "num_workers": 2}])
def test_every_form_of_many_images(captioner, photos, photo_files, options):
    expected = [captioner(photo) for photo in photos]
    paths = datasets.Dataset.from_dict({"image": [str(path) for path in photo_files]})
    decoded, undecoded = (paths.cast_column("image", datasets.Image(decode=flag)) for flag in (True, False))
    for many in (photo_files, np.stack(photos), paths["image"], decoded["image"], undecoded["image"]):
        assert captioner(many, **options) == expected
    for lazy in ((photo for photo in photos), KeyDataset(decoded, "image"), decoded.to_iterable_dataset()["image"]):
        assert list(captioner(lazy, **options)) == expected


def test_a_torch_dataset_is_read_up_to_its_length(captioner, photos):
    class Endless(torch.utils.data.Dataset):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return photos[index % 2]

    results = captioner(Endless())
    assert (len(results), list(results)) == (2, captioner(photos[:2]))


def test_a_call_can_turn_off_the_pipelines_sampling(captioner, photos):
    sampler = pipeline("image-to-text", model=captioner.model, generate_kwargs={"do_sample": True, "top_p": 0.9})
    assert sampler(photos[0], generate_kwargs={"do_sample": False}) == captioner(photos[0])


def test_a_pipeline_can_be_pickled(captioner, photos):
    assert pickle.loads(pickle.dumps(captioner))(photos[0]) == captioner(photos[0])


def test_a_generator_is_read_a_batch_at_a_time(captioner, photos):
    source = iter(photos)
    next(captioner(source, batch_size=2))
    assert len(list(source)) == 2


def test_several_styles_encode_an_image_once(captioner, photos, watch):
    styles = ["negative", "manual", "factual"]
    expected = [[captioner(photo, style=style)[0] for style in styles] for photo in photos[:2]]
    encoders = [captioner.model.backbone.model.base_model.vision_model, captioner.model.retriever.model.vision_model]
    calls = [watch(encoder) for encoder in encoders]
    assert captioner(photos[:2], style=styles, batch_size=2) == expected
    assert [sum(len(call["pixel_values"]) for call in own) for own in calls] == [2, 2]


def test_an_image_overrides_the_call_which_overrides_the_pipeline(checkpoint, photos):
    captioner = pipeline("image-to-text", model=checkpoint, style="negative", entities=["Alice"])
    own = {"image": photos[1], "entities": ["kayak"], "style": "manual"}
    (first,), (second,) = captioner([photos[0], own], vocabulary=["dog"], batch_size=2)
    assert (first["style"], first["entities"]) == ("negative", ["dog"])
    assert (second["style"], second["entities"], second["entity_scores"]) == ("manual", ["kayak"], [1.0])
    assert captioner(photos[0])[0]["entities"] == ["Alice"]


@pytest.mark.families
def test_generation_keywords(captioner, photos):
    assert captioner(photos[0], prompt="A photo of")[0]["generated_text"].startswith("A photo of")
    assert captioner(photos[0], max_new_tokens=2) == captioner(photos[0], generate_kwargs={"max_new_tokens": 2})
    assert captioner(photos[0], max_new_tokens=2) != captioner(photos[0])
    samples = captioner(photos[:2], generate_kwargs={"do_sample": True, "num_return_sequences": 4}, batch_size=2)
    assert [len(results) for results in samples] == [4, 4]


def test_threads_do_not_disturb_each_other(captioner, photos):
    options = [{"style": "negative"}, {"vocabulary": ["boat", "dog"]}, {"entities": ["cat"], "style": "manual"}, {}]
    jobs = [(photo, option) for photo in photos for option in options]
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda job: captioner(job[0], **job[1]), jobs))
    assert together == [captioner(photo, **option) for photo, option in jobs]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "happy"}, "Unknown style 'happy'.*factual, negative, manual"),
        ({"style": []}, "Unknown style"),
        ({"styel": "negative"}, "Unknown keyword: styel"),
        ({"vocabulary": []}, "vocabulary is empty"),
        ({"entity_threshold": 2}, "entity_threshold must be from 0 to 1"),
        ({"entity_template": "no slot"}, "entity_template must be"),
        ({"max_new_tokens": 3, "generate_kwargs": {"max_new_tokens": 4}}, "Give it once"),
        ({"generate_kwargs": "beams"}, "must be a dict"),
        ({"timeout": -1}, "timeout must be"),
    ],
)
def test_bad_keywords_are_refused_when_building_and_when_calling(captioner, photos, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pipeline("image-to-text", model=captioner.model, **options)
    with pytest.raises((ValueError, TypeError), match=message):
        captioner(photos[0], **options)


def test_bad_inputs_are_refused(captioner, photos):
    with pytest.raises(TypeError, match="Unknown setting: colour"):
        captioner({"image": photos[0], "colour": "red"})
    with pytest.raises(TypeError, match="image column"):
        captioner(datasets.Dataset.from_dict({"image": ["a.jpg"]}))
    with pytest.raises(FileNotFoundError, match=r"gone\.jpg"):
        captioner([photos[0], "gone.jpg"])
    with pytest.raises(ValueError, match="batch_size"):
        captioner(photos, batch_size=0)


OTHER_TASKS = """
import sys, torch, transformers
from transformers import pipelines

def describe(task):
    try:
        return repr(pipelines.check_task(task))
    except KeyError as error:
        return repr(error)

tasks = [*pipelines.get_supported_tasks(), "translation_en_to_fr", "summarization"]
torch.manual_seed(0)
config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=1, vocab_size=500, bos_token_id=1, eos_token_id=6)
model, tokenizer = transformers.GPT2LMHeadModel(config).eval(), transformers.AutoTokenizer.from_pretrained(sys.argv[1])

def observe():
    writer = transformers.pipeline("text-generation", model=model, tokenizer=tokenizer)
    text = writer("A dog", max_new_tokens=4, do_sample=False)
    return [*map(describe, tasks), text, transformers.logging.get_verbosity()]

# The reason for the wrapper in registration.py. Once this fails, it can go.
assert pipelines.check_task("image-to-text")[0] == "image-text-to-text"
before = observe()
import hf_prompt_caption
assert observe() == before
print(pipelines.check_task("image-to-text")[1]["impl"].__name__)
"""


def test_other_tasks_behave_as_before_the_import(backbone_folder):
    run = subprocess.run([sys.executable, "-c", OTHER_TASKS, backbone_folder], capture_output=True, text=True)
    assert run.stdout.strip() == "ImageToTextPipeline", run.stderr


def test_a_data_sets_results_can_be_read_again(captioner, photos):
    results, expected = captioner(torch.utils.data.Subset(photos, [0, 1, 2])), captioner(photos[:3])
    assert next(iter(results)) == expected[0]
    assert list(results) == list(results) == expected
    assert [next(results), *results] == expected


def test_mapping_twice_uses_the_cache(pristine_checkpoint, photo_files, tmp_path):
    def fingerprint(captioner):
        data = datasets.Dataset.from_dict({"path": [str(photo_files[0])]})
        return data.map(lambda row: captioner(row["path"], style="negative", vocabulary=["cat", "fox"])[0])._fingerprint

    one, other = (pipeline("image-to-text", model=pristine_checkpoint) for _ in range(2))
    assert fingerprint(one) == fingerprint(one) == fingerprint(other)
    program = """
import datasets, hf_prompt_caption, transformers
print(json.dumps(datasets.fingerprint.Hasher.hash(transformers.pipeline("image-to-text", model=sys.argv[1]))))
"""
    next_run = run_outside(program, pristine_checkpoint, home=tmp_path / "home", with_package=True)
    assert next_run == datasets.fingerprint.Hasher.hash(one)
    other.model.style_bank.prompt("negative").data.add_(1)
    assert fingerprint(other) != fingerprint(one)
