"""Caption 50 made pictures of nothing in every style of `default`, and count those that are not called blank.

python -m recipes.measuring.measure_blanks
"""

import io

import numpy as np
from PIL import Image, ImageDraw
from transformers import pipeline

from recipes.measuring.measure import save


def blank(number: int) -> bytes:
    """White, black or any colour, of any shape; and in turn plain, noisy, transparent, or crossed by a line."""
    chance = np.random.default_rng(number)
    colour = {0: (255, 255, 255), 1: (0, 0, 0)}.get(number % 7) or tuple(chance.integers(0, 256, 3).tolist())
    width, height = chance.integers(200, 1600, 2).tolist()
    picture, kind = Image.new("RGB", (width, 8 if number % 10 == 9 else height), colour), number % 5
    if kind == 2:
        picture = Image.fromarray(chance.normal(picture, 2).clip(0, 255).astype(np.uint8))
    elif kind == 3:
        picture.putalpha(int(chance.choice([0, 128])))
    elif kind == 4:
        ImageDraw.Draw(picture).line((0, picture.height // 2, width, picture.height // 2), "grey")
    file = io.BytesIO()
    picture.save(file, "JPEG" if kind in (1, 2) else "PNG")
    return file.getvalue()


if __name__ == "__main__":
    captioner = pipeline("image-to-text", device="cpu")
    results = captioner([*map(blank, range(50))], style=captioner.model.styles)
    missed = sum(any("blank" not in one["generated_text"] for one in own) for own in results)
    save("blanks", {"pictures": len(results), "given_a_subject": missed})
