import random

import pytest

from hf_prompt_caption.text.headlines import headlines
from hf_prompt_caption.text.sentences import split_words


@pytest.mark.parametrize(
    ("caption", "about", "room", "expected"),
    [
        ("A woman sitting at a table with a pizza.", "", 5, "Woman at table with pizza."),
        ("A woman sitting at a table with a pizza.", "", 20, "A woman sitting at a table with a pizza."),
        ("A dog sitting on top of a pile of clothes.", "a dog", 5, "Dog on pile of clothes."),
        ("A black and white photo of a man on a bench.", "", 5, "A man on a bench."),
        ("A man standing next to a traffic light.", "a traffic light", 3, "A traffic light."),
        ("A little girl in a red coat holding an umbrella.", "an umbrella", 5, "Little girl holding umbrella."),
        ("A group of elephants in a circus ring.", "a circus", 5, "Elephants in a circus ring."),
        ('A sign that says "Mind the gap" on a wall.', "", 7, 'A sign that says "Mind the gap"'),
    ],
)
def test_the_first_that_fits_keeps_the_thing_and_the_most(caption, about, room, expected):
    assert next(one for one in headlines(caption, about) if len(split_words(one)) <= room).startswith(expected)


@pytest.mark.parametrize("seed", range(30))
def test_none_is_longer_than_its_caption_or_has_a_new_thing(seed):
    chance = random.Random(seed)
    things, links = ["a red bus", "two dogs", "an old man", "the sea"], ["on top of", "sitting next to", "with", "and"]
    parts = [f"{chance.choice(links)} {chance.choice(things)}" for _ in range(chance.randrange(4))]
    caption = " ".join(["A cat", *parts]) + "."
    found = headlines(caption)
    assert found[0] == caption
    for headline in found:
        assert len(split_words(headline)) <= len(split_words(caption))
        assert set(split_words(headline)) <= {*split_words(caption), "by"}
