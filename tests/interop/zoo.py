"""Values of every type that the manual lists, and a comparison that names what differs."""

import argparse
import collections
import dataclasses
import datetime
import decimal
import enum
import pathlib
import struct
import types
import typing
import uuid
import zoneinfo

import attrs
import msgspec
import numpy as np
import pydantic
import torch
from random_state import random_array, random_scalar

import statekit


class Goal(str, enum.Enum):
    MAX = "max"


class Phase(enum.IntEnum):
    WARMUP = 0


@statekit.register(name="zoo.Colour")
class Colour(enum.Enum):
    RED = 1


@statekit.register(name="zoo.Box")
@dataclasses.dataclass
class Box:
    content: typing.Any


@statekit.register(name="zoo.Pair")
class Pair(typing.NamedTuple):
    first: typing.Any
    second: typing.Any


@statekit.register(name="zoo.Plain")
class Plain:
    def __init__(self, content):
        self.content = content


@statekit.register(name="zoo.Hooked")
class Hooked(Plain):
    def __getstate__(self):
        return {"content": self.content, "layout": 2}

    def __setstate__(self, state):
        self.content = state["content"]


@statekit.register(name="zoo.Attrs")
@attrs.define
class Attrs:
    content: typing.Any
    _private: int = 3


@statekit.register(name="zoo.Model")
class Model(pydantic.BaseModel, extra="allow"):
    content: typing.Any
    unset: int = 1
    _private: int = 2


@statekit.register(name="zoo.Struct")
class Struct(msgspec.Struct, frozen=True):
    content: typing.Any
    size: int = 1


class Listed(list):
    pass


class Keyed(dict):
    pass


def extended(instance, **attributes):
    for name, value in attributes.items():
        setattr(instance, name, value)
    return instance


def random_tensor(rng):
    dtype = rng.choice([torch.float32, torch.bfloat16, torch.int64, torch.bool, torch.complex64])
    shape = [rng.choice([1, 2, 3]) for _ in range(rng.randrange(5))]
    seeded = torch.Generator().manual_seed(rng.randrange(2**31))
    tensor = torch.randint(0, 100, shape, generator=seeded).to(dtype)
    return rng.choice(
        [
            lambda: tensor,
            lambda: tensor.permute(rng.sample(range(tensor.ndim), tensor.ndim)),
            lambda: torch.rand(2, 3, 2, 1, generator=seeded).to(memory_format=torch.channels_last),
            lambda: tensor.expand(3, *shape),
            lambda: torch.nn.Parameter(torch.rand(2, generator=seeded)),
            lambda: extended(tensor, remark="kept by torch"),
        ]
    )()


OSLO = zoneinfo.ZoneInfo("Europe/Oslo")
RARE_LEAVES = [
    lambda: Goal.MAX,
    lambda: Phase.WARMUP,
    lambda: Colour.RED,
    lambda: datetime.datetime(2020, 10, 25, 2, 30, tzinfo=OSLO, fold=1),
    lambda: datetime.datetime(2020, 1, 2, tzinfo=datetime.timezone.utc),
    lambda: datetime.date(2020, 1, 2),
    lambda: datetime.time(1, 2, 3, 4),
    lambda: datetime.timedelta(-1, 2, 3),
    lambda: decimal.Decimal("1.10"),
    lambda: uuid.UUID(int=2**100),
    lambda: range(1, 9, 2),
    lambda: slice(1, None),
    lambda: ...,
    lambda: pathlib.Path("/data/run"),
    lambda: frozenset({1, "a"}),
    lambda: {2, (3, "b")},
    lambda: bytearray(b"ab"),
    lambda: "long " * 100,
    lambda: np.float32(1.5),
    lambda: np.array([["a", "bcd"]]),
    lambda: collections.Counter({30: 1, 80: 2}),
    lambda: torch.Size([2, 3]),
    lambda: torch.device("cuda:0"),
    lambda: torch.bfloat16,
    lambda: np.dtype("f4"),
    lambda: torch.eye(2).to_sparse(),
    lambda: torch.eye(2).to_sparse_csr(),
]
HOLDERS = [
    lambda a, b: [a, b],
    lambda a, b: (a, b),
    lambda a, b: {"a": a, "b.c": b},
    lambda a, b: {1: a, (2, "x"): b},
    lambda a, b: extended(collections.OrderedDict(a=a), _metadata={"": b}),
    lambda a, b: collections.defaultdict(list, a=a, b=b),
    lambda a, b: collections.deque([a, b]),
    lambda a, b: extended(Listed([a]), extra=b),
    lambda a, b: Keyed(a=a, b=b),
    lambda a, b: argparse.Namespace(a=a, b=b),
    lambda a, b: types.SimpleNamespace(a=a, b=b),
    lambda a, b: extended(Box(a), extra=b),
    lambda a, b: Pair(a, b),
    lambda a, b: Plain([a, b]),
    lambda a, b: Hooked([a, b]),
    lambda a, b: Attrs([a, b]),
    lambda a, b: extended(Model(content=a, extra=b), _private=5),
    lambda a, b: Struct([a, b]),
]


def random_state(rng, leaves, depth):
    """Some of its parts recur, or are other views of a tensor that it holds."""
    made = []

    def value(depth):
        if made and rng.random() < 0.2:
            earlier = rng.choice(made)
            is_dense = isinstance(earlier, torch.Tensor) and earlier.layout == torch.strided
            if is_dense and earlier.ndim and rng.random() < 0.6:
                return rng.choice([earlier.detach(), earlier.detach()[-1:]])
            return earlier
        if depth and rng.random() < 0.5:
            made.append(rng.choice(HOLDERS)(value(depth - 1), value(depth - 1)))
        else:
            made.append(rng.choice(leaves)(rng))
        return made[-1]

    return {name: value(depth) for name in "xyz"}


WITH_IDENTITY = (list, dict, set, collections.deque, argparse.Namespace, types.SimpleNamespace)
WITH_IDENTITY += (Box, Plain, Attrs, Model, Struct, torch.Tensor, np.ndarray)
ARRAYS = [random_tensor, random_array]
EVERYTHING = [*ARRAYS, random_scalar, *[lambda rng: rng.choice(RARE_LEAVES)()] * 2]


def as_listed(value):
    """What the manual's table says that it loads as."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        native = value.astype(value.dtype.newbyteorder("="), order="C")
        return torch.from_numpy(native)
    if isinstance(value, torch.dtype | np.dtype):
        return statekit.Tensor([], value).dtype
    if isinstance(value, pathlib.PurePath | torch.device):
        return str(value)
    bases = {
        frozenset: set,
        bytearray: bytes,
        collections.deque: list,
        collections.defaultdict: dict,
        torch.Size: tuple,
        Listed: list,
        Keyed: dict,
    }
    return bases[type(value)](value) if type(value) in bases else value


def child_path(path, key, index=0):
    if type(key) is str:
        return f"{path}.{key}".lstrip(".") if key.isidentifier() else f"{path}[{key!r}]"
    return f"{path}[{key if type(key) is int else f'entry {index}'}]"


def attributes(value):
    if isinstance(value, enum.Enum | str | pathlib.PurePath):
        return {}
    slots = (name for cls in type(value).__mro__ for name in vars(cls).get("__slots__", ()))
    names = (name for name in slots if name not in ("__dict__", "__weakref__"))
    return {**getattr(value, "__dict__", {}), **{name: getattr(value, name) for name in names}}


def extent(tensor):
    reach = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    start = tensor.data_ptr()
    return range(start, start + (reach + 1) * tensor.element_size() if tensor.numel() else start)


def overlap(left, right):
    return max(left.start, right.start) < min(left.stop, right.stop)


class Comparison:
    """`differences` has the path of each part whose type, value, layout or ties differ."""

    def __init__(self, saved, loaded, convert=as_listed):
        self.convert, self.differences, self.met, self.tensors = convert, [], {}, []
        self.compare(saved, loaded, "")
        for index, (path, old, new) in enumerate(self.tensors):
            for other, old_other, new_other in self.tensors[:index]:
                if overlap(old, old_other) != overlap(new, new_other):
                    self.differences.append((path, other))

    def compare(self, saved, loaded, path):
        if isinstance(saved, WITH_IDENTITY):
            _, first, first_path = self.met.setdefault(id(saved), (saved, loaded, path))
            if first_path != path:
                return None if first is loaded else self.differences.append((path, first_path))
        if not self.is_same(saved, self.convert(saved), loaded, path):
            self.differences.append((path,))
            self.pass_over(saved, path)
        for name, value in attributes(saved).items():
            if name in attributes(loaded):
                self.compare(value, attributes(loaded)[name], child_path(path, name))
            else:
                self.differences.append((child_path(path, name),))
                self.pass_over(value, child_path(path, name))

    def pass_over(self, saved, path):
        """What is inside a part that differs is reported there, also where it recurs."""
        if isinstance(saved, WITH_IDENTITY):
            self.met.setdefault(id(saved), (saved, None, path))
        is_sequence = isinstance(saved, list | tuple | collections.deque)
        parts = saved.values() if isinstance(saved, dict) else saved if is_sequence else ()
        for part in *parts, *attributes(saved).values():
            self.pass_over(part, f"{path}[...]")

    def is_same(self, original, saved, loaded, path):
        if isinstance(saved, torch.Tensor):
            return isinstance(loaded, torch.Tensor) and self.is_same_tensor(original, loaded, path)
        if isinstance(saved, enum.Enum) and isinstance(loaded, statekit.EnumMember):
            return (loaded.name, loaded.value, loaded) == (saved.name, saved.value, saved)
        if type(saved) is not type(loaded):
            return False
        if isinstance(saved, dict):
            if list(saved) != list(loaded):
                return False
            for index, key in enumerate(saved):
                self.compare(saved[key], loaded[key], child_path(path, key, index))
        elif isinstance(saved, list | tuple | collections.deque):
            for index, pair in enumerate(zip(saved, loaded, strict=True)):
                self.compare(*pair, child_path(path, getattr(saved, "_fields", range(9))[index]))
        elif isinstance(saved, np.ndarray):
            return saved.dtype.name == loaded.dtype.name and repr(saved.tolist()) == repr(
                loaded.tolist()
            )
        elif isinstance(saved, float):
            return struct.pack("d", saved) == struct.pack("d", loaded)
        elif not attributes(saved):
            return saved == loaded and (
                isinstance(saved, set | frozenset) or repr(saved) == repr(loaded)
            )
        return True

    def is_same_tensor(self, original, loaded, path):
        saved = self.convert(original)
        if (saved.dtype, saved.shape, saved.layout) != (loaded.dtype, loaded.shape, loaded.layout):
            return False
        if saved is original and saved.layout == torch.strided:
            self.tensors.append((path, extent(saved), extent(loaded)))
            is_compact = len(extent(saved)) <= saved.numel() * saved.element_size()
            steps = zip(saved.shape, saved.stride(), loaded.stride(), strict=True)
            is_broadcast = 0 in saved.stride()
            if is_compact and any(
                size > 1 and ((old == 0) != (new == 0) if is_broadcast else old != new)
                for size, old, new in steps
            ):
                return False
        old, new = (each.detach().to_dense().flatten().clone() for each in (saved, loaded))
        return bytes(old.untyped_storage()) == bytes(new.untyped_storage())
