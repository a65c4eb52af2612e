"""Count how common each word is in plain captions, which training compares a user's voice with.

python -m recipes.building.plain_words COCO_CAPTIONS
"""

import argparse
from collections import Counter
from pathlib import Path

from hf_prompt_caption.text.sentences import split_words
from recipes.photos import read_jsonl

LIST = Path(__file__).parents[2] / "src" / "hf_prompt_caption" / "text" / "lists" / "plain_words.txt"
_LEAST_SHARE = 0.0003

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="JSONL with a `caption` on each line")
    captions = [row["caption"] for row in read_jsonl(parser.parse_args().corpus)]
    counts = Counter(word for caption in captions for word in sorted(set(split_words(caption))))
    common = [(word, n / len(captions)) for word, n in counts.most_common() if n >= _LEAST_SHARE * len(captions)]
    lines = [
        "# In how many of 10,000 COCO captions (Chen et al. 2015, CC BY 4.0) each word stands, "
        f"from {len(captions):,} of them.",
        "# Made by recipes/building/plain_words.py.",
        *(f"{word} {10_000 * share:.0f}" for word, share in common),
    ]
    LIST.write_text("\n".join(lines) + "\n", encoding="utf-8")
