"""The names and contents of a checkpoint's files, which docs/reference/format-rules.md gives."""

from __future__ import annotations

import functools
import math
import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import statekit

INDEX = "distributed.index.sk"
VERSION = 1
TORCHS_OWN = (".metadata", "__0.metadata")

_SAVE_ID = "[0-9a-f]{16}"
_RANK_FILE = re.compile(rf"rank-[0-9]+-({_SAVE_ID})\.sk")

Counts = tuple[int, ...]
Box = tuple[int, Counts, Counts]
"""The rank whose file has it, its offsets and its sizes."""
Item = tuple[tuple[str | int, ...], statekit.DType | None, Counts, list[Box]]
"""The path, the dtype, the shape and the boxes. What is no tensor has one box of no axes."""


class Index(NamedTuple):
    save: str
    sizes: list[int]
    """Of the ranks' files."""
    items: dict[str, Item]

    def stored(self) -> dict[str, Any]:
        return {"version": VERSION, **self._asdict()}


def index_in(stored: Any) -> Index:
    """Raises `ValueError`, `TypeError` or `KeyError` for what is no index."""
    if stored["version"] != VERSION:
        raise ValueError(f"it has version {stored['version']}; was it saved by a newer statekit?")
    if not re.fullmatch(_SAVE_ID, stored["save"]):
        raise ValueError("'save' is not 16 hexadecimal digits")
    return Index(stored["save"], stored["sizes"], stored["items"])


@functools.lru_cache  # Most tensors are divided as another is.
def misfit_in(shape: Counts, boxes: tuple[Box, ...]) -> str | None:
    """Why the boxes do not make up a tensor of this shape, if they do not."""
    wanted, found = math.prod(shape), sum([math.prod(sizes) for _, _, sizes in boxes])
    if found != wanted:
        return f"expected boxes with the {wanted} elements of the shape {shape}, found {found}"
    if sum(_warped_volume(*box[1:]) for box in boxes) != _warped_volume((0,) * len(shape), shape):
        return f"expected boxes that lie apart within the shape {shape}, found others"
    return None


def _warped_volume(offsets: Counts, sizes: Counts) -> int:
    """With each axis stretched unevenly, an overlap does not make up for a gap of its size."""
    runs = enumerate(zip(offsets, sizes, strict=True))
    return math.prod(_warped(axis, at + size) - _warped(axis, at) for axis, (at, size) in runs)


def _warped(axis: int, at: int) -> int:
    return hash(f"{axis} {at}")  # That of a tuple is nearly linear.


def new_save_id() -> str:
    return os.urandom(8).hex()  # Training seeds every other source alike in each run.


def rank_file(rank: int, save: str) -> str:
    return f"rank-{rank}-{save}.sk"


def save_of(name: str) -> str | None:
    """The save that a file of this name is from, if it is a rank's."""
    found = _RANK_FILE.fullmatch(name)
    return found[1] if found else None


def box_key(name: str, offsets: Sequence[int]) -> str:
    return f"{name}@{','.join(map(str, offsets))}"
