import pytest
import tiny
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import pipeline

from hf_prompt_caption import PromptCaptionConfig, PromptCaptionModel
from hf_prompt_caption.modeling.entities import EntitySettings
from hf_prompt_caption.processing.vocabulary import MAX_NAMES, read_vocabulary


def settings(**overrides):
    return EntitySettings.of(PromptCaptionConfig(), **overrides)


def test_selection_follows_k_threshold_temperature_and_floor():
    similarity, names = torch.tensor([0.09, 0.10, 0.02]), ["cat", "dog", "tree"]
    assert settings().select(similarity, names, 0.05) == (["dog", "cat"], [0.7309, 0.2689])
    assert settings(entity_top_k=1).select(similarity, names, 0.05).names == ["dog"]
    assert settings(entity_threshold=0.5).select(similarity, names, 0.05).names == ["dog"]
    assert settings(entity_temperature=1).select(similarity, names, 0).names == ["dog", "cat", "tree"]
    assert settings(entity_min_similarity=0.11).select(similarity, names, 0).names == []


@given(st.lists(st.floats(-1, 1, width=32), min_size=1, max_size=9), st.integers(0, 5), st.floats(1e-300, 9))
def test_selection_is_sorted_and_bounded(similarity, k, temperature):
    names = [str(i) for i in range(len(similarity))]
    found = settings(entity_top_k=k, entity_temperature=temperature).select(torch.tensor(similarity), names, 0.0)
    assert len(found.names) <= k
    assert found.scores == sorted(found.scores, reverse=True)
    assert all(0.2 <= score <= 1 and similarity[int(name)] >= 0 for name, score in zip(*found, strict=True))


def test_hard_prompt():
    assert settings().hard_prompt(["dog", "frisbee"]) == "There are dog, frisbee in the image."
    assert settings(entity_template="{0} See {}.").hard_prompt(["{x}"]) == "{0} See {x}."
    assert settings().hard_prompt([]) == ""


def test_a_custom_vocabulary_is_embedded_once(captioner, photos, watch):
    calls = watch(captioner.model.retriever.model.text_model)
    for _ in range(2):
        results = captioner(photos, vocabulary=["boat", "canoe"])
    assert len(calls) == len(captioner.model.config.vocabulary_templates)
    assert {name for (result,) in results for name in result["entities"]} == {"boat", "canoe"}
    assert set(captioner(photos[0])[0]["entities"]) <= set(tiny.NAMES)


def test_named_entities_skip_the_dual_encoder(captioner, photos, watch):
    calls = watch(captioner.model.retriever.model.vision_model)
    assert captioner(photos[0], entities=[])[0]["entities"] == []
    assert calls == []


def test_clip_is_accepted(backbone_folder, photos, tmp_path):
    clip = tiny.save_dual_encoder(tmp_path / "clip", "clip")
    model = PromptCaptionModel(PromptCaptionConfig(backbone=backbone_folder, dual_encoder=clip))
    model.add_style("factual")
    with pytest.raises(ValueError, match="vocabulary is empty"):
        pipeline("image-to-text", model=model)(photos[0])
    model.set_vocabulary(tiny.NAMES)
    model.save_pretrained(tmp_path / "model")
    captioner = pipeline("image-to-text", model=tmp_path / "model", entity_min_similarity=-1, entity_threshold=0)
    assert len(set(captioner(photos[0], entity_temperature=1)[0]["entity_scores"])) == 3


@pytest.mark.parametrize(
    "text",
    [
        "kayak\nhot dog\ncafé\n",
        "\ufeffKayak\r\n\r\n  HOT   DOG \r\nCafé",
        "kayak\rhot dog\rcafé\rkayak",
        "kayak, hot dog, café",
        "kayak;hot dog;café\n",
        "kayak\thot dog\tcafé",
        'sep=;\n"kayak";;\n;;\n"hot dog";;\ncafé;;\n',
        "My things:\n# boats\n- kayak\n* hot\u00a0dog\n3. cafe\u0301",
        "My shop's things\n\nName\nkayak\nhot dog\ncafé",
        '["kayak", "hot dog", "café"]',
    ],
)
def test_vocabulary_files_as_people_save_them(tmp_path, text):
    (tmp_path / "names.txt").write_bytes(text.encode())
    assert read_vocabulary(tmp_path / "names.txt") == ("kayak", "hot dog", "café")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n \n", "is empty"),
        ("café".encode("cp1252"), "not UTF-8"),
        ("kayak".encode("utf-16"), "not UTF-8"),
        ("kayak".encode("utf-16-le"), "not UTF-8"),
        (b"1,kayak\n2,canoe", "Line 1 .* several columns"),
        (b'{"kayak": 1}', "must be a list"),
        (b'["kayak", 3]', "only strings"),
        (b'["kayak"', "Cannot read"),
        (b"word " * 50, "over 100 characters"),
    ],
)
def test_unusable_vocabulary_files_are_named(tmp_path, content, message):
    (tmp_path / "names.txt").write_bytes(content)
    with pytest.raises((ValueError, TypeError), match=message) as caught:
        read_vocabulary(tmp_path / "names.txt")
    assert "names.txt" in str(caught.value)


def test_vocabulary_limits():
    with pytest.raises(ValueError, match="the limit is 20,000"):
        read_vocabulary(map(str, range(MAX_NAMES + 1)))
    with pytest.raises(FileNotFoundError, match="pass a list"):
        read_vocabulary("kayak")


@given(st.lists(st.text(max_size=12), max_size=6))
def test_names_survive_being_stored_one_a_line(names):
    vocabulary = read_vocabulary([*names, "dog"])
    assert read_vocabulary("\n".join(vocabulary).splitlines()) == vocabulary


def test_an_empty_template_leaves_the_hard_prompt_out(model, processor, photos):
    batch = processor(images=photos[0], text="A dog.")
    losses = [model(**batch, entities=names, entity_template="").loss for names in ([], ["dog"])]
    assert losses[0] == losses[1] != model(**batch, entities=["dog"]).loss
