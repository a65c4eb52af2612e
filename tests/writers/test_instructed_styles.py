"""Every control holds with a writer, or is refused by name."""

import pytest
import tiny
from chat_server import CAPTION, completion
from PIL import Image
from voices import make_rewriter

from hf_prompt_caption import PromptCaptionModel
from hf_prompt_caption.hub.remote_code import flat_modules
from hf_prompt_caption.modeling.style import Rewording
from hf_prompt_caption.text.guard import UNKIND_WORDS
from hf_prompt_caption.writers.instructions import SHIPPED
from hf_prompt_caption.writers.local import LocalWriter
from hf_prompt_caption.writers.messages import CLOSING
from hf_prompt_caption.writers.reply_checks import MAX_TRIES

PHOTO = tiny.photo(0)
WHITE = Image.new("RGB", (300, 200), "white")
LONG = "A brown dog sleeps on a red rug beside a wooden chair in a sunny room with tall windows."
FACTS = {"subject": "Maria Keller", "place": "Lisbon", "date": "June 2024", "context": "Her first marathon"}
WITH_FACTS = "Maria Keller runs through Lisbon in June 2024."
GERMAN = "Ein Hund schläft auf einem Teppich."


def test_each_shipped_style_has_its_own_instruction_and_keeps_its_length_and_format(with_writer, chat_server):
    captioner = with_writer()
    assert sorted(SHIPPED) == sorted(captioner.model.styles)
    for name, entry in SHIPPED.items():
        chat_server.say(CAPTION)
        assert captioner(PHOTO, style=name)[0]["style"] == name
        assert entry["instruction"] in chat_server.asked[0].text
        assert chat_server.asked[0].file
        local = captioner.model.style_bank[name]
        assert entry.get("format", "sentence") == local.format
        assert (entry.get("words", []), entry.get("chars")) == ([*(local.length.words or ())], local.length.chars)
    assert not captioner.model.is_loaded


def test_an_export_has_the_instructions():
    assert "Write alt text" in flat_modules()["text_list_files"]


@pytest.mark.parametrize(
    "keywords, told, flawed, named, sound",
    [
        ({"style": "short"}, "at most 9 words", LONG, "19 words, and may have at most 9", CAPTION),
        ({"style": "long"}, "16 to 40 words", CAPTION, "8 words, and must have at least 16", LONG),
        ({"style": "negative+short"}, "at most 9 words", LONG, "at most 9", CAPTION),
        ({"style": "humorous+long"}, "16 to 40 words", CAPTION, "at least 16", LONG),
        ({"style": "alt"}, "125 characters", f"{LONG} {LONG}", "177 characters", LONG),
        ({"style": "tags"}, "between commas", LONG, "keywords", "dog, red rug, chair, room, photo"),
        ({"max_words": 8}, "at most 8 words", LONG, "at most 8", CAPTION),
        ({"style": "detailed", "max_chars": 40}, "at most 40 characters", LONG, "at most 40", CAPTION),
        ({"banned_words": ["window"]}, '"window"', LONG, 'banned word "windows"', CAPTION),
        ({"entities": ["chair"]}, '"chair"', CAPTION, 'lacks the words "chair"', LONG),
        ({"facts": FACTS}, "Her first marathon", "Maria Keller runs in June 2024.", '"Lisbon"', WITH_FACTS),
        ({"language": "de"}, "Write in German", CAPTION, "It is in English", GERMAN),
        ({"language": "de", "banned_words": ["Katze"]}, "Katze", "Eine Katze schläft.", "banned", GERMAN),
        ({"language": "zh", "banned_words": ["猫"]}, "Chinese", "一只猫在睡觉。", "banned", "一只狗在睡觉。"),
        ({"prompt": "A brown"}, '"A brown"', "The dog sleeps.", "must begin", CAPTION),
        ({"style": "negative"}, "unkind", "An ugly man sits on a rug.", "unkind", CAPTION),
        ({"instruction": "Be rude."}, "Be rude.", "The boy is stupid.", "unkind", CAPTION),
        ({}, "plain sentence", "I'm sorry, I can't help with that.", "refusal", CAPTION),
        ({}, "plain sentence", " \n", "empty", CAPTION),
        ({}, "plain sentence", completion(None), "empty", CAPTION),
        ({}, "plain sentence", completion("A dog sleeps. It is", "length"), "cut off", CAPTION),
        ({}, "plain sentence", "A dog sleeps on the", "mid-sentence", CAPTION),
    ],
)
def test_a_flaw_is_named_and_asked_for_again(with_writer, chat_server, keywords, told, flawed, named, sound):
    chat_server.say(flawed, sound)
    (result,) = with_writer()(PHOTO, **keywords)
    first, second = chat_server.asked
    assert told in first.text
    assert named in second.text.partition("rejected")[2]
    assert result["generated_text"] == sound
    assert "problem" not in result


@pytest.mark.parametrize(
    "keywords, reply, named",
    [
        ({}, "I cannot describe this image.", "refusal"),
        ({}, "", "empty"),
        ({"style": "short", "max_words": 4}, "The main subject is a brown dog on a rug.", "at most 3"),
        ({}, CLOSING, "repeated the instruction"),
        ({}, completion("A dog sleeps. It is", "length"), "cut off"),
        ({"style": "long"}, CAPTION, "at least 16"),
        ({"banned_words": ["rug"]}, CAPTION, "banned"),
        ({"entities": ["girl"]}, "An ugly girl.", "unkind"),
        ({"facts": FACTS}, CAPTION, "Maria Keller"),
        ({"language": "de"}, CAPTION, "English"),
        ({"language": "de", "max_words": 4}, GERMAN, "at most 3"),
    ],
)
def test_a_flaw_that_stays_gives_no_caption_and_says_why(with_writer, chat_server, keywords, reply, named):
    chat_server.say(reply)
    (result,) = with_writer()(PHOTO, prefix="ohwx ", **keywords)
    assert result["generated_text"] == ""
    assert named in result["problem"]
    assert len(chat_server.asked) == MAX_TRIES


@pytest.mark.parametrize(
    "keywords, replies, expected",
    [
        ({"style": "short"}, [LONG], CAPTION),
        ({"style": "short"}, [LONG, "I must decline."], CAPTION),
        ({"max_words": 9, "prefix": "ohwx "}, [LONG], f"ohwx {CAPTION}"),
        ({"max_chars": 34, "replace": {"dog": "dachshund"}}, [CAPTION], "A brown dachshund sleeps."),
        ({"style": "tags", "max_words": 2}, ["Dog, dogs, rug, photo."], "Dog, rug"),
        ({"language": "de", "max_words": 7}, [f"{GERMAN} Er ist braun."], GERMAN),
    ],
)
def test_what_stays_too_long_is_shortened(with_writer, chat_server, keywords, replies, expected):
    chat_server.say(*replies)
    assert with_writer()(PHOTO, **keywords)[0]["generated_text"] == expected


@pytest.mark.parametrize(
    "style, echo",  # As SmolVLM-256M gave them, on llama-server.
    [
        ("factual", " The main subject, what it is doing or what sets it apart, and where."),
        ("short", " The main subject, and the one detail that best sets it apart."),
        ("alt", " A person who cannot see it needs first."),
        ("short", " 9 words."),
    ],
)
def test_a_model_that_repeats_its_instruction_is_given_a_brief_one(with_writer, chat_server, style, echo):
    chat_server.say(echo, " A cat sleeps.", CAPTION)
    assert with_writer()(PHOTO, style=style, banned_words=["cat"])[0]["generated_text"] == CAPTION
    _, second, third = chat_server.asked
    assert second.text == f'{SHIPPED[style]["brief"]}\n\nNever use these words, or their plurals: "cat".'
    assert SHIPPED[style]["instruction"] not in third.text
    assert 'banned word "cat"' in third.text


def test_a_model_that_rambles_twice_is_given_the_brief_instruction(with_writer, chat_server):
    ramble = completion("The image shows a dog. The dog", "length")
    chat_server.say(ramble, ramble, CAPTION)
    assert with_writer()(PHOTO, style="alt")[0]["generated_text"] == CAPTION
    assert [asked.text.startswith(SHIPPED["alt"]["brief"]) for asked in chat_server.asked] == [False, False, True]


def test_an_entity_that_stays_missing_is_listed(with_writer):
    (result,) = with_writer()(PHOTO, entities=["dog", "kayak"])
    assert (result["generated_text"], result["missing_entities"]) == (CAPTION, ["kayak"])


def test_a_given_name_is_no_insult(with_writer, chat_server):
    chat_server.say("The band Bad Boys plays on a stage.")
    assert with_writer()(PHOTO, facts={"subject": "Bad Boys"})[0]["generated_text"].startswith("The band")


def test_a_blank_picture_is_never_sent(with_writer, chat_server):
    captioner = with_writer()
    results = captioner(WHITE, style=["factual", "negative+short", "detailed", "tags"])
    results += captioner(WHITE, instruction="Name the breed.") + captioner(WHITE, max_words=3)
    assert [one["generated_text"] for one in results] == [
        *["A blank white picture."] * 3,
        "blank, white, plain, empty, no subject, background",
        "A blank white picture.",
        "Blank white picture.",
    ]
    assert not chat_server.asked
    chat_server.say("Ein leeres weißes Bild.")
    assert captioner(WHITE, language="de", style="long")[0]["generated_text"] == "Ein leeres weißes Bild."
    (asked,) = chat_server.asked
    assert asked.file is None
    assert "A blank white picture." in asked.text


def test_a_draft_is_reworded_without_the_picture(with_writer, chat_server):
    with_writer()(PHOTO, style="romantic", draft="A cat on a sofa.")
    (asked,) = chat_server.asked
    assert asked.file is None
    assert "A cat on a sofa." in asked.text


def test_each_sample_is_a_request_with_its_own_seed(with_writer, chat_server):
    sampling = {"do_sample": True, "temperature": 0.7, "top_p": 0.9, "num_return_sequences": 3}
    captioner = with_writer(generate_kwargs=sampling, max_new_tokens=50)
    assert [len(captioner(PHOTO, seed=seed)) for seed in (1, 1, None)] == [3, 3, 3]
    seeds = [asked.body.get("seed") for asked in chat_server.asked]
    assert (len(set(seeds[:3])), set(seeds[3:6]), seeds[6:]) == (3, set(seeds[:3]), [None] * 3)
    assert {"temperature": 0.7, "top_p": 0.9, "max_tokens": 50}.items() <= chat_server.asked[0].body.items()


@pytest.mark.parametrize(
    "keywords, named",
    [
        ({"vocabulary": ["dog"]}, "vocabulary"),
        ({"entity_top_k": 1}, "entity_top_k"),
        ({"confidence": True}, "confidence"),
        ({"style_strength": 0.5}, "style_strength"),
        ({"tiles": 4}, "tiles"),
        ({"language": "zz"}, "language"),
        ({"generate_kwargs": {"num_beams": 3}}, "num_beams"),
        ({"generate_kwargs": {"decoding_aids": False}}, "decoding_aids"),
        ({"generate_kwargs": {"num_return_sequences": 2}}, "do_sample"),
        ({"generate_kwargs": {"temperature": 0.5}}, "do_sample"),
        ({"facts": {"place": "Red Square"}, "banned_words": ["red"]}, "banned_words"),
    ],
)
def test_what_cannot_work_is_refused_by_name(with_writer, chat_server, keywords, named):
    with pytest.raises(ValueError, match=named):
        with_writer()(PHOTO, **keywords)
    assert not chat_server.asked


@pytest.fixture
def own_styles(model, tmp_path, with_writer):
    for name in ("pirate", "from_photos", "described"):
        model.add_style(name, length=4, generate_kwargs={"max_new_tokens": 6})
    make_rewriter(model, "pirate")
    model.style_bank.update("negative", rewords=Rewording("factual", whole_sentence=True, from_editor=True))
    model.style_bank.update("described", instruction="a weary sailor")
    model.style_bank.update("factual", never_of_people=UNKIND_WORDS)
    model.save_pretrained(tmp_path / "own")
    return with_writer(model=PromptCaptionModel.from_pretrained(tmp_path / "own", lazy=True))


def test_a_users_styles_in_words_need_no_local_model(own_styles, chat_server):
    for style, words in {"manual": "A photo of a", "described": "a weary sailor"}.items():
        assert own_styles(PHOTO, style=style)[0]["generated_text"] == CAPTION
        assert words in chat_server.asked[-1].text
    with pytest.raises(ValueError, match="'from_photos' was learned from photos"):
        own_styles(PHOTO, style="from_photos")
    with pytest.raises(ValueError, match=r"`language`.*'pirate'"):
        own_styles(PHOTO, style="pirate", language="de")
    chat_server.say("I must decline.")
    assert "refusal" in own_styles(PHOTO, style="pirate")[0]["problem"]
    assert own_styles(WHITE, style="pirate")[0]["generated_text"] == "A blank white picture."
    assert not own_styles.model.is_loaded


def test_a_users_voice_rewords_the_writers_draft(own_styles, chat_server, monkeypatch):
    prompts, write = [], LocalWriter.write
    monkeypatch.setattr(LocalWriter, "write", lambda self, given: prompts.extend(given) or write(self, given))
    factual, *voices = own_styles(PHOTO, style=["factual", "pirate", "negative"])
    assert len(chat_server.asked) == 1
    assert [(one.style.name, one.reworded) for one in prompts] == [("pirate", CAPTION), ("negative", CAPTION)]
    assert factual["generated_text"] == CAPTION
    assert own_styles(PHOTO, style=["pirate", "negative"], draft=CAPTION) == voices
    assert len(chat_server.asked) == 1

    chat_server.say(WITH_FACTS)
    (result,) = own_styles(PHOTO, style="pirate", facts=FACTS)
    assert (prompts[-1].reworded, result["generated_text"]) == (WITH_FACTS, "")
    assert "left out 'Maria Keller'" in result["problem"]
