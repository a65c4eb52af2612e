"""Rendered terminals, dialogs and charts to train `alt` on, whose kind and words are known."""

import random
from pathlib import Path

from PIL import Image, ImageDraw

from recipes.building.signs import FONT_FILES, load_font
from recipes.photos import DATA, Rows, read_json

_COLOURS = ["#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377"]
_MONOSPACED = [name for name in FONT_FILES if "Mono" in name] or FONT_FILES
Drawn = tuple[Image.Image, str]  # A picture and its alt text.


def screen_rows(folder: Path) -> Rows:
    folder.mkdir(parents=True, exist_ok=True)
    words, chance = read_json(DATA / "screens.json"), random.Random(0)
    drawn = [_terminal(lines, chance) for lines in words["terminals"]]
    drawn += [_dialog(*parts, chance) for parts in words["dialogs"]]
    for number, (title, *labels) in enumerate(words["charts"]):
        drawn.append((_pie if number % 2 else _bars)(title, labels, chance))
    rows = []
    for number, (image, alt) in enumerate(drawn):
        image.save(folder / f"screen-{number}.png")
        rows.append({"style": "alt", "image": str(folder / f"screen-{number}.png"), "captions": [alt]})
    return rows


def _terminal(lines: list[str], chance: random.Random) -> Drawn:
    command, *output = lines
    ground, ink = chance.choice(
        [("black", "#dddddd"), ("#300a24", "white"), ("#012456", "white"), ("#1e1e1e", "#33dd55")]
    )
    image = Image.new("RGB", (chance.randint(620, 900), chance.randint(220, 420)), ground)
    pen, font = ImageDraw.Draw(image), load_font(chance.choice(_MONOSPACED), chance.randint(16, 22))
    pen.rectangle((0, 0, image.width, 24), chance.choice(["#dddddd", "#444444", ground]))
    prompt = chance.choice(["$", "user@laptop:~$", "C:\\work>"])
    pen.text((12, 36), "\n".join([f"{prompt} {command}", *output, prompt]), ink, font, spacing=10)
    return image, f'Screenshot of a terminal with "{command}" and "{" ".join(output[0].split())}".'


def _dialog(title: str, message: str, yes: str, no: str, chance: random.Random) -> Drawn:
    ground, ink = chance.choice([("#f0f0f0", "black"), ("white", "black"), ("#2b2b2b", "white")])
    image = Image.new("RGB", (620, 220), ground)
    pen, font = ImageDraw.Draw(image), chance.choice(FONT_FILES)
    pen.rectangle((0, 0, 619, 219), outline="grey")
    pen.text((20, 14), title, ink, load_font(font, 22))
    pen.text((20, 80), message, ink, load_font(font, 16))
    for left, label in ((340, yes), (480, no)):
        pen.rounded_rectangle((left, 160, left + 120, 198), 5, outline="grey")
        pen.text((left + 60, 179), label, ink, load_font(font, 16), anchor="mm")
    return image, f'Screenshot of a dialog titled "{title}", with "{yes}" and "{no}" buttons.'


def _titled(title: str, chance: random.Random) -> tuple[Image.Image, ImageDraw.ImageDraw, str]:
    image, font = Image.new("RGB", (720, 520), chance.choice(["white", "#f7f5ef"])), chance.choice(FONT_FILES)
    pen = ImageDraw.Draw(image)
    pen.text((30, 20), title, "black", load_font(font, 28))
    return image, pen, font


def _bars(title: str, labels: list[str], chance: random.Random) -> Drawn:
    image, pen, font = _titled(title, chance)
    colour = chance.choice(_COLOURS)
    for row, label in enumerate(labels):
        top, value = 100 + 100 * row, chance.randint(8, 50)
        pen.text((150, top + 30), label, "black", load_font(font, 18), anchor="rm")
        pen.rectangle((160, top, 160 + 10 * value, top + 60), colour)
        pen.text((170 + 10 * value, top + 30), str(value), "black", load_font(font, 16), anchor="lm")
    return image, f'Bar chart titled "{title}", comparing "{labels[0]}", "{labels[1]}" and others.'


def _pie(title: str, labels: list[str], chance: random.Random) -> Drawn:
    image, pen, font = _titled(title, chance)
    cuts = [0, *sorted(chance.sample(range(30, 340, 30), len(labels) - 1)), 360]
    for row, (label, colour) in enumerate(zip(labels, chance.sample(_COLOURS, len(labels)), strict=True)):
        pen.pieslice((60, 90, 450, 480), cuts[row], cuts[row + 1], colour, "white")
        pen.rectangle((500, 170 + 56 * row, 522, 192 + 56 * row), colour)
        pen.text((534, 170 + 56 * row), label, "black", load_font(font, 18))
    return image, f'Pie chart titled "{title}", with slices such as "{labels[0]}" and "{labels[1]}".'
