"""The objects in the golden files of format version 2. The files are frozen, and so are these.

Run as a script, which needs torch, this writes the files that are missing, and never replaces one.
"""

import collections
import dataclasses
import datetime
import decimal
import enum
import pickle
from pathlib import Path

import statekit
from statekit._classes.entry import Entry

FOLDER = Path(__file__).with_name("v2")


class GoldenPhase(enum.IntEnum):
    WARMUP = 0


class GoldenColour(enum.Enum):
    RED = (255, 0, 0)


@dataclasses.dataclass
class GoldenRun:
    step: int


@dataclasses.dataclass
class GoldenHooked:
    host: str

    def __getstate__(self):
        return (self.host,)

    def __setstate__(self, state):
        (self.host,) = state


@dataclasses.dataclass
class Pair:
    x: float
    y: float


@dataclasses.dataclass
class Loose:
    alive: bool
    id: int
    ends: list[Pair]
    score: int
    cells: list[int]
    shape: tuple[int, ...]


def rows():
    return [
        Loose(i % 2 == 1, 300 * i, [Pair(i / 2, i / 10), Pair(1.0, 2.0)], i - 64, [i, 7], (3,))
        for i in range(128)
    ]


def hooked():
    """As the record that a registered `GoldenHooked` is stored as, which loads as a `Record`."""
    return Entry(GoldenHooked, "GoldenHooked", is_registered=True).as_record(GoldenHooked("a"))


def notes():
    weight = statekit.Tensor([1, 2], statekit.Int8)
    model = collections.OrderedDict(weight=weight)
    model._metadata = collections.OrderedDict({"": {"version": 2}})
    run = GoldenRun(7)
    run.ema = weight
    return {
        "model": model,
        "again": model,
        "milestones": collections.Counter({30: 2}),
        "members": {GoldenPhase.WARMUP: GoldenColour.RED},
        "run": run,
        "hooked": hooked(),
        "known": [datetime.date(2020, 1, 2), decimal.Decimal("1.10"), range(3)],
    }


def layouts():
    import torch

    weight = torch.arange(12, dtype=torch.int16).reshape(2, 3, 2, 1)
    weight = weight.contiguous(memory_format=torch.channels_last)
    return {"weight": weight, "tied": weight.detach(), "plain": torch.ones(1, dtype=torch.int16)}


def files():
    data = statekit.dumps(notes())
    yield "notes.sk", data
    yield "notes.pkl", pickle.dumps(statekit.loads(data), 4)
    yield "layouts.sk", statekit.dumps(layouts())
    yield "rows.sk", statekit.dumps(rows())


if __name__ == "__main__":
    for name, data in files():
        if not (FOLDER / name).exists():
            (FOLDER / name).write_bytes(data)
