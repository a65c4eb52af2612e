"""A voice at a length, a style's strength, and instructions."""

import json
from dataclasses import replace

import pytest
import torch
from fakes import FakeWriter, requests_of, written_by
from transformers import pipeline
from voices import decoder_inputs, give_editor, give_lora, make_rewriter

from hf_prompt_caption import PromptCaptionModel, evaluate_captions
from hf_prompt_caption.generation.strength import Plain, StyleStrength
from hf_prompt_caption.modeling.cues import Cue
from hf_prompt_caption.modeling.style_lora import applied
from hf_prompt_caption.processing.processor import pad_labels
from hf_prompt_caption.text.constraints import Length
from hf_prompt_caption.text.sentences import LENGTHS, split_words


def texts(results):
    return [one["generated_text"] for own in results for one in own]


@pytest.mark.parametrize("editor", [False, True])
def test_a_mix_keeps_to_its_length_and_leaves_the_voice_as_it_was(model, photos, editor):
    make_rewriter(model)
    if editor:
        give_editor(model)
    captioner = pipeline("image-to-text", model=model, max_new_tokens=45, batch_size=2)
    alone = captioner(photos[:2], style="negative")
    styles = ["negative", "negative+short", "long + negative"]
    assert [own[:1] for own in captioner(photos[:2], style=styles)] == alone
    # Left to itself, a random model writes bytes that are not words.
    words = {token for name in ("dog", "cat", "the") for token in model.backbone.token_index.encode(name)}
    others = [
        token for token in range(len(model.backbone.tokenizer)) if token not in {*words, model.backbone.end_token_id}
    ]
    for _, short, long in captioner(photos[:2], style=styles, generate_kwargs={"suppress_tokens": others}):
        assert (short["style"], long["style"]) == ("negative+short", "long + negative")
        assert len(split_words(short["generated_text"])) <= 9 < 16 <= len(split_words(long["generated_text"]))


def test_a_style_of_exactly_that_name_comes_first(model, photos, tmp_path):
    model.add_style("negative+short", "A photo of a", generate_kwargs={"max_new_tokens": 6, "num_beams": 2})
    model.save_pretrained(tmp_path)
    captioner = pipeline("image-to-text", model=tmp_path)
    assert texts(captioner(photos, style="negative+short")) == texts(captioner(photos, style="manual"))


@pytest.mark.families
def test_strength_runs_from_the_plain_caption_through_the_style(model, photos):
    give_lora(model, "negative")
    captioner = pipeline("image-to-text", model=model, style="negative")
    at = {strength: texts(captioner(photos, style_strength=strength)) for strength in (0, 0.3, 1)}
    assert at[0] == texts(captioner(photos, style="factual"))
    assert at[0.3] != at[1] == texts(captioner(photos))
    mixed = [{"image": photo, "style_strength": strength} for photo, strength in zip(photos, at, strict=False)]
    assert texts(captioner(mixed, batch_size=3)) == [own[place] for place, own in enumerate(at.values())]


def test_half_strength_is_midway_in_log_probability_whichever_way_the_beams_go(model, processor, photos):
    lora, backbone = give_lora(model, "factual"), model.backbone
    encoded = model.encode_images(**processor(images=photos[:1]))
    (row,) = decoder_inputs(model, encoded)
    rule = StyleStrength(backbone, Plain([row], lambda: applied(lora)), [0.5])
    for beams in ([[], []], [[9], [12]], [[12, 15], [9, 9]], [[9, 9, 12], [9, 9, 15]]):
        own = torch.randn(2, len(backbone.tokenizer), generator=torch.Generator().manual_seed(0)).log_softmax(-1)
        with torch.no_grad(), applied(lora):
            plain = torch.stack([backbone.caption_logits([row], pad_labels([[[*one, 9]]]))[-1] for one in beams])
        with torch.no_grad():
            found = rule(torch.tensor(beams, dtype=torch.long), own)
        torch.testing.assert_close(found, ((own + plain.log_softmax(-1)) / 2).log_softmax(-1), atol=1e-4, rtol=0)


def test_an_instruction_is_a_manual_style_for_one_call(captioner, photos):
    captioner.model.add_style("asked", "Name the breed.")
    results = captioner(photos, instruction="Name the breed.", max_new_tokens=6)
    assert texts(results) == texts(captioner(photos, style="asked", max_new_tokens=6))
    assert results[0][0]["style"] == "instruction"
    own = captioner({"image": photos[0], "style": "negative"}, instruction="Name the breed.")
    assert own == captioner(photos[0], style="negative")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "negative+manual"}, "Join one style with one of short, medium, long"),
        ({"style": "short+long"}, "cannot be mixed"),
        ({"style": "negative+tiny"}, "Unknown style"),
        ({"style": "manual+short"}, "a length of its own"),
        ({"style": "negative", "instruction": "Be brief."}, "a style of its own"),
        ({"instruction": " "}, "is empty"),
        ({"style_strength": 2.5}, "from 0 to 2"),
        ({"style_strength": float("nan")}, "from 0 to 2"),
        ({"style_strength": "1"}, "from 0 to 2"),
    ],
)
def test_what_cannot_work_is_refused(captioner, photos, options, message):
    captioner.model.style_bank.update("manual", format="keywords")
    with pytest.raises(ValueError, match=message):
        captioner(photos[0], **options)


def test_the_command_and_manifests_take_them(caption, captioner, photo_files, tmp_path):
    def plain(**options):
        return " ".join(captioner(**options)[0]["generated_text"].split())

    first, second = photo_files[:2]
    out = caption(first, "--style", "negative+short", "--style-strength", 0.5)[1]
    assert out == f"{first}\tnegative+short\t{plain(inputs=first, style='negative+short', style_strength=0.5)}\n"
    assert caption(first, "--instruction", "Go.")[1].endswith(f"\t{plain(inputs=first, instruction='Go.')}\n")
    rows = f"file_name;Style;Style strength;Instruction\n{first.name};negative+short;0,5;\n{second.name};;;Go."
    (tmp_path / "list.csv").write_text(rows)
    for done in ("2 captioned", "2 already done"):
        assert done in caption(tmp_path / "list.csv", "--output", tmp_path / "out.jsonl")[2]
    found = [json.loads(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()]
    assert [(row["style"], row["caption"]) for row in found] == [
        ("negative+short", plain(inputs=first, style="negative+short", style_strength=0.5)),
        ("instruction", plain(inputs=second, instruction="Go.")),
    ]


def test_a_mix_is_scored_by_its_length(model, rows):
    figures = evaluate_captions(rows, model=model, style="negative+short", clip_score=False)["negative+short"]
    assert (figures["style_test"], figures["style_rate"]) == ("has 1 to 9 words", 100)


def test_the_editor_is_saved_and_exported_with_the_model(model, photos, tmp_path):
    def mixed(model):
        return pipeline("image-to-text", model=model, style="negative+long", max_new_tokens=12)(photos[:2])

    make_rewriter(model)
    without = mixed(model)
    give_editor(model)
    model.export(tmp_path / "out")
    assert mixed(PromptCaptionModel.from_pretrained(tmp_path / "out")) == mixed(model) != without


def voices_prompt(model, draft, cues, **keywords):
    """What the voice is given once this draft is written."""
    (request,) = requests_of(model, **keywords)
    writer = FakeWriter(draft)
    written_by(writer, model, replace(request, cues=tuple(map(Cue, cues))))
    return next(prompt for prompt in writer.prompts if prompt.reworded is not None)


@pytest.mark.parametrize(
    ("draft", "start"),
    [
        ("A kitchen with a refrigerator and a stove.", "A kitchen with a refrigerator."),
        ("A black and white photo of a sandwich on a white plate.", "A sandwich."),
        ("A group of young people eating at a picnic table.", "Young people."),
        ("A woman sitting at a table.", "A woman."),
        ("A man standing next to a meal on a very long tray.", "A meal."),
    ],
)
def test_a_brief_remark_gets_as_much_of_the_draft_as_fits(model, draft, start):
    make_rewriter(model)
    model.set_cues("negative", {"a meal": "a pile of dirty dishes to follow", "a dog": "loud"})
    model.style_bank.update("negative", brief_remarks={"a meal": "dirty dishes to follow"})
    short = {"style": "negative+short", "cues": ("a meal",)}
    assert voices_prompt(model, draft, **short).reworded == start
    others = [{"style": "negative+long"}, {"cues": ()}, {"cues": ("a dog",)}, {"prompt": "A"}, {"entities": ["dog"]}]
    for other in others:
        assert voices_prompt(model, draft, **short | other).reworded == draft


@pytest.mark.parametrize(("length", "opening"), [("short", "A dog,"), ("long", "A dog running on a very wide beach")])
def test_a_mix_with_a_remark_goes_on_from_its_draft(model, length, opening):
    make_rewriter(model)
    give_editor(model)
    model.set_cues("negative", {"a dog": "far too loud for anyone"})
    model.style_bank.update("negative", brief_remarks={"a dog": "far too loud"})
    prompt = voices_prompt(model, "A dog running on a very wide beach.", ("a dog",), style=f"negative+{length}")
    assert prompt.opening == opening
    assert prompt.hard_prompt.endswith("too loud." if length == "short" else "for anyone.")
    assert Length(LENGTHS[length], required=True) in prompt.constraints


def test_brief_remarks_are_saved_and_go_when_their_cues_change(model, tmp_path):
    model.set_cues("negative", {"a dog": "too loud", "a cat": "too proud", "a tree": "too tall"})
    model.style_bank.update("negative", brief_remarks={"a dog": "loud", "a cat": "proud", "a tree": "tall"})
    model.set_cues("negative", {"a dog": "too loud", "a cat": "too sly"})
    model.save_pretrained(tmp_path)
    assert PromptCaptionModel.from_pretrained(tmp_path).style_bank["negative"].brief_remarks == {"a dog": "loud"}
