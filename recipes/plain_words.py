"""Count how common each word is in plain captions, which training compares a user's voice with.

python recipes/plain_words.py COCO_CAPTIONS
"""

import argparse
import re
import textwrap
from collections import Counter
from pathlib import Path

from photos import read_jsonl

from hf_prompt_caption.text import plain_words
from hf_prompt_caption.text.sentences import split_words

_LEAST_SHARE = 0.0003

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="JSONL with a `caption` on each line")
    captions = [row["caption"] for row in read_jsonl(parser.parse_args().corpus)]
    counts = Counter(word for caption in captions for word in sorted(set(split_words(caption))))
    common = [(word, n / len(captions)) for word, n in counts.most_common() if n >= _LEAST_SHARE * len(captions)]
    table = textwrap.fill(
        " ".join(f"{word}:{10_000 * share:.0f}" for word, share in common), 120, break_on_hyphens=False
    )
    # A module and not a data file, since an export for the Hub carries only modules.
    module = Path(plain_words.__file__)
    module.write_text(re.sub(r'(?s)(?<=THOUSAND = """\n).*(?=\n""")', table, module.read_text("utf-8")), "utf-8")
