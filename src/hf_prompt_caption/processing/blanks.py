"""Telling a picture that shows nothing, to which a captioner would give some subject all the same."""

import colorsys

import torch
from torch.nn.functional import adaptive_avg_pool2d

_SIDE = 128  # Averaging down to this removes noise, and leaves a small word visible.
_FAINT = 8 / 255
_HUES = ((15, "red"), (42, "orange"), (70, "yellow"), (165, "green"), (255, "blue"), (295, "purple"), (345, "pink"))
# Every answer of `blank_colour`, so that a tensor can hold one as its place here.
BLANK_COLOURS = (None, "", "black", "white", "grey", "beige", "brown", *(name for _, name in _HUES))


def blank_colour(pixels: torch.Tensor) -> str | None:
    """For (3, height, width) in 0-1: the colour of a blank picture, "" if it has no one colour, and else None.

    Blank is one colour, an even gradient, or one colour crossed by a single plain line.
    """
    small = adaptive_avg_pool2d(pixels.float().cpu(), min(_SIDE, *pixels.shape[1:]))
    ground = small.flatten(1).median(dim=1).values
    ink = (small - ground[:, None, None]).abs().amax(0)
    if ink.max() <= _FAINT or _is_line(ink) or _is_line(ink.T):
        return _name(*ground.clamp(0, 1).tolist())
    rows, columns = small.mean(2, keepdim=True), small.mean(1, keepdim=True)
    even = (small - rows - columns + small.mean((1, 2), keepdim=True)).abs().max() <= _FAINT
    if even and max(rows.diff(dim=1).abs().max().item(), columns.diff(dim=2).abs().max().item()) <= _FAINT:
        return _name(*ground.clamp(0, 1).tolist()) if ink.max() <= 4 * _FAINT else ""
    return None


def _is_line(ink: torch.Tensor) -> bool:
    """Whether the ink is one narrow band, long and the same all along. A line of words is not the same all along."""
    rows, columns = ((ink > _FAINT).any(dim).nonzero()[:, 0].tolist() for dim in (1, 0))
    band = ink[rows[0] : rows[-1] + 1, columns[0] + 2 : columns[-1] - 1]
    # Its core, since a thin picture is enlarged, which blurs the line over many rows.
    if 2 * band.shape[1] < ink.shape[1] or 4 * (band.amax(1) > band.max() / 2).sum() > len(ink):
        return False
    return bool(band.diff(dim=1).abs().max() <= _FAINT)


def _name(red: float, green: float, blue: float) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(red, green, blue)
    if value < 0.12:
        return "black"
    if saturation < 0.1:
        return "white" if value > 0.92 else "grey"
    name = next((name for limit, name in _HUES if 360 * hue < limit), "red")
    if name in ("orange", "yellow") and saturation < 0.3:
        return "beige"
    if name == "red" and saturation < 0.45 and value > 0.7:
        return "pink"
    if name == "pink" and value < 0.65:
        return "purple"
    return "brown" if name == "orange" and value < 0.7 else name
