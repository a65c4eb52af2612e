"""Pictures of writing to train on: signs at an angle in real photos, and pages of text. The words are model-written."""

import random
import textwrap
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from recipes.building.signs import DARK, FONT_FILES, LIGHT, load_font, without_writing
from recipes.photos import DATA, read_jsonl

_PHRASES = (DATA / "phrases.txt").read_text(encoding="utf-8").splitlines()
_SLOGANS, _TITLES = _PHRASES[:40], _PHRASES[40:]


def _font(chance: random.Random, size: int) -> ImageFont.FreeTypeFont:
    return load_font(chance.choice(FONT_FILES), size)


def _with_sign(photo: Image.Image, text: str, chance: random.Random) -> Image.Image:
    lines, font = textwrap.fill(text, chance.randint(10, 22)), _font(chance, 60)
    ink, ground = chance.sample([chance.choice(LIGHT), chance.choice(DARK)], 2)
    _, _, width, height = map(int, ImageDraw.Draw(photo).textbbox((0, 0), lines, font))
    sign = Image.new("RGBA", (width + 80, height + 80), ground)
    ImageDraw.Draw(sign).text((40, 34), lines, ink, font, align="center")
    margin = width // 6
    sign = ImageOps.expand(sign, margin)
    corners = [0, 0, 0, sign.height, *sign.size, sign.width, 0]
    slanted = [place + chance.uniform(-0.6, 0.6) * margin for place in corners]
    sign = sign.transform(sign.size, Image.Transform.QUAD, slanted, Image.Resampling.BICUBIC)
    sign.thumbnail([side * chance.uniform(0.45, 0.8) for side in photo.size])
    sign = sign.filter(ImageFilter.GaussianBlur(chance.uniform(0.2, 0.8)))
    photo.paste(
        sign, (chance.randint(0, photo.width - sign.width), chance.randint(0, photo.height - sign.height)), sign
    )
    return photo


def signs(photos: list[dict[str, Any]], folder: Path) -> list[dict[str, Any]]:
    rows, plain = [], {row["image_id"]: row["factual"][0] for row in read_jsonl(DATA / "plain.jsonl.bz2")}
    folder.mkdir(parents=True, exist_ok=True)
    for number, (photo, slogan) in enumerate(zip(without_writing(photos), _SLOGANS, strict=False)):
        chance = random.Random(number)
        text = chance.choice([slogan, slogan.upper()])
        path = folder / f"sign-{number}.jpg"
        _with_sign(Image.open(photo["image"]).convert("RGB"), text, chance).save(path)
        rows.append({"image": str(path), "text": f'{plain[photo["image_id"]][:-1]}, with a sign that says "{text}".'})
    return rows


def pages(folder: Path) -> list[dict[str, Any]]:
    """The body is of captions, so that the model learns not to take a page for a photo of what it mentions."""
    rows, sentences = [], [row["long"][0] for row in read_jsonl(DATA / "plain.jsonl.bz2")]
    folder.mkdir(parents=True, exist_ok=True)
    for number, title in enumerate(_TITLES):
        chance = random.Random(number)
        ground, ink = chance.choice([("white", "black")] * 3 + [("ivory", "black"), ("#202124", "white")])
        page = Image.new("RGB", chance.choice([(1080, 1620), (1080, 1620), (1000, 1300), (1100, 560)]), ground)
        size = chance.randint(24, 36)
        pen, body = ImageDraw.Draw(page), _font(chance, size)
        pen.text((50, 40), title, ink, _font(chance, chance.randint(42, 58)))
        paragraphs = [" ".join(chance.sample(sentences, chance.randint(1, 4))) for _ in range(20)]
        pen.text((50, 140), "\n\n".join(textwrap.fill(one, 1650 // size) for one in paragraphs), ink, body, spacing=12)
        path = folder / f"page-{number}.png"
        page.save(path)
        titled = f'A page of text titled "{title}"'
        long = f"{titled} has several paragraphs of small {ink} print on a plain background."
        rows.append(
            dict.fromkeys(("short", "factual", "alt", "text"), f"{titled}.") | {"image": str(path), "long": long}
        )
    return rows
