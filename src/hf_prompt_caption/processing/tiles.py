"""Which parts of a picture a backbone looks at: one square of the whole and, if asked, a grid of closer tiles."""

from itertools import product
from math import ceil
from typing import Any

import numpy as np
from PIL import Image

from ..checks import check_count

MAX_TILES = 16
WHOLE = "whole"  # In a picture's dict of pixels or features. Each other entry is a grid: (rows, columns, ...).
WHOLE_TOKEN = "<global-img>"
_MOST_IN_A_LINE = 6  # SmolVLM has no name for a seventh row or column.
_PAGE_SHAPE = 4  # Heights to a width, from which a page that is squeezed into a square can no longer be read.
_TOP_SHAPE = 1.5


def check_tiles(tiles: int) -> None:
    check_count("tiles", tiles, 1)
    if tiles > MAX_TILES:
        raise ValueError(f"tiles must be from 1 to {MAX_TILES}, not {tiles}.")


def tiles_to_read(entry: Any, most: int | None) -> Any:
    """Of a picture's features, the whole and the largest grid of at most so many tiles."""
    if not isinstance(entry, dict) or WHOLE not in entry:
        return entry
    counts = {name: grid.shape[0] * grid.shape[1] for name, grid in entry.items() if name != WHOLE}
    allowed = [name for name, count in counts.items() if not most or count <= most]
    if not allowed:
        return entry[WHOLE]
    largest = max(allowed, key=lambda name: counts[name])
    return {WHOLE: entry[WHOLE], largest: entry[largest]}


def choose_grid(size: tuple[int, int], side: int, most: int) -> tuple[int, int]:
    """The rows and columns that show a picture most sharply, enlarging it at most twice. One tile if it fits in one."""
    if max(size) <= side:
        return 1, 1
    width, height = size
    counts = (range(1, min(ceil(2 * length / side), _MOST_IN_A_LINE) + 1) for length in (height, width))
    grids = [(rows, columns) for rows, columns in product(*counts) if rows * columns <= most]
    return max(grids, key=lambda grid: sorted([grid[0] / height, grid[1] / width]))


def cut(image: Image.Image, rows: int, columns: int) -> list[Image.Image]:
    """In reading order."""
    xs = [round(image.width * column / columns) for column in range(columns + 1)]
    ys = [round(image.height * row / rows) for row in range(rows + 1)]
    return [image.crop((xs[x], ys[y], xs[x + 1], ys[y + 1])) for y, x in product(range(rows), range(columns))]


def overview(image: Image.Image) -> Image.Image:
    """The picture itself, or the top of a very tall page, which is known by a third of it being one flat colour."""
    if image.height < _PAGE_SHAPE * image.width or image.width < 200:
        return image
    colours = np.asarray(image.resize((32, 128), Image.Resampling.NEAREST)).reshape(32 * 128, -1) // 4
    is_page = 3 * np.unique(colours, axis=0, return_counts=True)[1].max() > len(colours)
    top = image.crop((0, 0, image.width, round(_TOP_SHAPE * image.width)))
    return top if is_page and np.ptp(np.asarray(top.convert("L"))) > 64 else image
