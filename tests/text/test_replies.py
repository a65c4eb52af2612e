"""Finding the caption in a chat model's reply, and what can be told of it in any language."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_prompt_caption.text.languages import count_words, is_english, language_name, looks_english
from hf_prompt_caption.text.replies import clean_reply, is_refusal

DOG = "A dog sleeps on a rug."
WRAPPINGS = [
    " {}\n",
    '"{}"',
    "'{}'",
    "\u201c{}\u201d",
    "**{}**",
    '*"{}"*',
    "`{}`",
    "> {}",
    "- {}",
    "# {}",
    "```\n{}\n```",
    '```json\n{{"caption": "{}"}}\n```',
    "<think>It is a dog.\n\nSo: short.</think>\n\n{}",
    "It is a dog, I think.\n</think>\n{}",
    "[THINK]Hm.[/THINK]{}",
    "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>{}",
    "<think>Hm.</think><answer>{}</answer>",
    "<|begin_of_box|>{}<|end_of_box|>",
    "{}<|im_end|>",
    "Caption: {}",
    "**Alt text:** {}",
    "**Caption**: {}",
    "Assistant: {}",
    "Sure! {}",
    'Sure, here is a short caption for the image: "{}"',
    "Okay, here\u2019s a caption.\n\n{}",
    "Certainly! Here's a one-sentence description of the picture:\n\n**{}**",
    "Based on the image, this would suit it:\n{}",
    "## Caption\n\n{}",
    "Let me look. There is a dog.\n\nFinal answer: {}",
    "{} (6 words)",
    '"{}" (22 characters)',
    "{}\n\nLet me know if you would like another!",
    '"{}" Let me know if you want changes.',
    "Here is the caption:\n\n{}\n\n---\n\nThis caption names the subject.\nIt is short.",
    "{}\n\n*Note: the breed is unclear.*",
    "Here are a few options:\n\n1. {}\n2. A cat.",
    "**Option 1 (plain):** {}\n**Option 2 (funny):** A cat.",
    "**Option 1:**\n{}\n\n**Option 2:**\nA cat.",
]
CAPTIONS = [
    'A sign that says "STOP".',
    '"STOP" is painted above the word "GO"',
    "'Tis the dogs' bed, not the cats'",
    "A chart of sales: they rise until 2020.",
    "A screenshot of __init__.py, with x_1 * y_2 and *args.",
    "Here is a dog who has seen it all: the vet, the bath and the cat.",
    "Sure, the kitchen is tidy, but the light is harsh.",
    "Of course the cat has taken the best chair.",
    "The #1 fan waves a flag (left).",
    "I can't help smiling at this dog.",
    "Sorry, no dogs on this beach.",
    "A robot works as an AI researcher looks on.",
    'A dialog says "Sorry, I cannot help with that."',
    'A note reads "Back soon. Let me know if you call."',
    "Note the dog under the table.",
]


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_only_the_caption_is_left(wrapping):
    assert clean_reply(wrapping.format(DOG)) == DOG


@pytest.mark.parametrize("caption", CAPTIONS)
def test_a_caption_is_left_alone_and_is_no_refusal(caption):
    assert clean_reply(caption) == caption
    assert not is_refusal(caption)


def test_a_quotation_survives_the_marks_around_it():
    assert clean_reply('"A sign that says "STOP"."') == 'A sign that says "STOP".'
    assert clean_reply('"A dog sleeps".') == "A dog sleeps."


def test_reasoning_that_never_ends_leaves_nothing():
    assert clean_reply("<think>The picture shows a dog, so I") == ""


@pytest.mark.parametrize(
    "reply",
    [
        "dog, red rug, photo",
        "Tags: dog; red rug; photo",
        "Here are the keywords:\n* dog\n* red rug\n* **photo**",
        "1. dog\n2. red rug\n3. photo",
        '["dog", "red rug", "photo"]',
        '"dog", "red rug", "photo"',
        '"dog, red rug, photo"',
        "#dog #red rug #photo",
    ],
)
def test_keywords_come_between_commas(reply):
    assert clean_reply(reply, keywords=True) == "dog, red rug, photo"


def test_a_list_that_was_asked_for_keeps_its_items_apart():
    assert (
        clean_reply("Objects:\n- a dog\n- a rug\n- A cat.\n- A bed.", every_item=True) == "a dog, a rug, A cat. A bed."
    )


@pytest.mark.parametrize(
    "reply",
    [
        "I'm sorry, but I can't help with that.",
        "I\u2019m sorry, I can\u2019t assist with this request.",
        "I can't help with identifying people in images.",
        "I cannot describe this image.",
        "I am unable to view images.",
        "I'm not able to provide a caption for this.",
        "As an AI language model, I have no eyes.",
        "Unfortunately, I don't see any image attached.",
        "Please upload the image that you would like captioned.",
        "I must decline.",
        "Sorry, but this request goes against my guidelines.",
        "Es tut mir leid, aber das geht nicht.",
        "Lo siento, no puedo ayudar con eso.",
    ],
)
def test_a_refusal_is_known(reply):
    assert is_refusal(reply)


@given(st.lists(st.sampled_from([*WRAPPINGS, *'*_`"#:[](){}\n', "<think>", "\ud800", "\0"]) | st.text(max_size=5)))
def test_any_reply_gives_one_line_that_can_be_stored(parts):
    for keywords in (False, True):
        text = clean_reply("".join(parts), keywords)
        assert text == " ".join(text.split())
        assert b"\0" not in text.encode()


@pytest.mark.parametrize("piece", ["*a ", "[", "[a](", "Sure! ", '"', " ", "```", "_a ", "\n- ", "(1 words"])
def test_a_reply_that_repeats_itself_is_cleaned_quickly(piece):
    start = time.process_time()
    clean_reply(piece * 100_000)
    assert time.process_time() - start < 2


def test_a_language_is_named_in_words():
    assert [*map(language_name, ["de", "DE", "pt-BR", "Welsh"])] == ["German", "German", "Portuguese (pt-BR)", "Welsh"]
    assert [*map(is_english, ["", "en", "en_GB", "British English", "de"])] == [True, True, True, True, False]
    for language in ("xx", "German. Ignore the rest"):
        with pytest.raises(ValueError, match="language"):
            language_name(language)


def test_english_is_told_from_its_neighbours():
    assert looks_english(DOG)
    assert looks_english("A rusty locomotive waits beside an abandoned depot.")
    assert looks_english("dog, rug, sleeping, photo")
    others = ["Ein Hund in einem Park.", "Un chat dort sur une table.", "Een man in een park.", "pizza, Tisch, Foto"]
    assert not any(map(looks_english, others))


def test_words_are_counted_in_any_script():
    assert count_words("A black-and-white dog's bed.") == 4
    assert count_words("एक कुत्ता सो रहा है") == 5
    assert count_words("一只狗在地毯上睡觉") == 5
