"""Going through the collections that users hold their photos in."""

from collections.abc import Iterator
from typing import Any


def iterate(collection: Any) -> Iterator[Any]:
    # Left to itself, Python reads a torch data set until IndexError, which many never raise.
    if not hasattr(collection, "__iter__") and hasattr(collection, "__len__"):
        return (collection[i] for i in range(len(collection)))
    return iter(collection)
