"""Render a sign or a label onto each photo of a folder, to train or score the `text` style.

    python recipes/signs.py COCO_TEST_FOLDER OUTPUT_FOLDER --split test --limit 150

The splits share no word and no font family. The fonts come from the Debian packages in `FONTS`.
"""

import argparse
import json
import random
import re
from pathlib import Path
from typing import Any

from photos import DATA, read_photos
from PIL import Image, ImageDraw, ImageFont

FONTS = {
    "train": {
        "fonts-dejavu-core": ["DejaVuSans-Bold.ttf", "DejaVuSerif.ttf", "DejaVuSansMono.ttf"],
        "fonts-liberation": ["LiberationSans-Bold.ttf", "LiberationSerif-BoldItalic.ttf"],
        "fonts-open-sans": ["OpenSans-Regular.ttf", "OpenSans-CondBold.ttf"],
    },
    "validation": {"fonts-lato": ["Lato-Bold.ttf"], "fonts-quicksand": ["Quicksand-Bold.ttf"]},
    "test": {
        "fonts-cabin": ["Cabin-SemiBoldItalic.otf"],
        "fonts-comic-neue": ["ComicNeue-Bold.otf"],
        "fonts-league-spartan": ["LeagueSpartan-Bold.otf"],
        "fonts-vollkorn": ["Vollkorn-Medium.ttf"],
    },
}
WORDS = {"test": slice(0, 150), "validation": slice(150, 180), "train": slice(180, None)}
_LIGHT = ["white", "ivory", "gold", "lightblue", "wheat", "lightgray"]
_DARK = ["black", "darkred", "navy", "darkgreen", "saddlebrown", "firebrick"]
_WRITING = re.compile(
    r"\b(sign|bus|train|truck|street|city|store|baseball|bat|tennis|soccer|(air)?plane|laptop|computer|phone|book|"
    r"clock|cake|bottle|tv|television|game|motorcycle|station|market|restaurant|skateboard|box|boat|race|hydrant)",
    re.IGNORECASE,
)


def without_writing(photos: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The photos whose captions name nothing that usually has writing on it."""
    return [photo for photo in photos if not _WRITING.search(" ".join(photo["captions"]))]


def draw_sign(photo: Image.Image, text: str, font_file: str, chance: random.Random) -> Image.Image:
    photo = photo.convert("RGB")
    size = min(photo.size) * chance.uniform(0.06, 0.13)
    try:
        font = ImageFont.truetype(font_file, size)
    except OSError as error:
        packages = " ".join(package for split in FONTS.values() for package in split)
        raise SystemExit(f"The font {font_file} is missing. On Debian: apt install {packages}") from error
    font = font.font_variant(size=size * min(1, 0.6 * photo.width / font.getlength(text)))
    ink, ground = chance.sample([chance.choice(_LIGHT), chance.choice(_DARK)], 2)
    width, height = int(font.getlength(text) + font.size), int(font.size * chance.uniform(1.5, 2.2))
    sign = Image.new("RGBA", (width, height))
    pen = ImageDraw.Draw(sign)
    corner, border = chance.choice([0, height // 5]), chance.choice([0, 2])
    pen.rounded_rectangle((0, 0, width - 1, height - 1), corner, fill=ground, outline=ink, width=border)
    pen.text((width / 2, height / 2), text, fill=ink, font=font, anchor="mm")
    sign = sign.rotate(chance.uniform(-10, 10), Image.Resampling.BICUBIC, expand=True)
    place = (chance.randint(0, photo.width - sign.width), chance.randint(0, photo.height - sign.height))
    photo.paste(sign, place, sign)
    return photo


def render(photos: list[dict[str, Any]], output: Path, split: str) -> list[dict[str, Any]]:
    """Write the photos with their signs, and a `metadata.jsonl` whose `writing` column has each sign's text."""
    words = (DATA / "sign_words.txt").read_text(encoding="utf-8").split()[WORDS[split]]
    fonts = [font for family in FONTS[split].values() for font in family]
    output.mkdir(parents=True, exist_ok=True)
    lines = []
    for index, photo in enumerate(photos):
        chance, text = random.Random(f"{split} {index}"), words[index % len(words)]
        if split == "train" and index % 4 == 3:  # So that the style does not learn to stop after one word.
            text = f"{text} {chance.choice(words)}"
        text = chance.choice([text.upper(), text.upper(), text.title(), text])
        with Image.open(photo["image"]) as image:
            draw_sign(image, text, chance.choice(fonts), chance).save(output / photo["file_name"], quality=90)
        row = {key: photo[key] for key in ("file_name", "image_id", "captions")} | {"writing": text}
        lines.append(json.dumps(row) + "\n")
    (output / "metadata.jsonl").write_text("".join(lines), encoding="utf-8")
    return read_photos(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, help="photos with a metadata.jsonl")
    parser.add_argument("output", type=Path)
    parser.add_argument("--split", choices=FONTS, required=True)
    parser.add_argument("--limit", type=int, help="use only the first photos")
    args = parser.parse_args()
    render(read_photos(args.photos)[: args.limit], args.output, args.split)


if __name__ == "__main__":
    main()
