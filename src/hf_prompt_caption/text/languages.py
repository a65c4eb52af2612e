"""What can be told of a caption in any language, without a model of it."""

import re
import tomllib
import unicodedata

from .list_files import FILES
from .plain_words import PLAIN_SHARES
from .sentences import split_words
from .word_lists import read_words
from .words import FUNCTION_WORDS

_NAMES: dict[str, str] = tomllib.loads(FILES["instructions.toml"])["languages"]
_TAG = re.compile(r"([A-Za-z]{2})([-_][A-Za-z0-9-]+)?")
_NAME = re.compile(r"[^\n\"{}<>:;.!?]{2,40}")
# Scripts without spaces: Chinese and Japanese, and then Thai, Lao, Burmese and Khmer.
_IDEOGRAPHS = "[\u3040-\u30ff\u3400-\u9fff]"
_UNSPACED_LETTERS = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]"
_ABOUT_A_WORD = re.compile(f"{_IDEOGRAPHS}{{1,2}}|{_UNSPACED_LETTERS}{{1,4}}")
_OTHERS = "|".join(sorted(read_words("language_names.txt") | {name.lower() for name in _NAMES.values()} - {"english"}))
# Not "in a French accent", "in French cuisine" or "What does the Spanish sign say?"
_ASKS_FOR_ONE = re.compile(
    rf"(?:^|\b(?:in|into|to|en|em|auf|use|using|write|speak|answer|language:?) )(?:\w+ly |simple |plain |formal )?"
    rf"(?:{_OTHERS})(?= *$| *[.,;:!?)]| (?:language|caption|translation|please|only|and|for|with|what|how|the|this)\b)"
    rf"|\b(?:an?|the) (?:\w+ )?(?:{_OTHERS}) (?:caption|description|sentence|translation|alt text)\b"
)
_ENGLISH_SHARE = 0.75
_LEAST_WORDS = 3


def language_name(language: str) -> str:
    """ "de" gives "German", and "pt-BR" gives "Portuguese (pt-BR)". A name stays as it is."""
    if not _NAME.fullmatch(language):
        raise ValueError(f"language must be a code or a name, such as 'de' or 'German', not {language!r:.80}.")
    tag = _TAG.fullmatch(language)
    if tag is None:
        return language
    if tag[1].lower() not in _NAMES:
        raise ValueError(f"The language code {language!r} is not known here. Give its name, as in 'German'.")
    name = _NAMES[tag[1].lower()]
    return f"{name} ({language})" if tag[2] else name


def is_english(language: str) -> bool:
    """No language at all is English too."""
    return not language or "english" in language_name(language).lower()


def asks_for_another_language(instruction: str) -> bool:
    """By naming it, or by being written mostly in another script."""
    letters = [character for character in instruction if character.isalpha()]
    foreign = [letter for letter in letters if "LATIN" not in unicodedata.name(letter, "")]
    return 2 * len(foreign) > len(letters) or _ASKS_FOR_ONE.search(instruction.strip().lower()) is not None


def looks_english(text: str) -> bool:
    words = split_words(text)
    common = [word for word in words if word in PLAIN_SHARES or word in FUNCTION_WORDS]
    return len(words) >= _LEAST_WORDS and len(common) >= _ENGLISH_SHARE * len(words)


def has_unspaced_script(text: str) -> bool:
    return _ABOUT_A_WORD.search(text) is not None


def count_words(text: str) -> int:
    """Where a script has no spaces, a few characters count as a word. A vowel sign does not part a word."""
    unmarked = "".join(character for character in text if not unicodedata.category(character).startswith("M"))
    return len(split_words(_ABOUT_A_WORD.sub(" word ", unmarked)))
