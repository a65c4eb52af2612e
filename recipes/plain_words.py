"""Count how common each word is in plain captions, which training compares a user's voice with.

python recipes/plain_words.py COCO_CAPTIONS
"""

import argparse
from collections import Counter
from pathlib import Path

from photos import read_jsonl

from hf_prompt_caption.hub.checkpoint import write_json
from hf_prompt_caption.text.sentences import split_words
from hf_prompt_caption.training.voice import PLAIN_WORDS

_LEAST_SHARE = 0.0003

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="JSONL with a `caption` on each line")
    captions = [row["caption"] for row in read_jsonl(parser.parse_args().corpus)]
    counts = Counter(word for caption in captions for word in sorted(set(split_words(caption))))
    shares = {
        word: round(n / len(captions), 4) for word, n in counts.most_common() if n >= _LEAST_SHARE * len(captions)
    }
    source = f"The share of {len(captions):,} COCO captions (Chen et al. 2015, CC BY 4.0) that have each word."
    write_json(PLAIN_WORDS, {"source": source, "shares": shares})
