"""What the files of a checkpoint are called, and what they hold. docs/formats.md specifies both."""

from __future__ import annotations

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


def gap_in(shape: Counts, boxes: list[Box]) -> str | None:
    """What boxes that lie apart lack of a tensor, if anything."""
    wanted, found = math.prod(shape), sum([math.prod(sizes) for _, _, sizes in boxes])
    if found == wanted:
        return None
    return f"expected boxes with the {wanted} elements of the shape {shape}, found {found}"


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
