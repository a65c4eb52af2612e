"""The word lists, in the package and in an export."""

import codecs
import re

from hf_prompt_caption.hub.remote_code import flat_modules
from hf_prompt_caption.text.list_files import FILES
from hf_prompt_caption.text.plain_words import PLAIN_SHARES
from hf_prompt_caption.text.words import PEOPLE, PERSONS

# Some that WordNet marks as offensive, and some that it does not. In ROT13, so that they do not stand here either.
SLURS = set(codecs.decode("avttre xvxr jrgonpx pbbyvr qnexvr cbbs fdhnj zhynggb tlcfl fyhg phag", "rot13").split())


def test_no_slur_stands_in_the_lists_or_in_an_export():
    for name, text in (FILES | flat_modules()).items():
        assert SLURS.isdisjoint(re.findall("[a-z]+", text.replace("\\n", " ").lower())), name


def test_the_lists_hold_their_words_and_not_their_comments():
    assert {"man", "women", "surfers"} <= PERSONS
    assert {"zoologist", "abbesses", "adversaries", "yachtswomen", "face"} <= PEOPLE - PERSONS
    assert not {"#", "software", "WordNet"} & PEOPLE
    assert list(PLAIN_SHARES.items())[:2] == [("a", 0.8809), ("on", 0.3377)]


def test_an_export_carries_the_lists_once_and_reads_no_file():
    modules, names = flat_modules(), {}
    exec(modules["text_list_files"], names)  # With no `__file__`, it could not find one.
    assert names["FILES"] == FILES
    assert "Princeton University" in names["FILES"]["people.txt"]
    assert [name for name, source in modules.items() if "zoologist" in source] == ["text_list_files"]
