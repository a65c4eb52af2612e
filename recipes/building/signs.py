"""Rendering a sign of a word or two onto each of some photos. The fonts come from the Debian packages in `FONTS`."""

import json
import random
import re
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from recipes.photos import DATA, read_photos

FONTS = {
    "fonts-dejavu-core": ["DejaVuSans-Bold.ttf", "DejaVuSerif.ttf", "DejaVuSansMono.ttf"],
    "fonts-liberation": ["LiberationSans-Bold.ttf", "LiberationSerif-BoldItalic.ttf"],
    "fonts-open-sans": ["OpenSans-Regular.ttf", "OpenSans-CondBold.ttf"],
}
FONT_FILES = [font for family in FONTS.values() for font in family]
LIGHT = ["white", "ivory", "gold", "lightblue", "wheat", "lightgray"]
DARK = ["black", "darkred", "navy", "darkgreen", "saddlebrown", "firebrick"]
_WRITING = re.compile(
    r"\b(sign|bus|train|truck|street|city|store|baseball|bat|tennis|soccer|(air)?plane|laptop|computer|phone|book|"
    r"clock|cake|bottle|tv|television|game|motorcycle|station|market|restaurant|skateboard|box|boat|race|hydrant)",
    re.IGNORECASE,
)


def without_writing(photos: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The photos whose captions name nothing that usually has writing on it."""
    return [photo for photo in photos if not _WRITING.search(" ".join(photo["captions"]))]


def load_font(font_file: str, size: float) -> ImageFont.FreeTypeFont:
    try:
        return ImageFont.truetype(font_file, size)
    except OSError as error:
        raise SystemExit(f"The font {font_file} is missing. On Debian: apt install {' '.join(FONTS)}") from error


def draw_sign(photo: Image.Image, text: str, font_file: str, chance: random.Random) -> Image.Image:
    photo = photo.convert("RGB")
    size = min(photo.size) * chance.uniform(0.06, 0.13)
    font = load_font(font_file, size)
    font = font.font_variant(size=size * min(1, 0.6 * photo.width / font.getlength(text)))
    ink, ground = chance.sample([chance.choice(LIGHT), chance.choice(DARK)], 2)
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


def render(photos: list[dict[str, Any]], output: Path) -> list[dict[str, Any]]:
    """Write the photos with their signs, and a `metadata.jsonl` whose `writing` column has each sign's text."""
    words = (DATA / "sign_words.txt").read_text(encoding="utf-8").split()
    output.mkdir(parents=True, exist_ok=True)
    lines = []
    for index, photo in enumerate(photos):
        chance, text = random.Random(f"train {index}"), words[index % len(words)]
        if index % 4 == 3:  # So that the style does not learn to stop after one word.
            text = f"{text} {chance.choice(words)}"
        text = chance.choice([text.upper(), text.upper(), text.title(), text])
        with Image.open(photo["image"]) as image:
            draw_sign(image, text, chance.choice(FONT_FILES), chance).save(output / photo["file_name"], quality=90)
        row = {key: photo[key] for key in ("file_name", "image_id", "captions")} | {"writing": text}
        lines.append(json.dumps(row) + "\n")
    (output / "metadata.jsonl").write_text("".join(lines), encoding="utf-8")
    return read_photos(output)
