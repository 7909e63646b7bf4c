"""The workloads on Python objects: a bound class, and trees of plain ones."""

from __future__ import annotations

import copy
import pickle
import random
import timeit
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import nanobind_peer
import pybind11_peer
import tvm_ffi
from growth import SMALL_LOADS, repeatedly
from timing import Contest, check

import statekit

MODULES = {"statekit": statekit, "nanobind": nanobind_peer, "pybind11": pybind11_peer}
STATEMENTS = {
    "construct": "make(shape, gpu, int8, 1)",
    "get int": "one.device_id",
    "set int": "one.device_id = 1",
    "get enum": "one.dtype",
    "set enum": "one.dtype = int8",
}


def names_for(module: Any) -> dict[str, Any]:
    make, shape, gpu, int8 = (
        module.TensorProperties,
        (1, 3, 32, 4096),
        module.Device.GPU,
        module.DType.Int8,
    )
    many = [make(shape, gpu, int8, number) for number in range(10_000)]
    for back in (pickle.loads(pickle.dumps(many, 5))[7], copy.deepcopy(many[7])):
        check((tuple(back.shape), back.dtype, back.device_id) == (shape, int8, 7), module.__name__)
    return {"make": make, "shape": shape, "gpu": gpu, "int8": int8, "one": many[1], "many": many}


def bound() -> Iterator[Contest]:
    names = {name: names_for(module) for name, module in MODULES.items()}
    for operation, statement in STATEMENTS.items():
        timers = {
            name: timeit.Timer("\n".join([statement] * 10), globals=names[name]) for name in names
        }
        runs = {name: partial(timer.timeit, 5000) for name, timer in timers.items()}
        yield Contest(f"bound/{operation}", dict(runs), 50_000)
    lists = {name: names[name]["many"] for name in names}
    for operation, action, inputs in (
        ("pickle dumps", partial(pickle.dumps, protocol=5), lists),
        ("pickle loads", pickle.loads, {name: pickle.dumps(lists[name], 5) for name in lists}),
        ("deepcopy", copy.deepcopy, lists),
    ):
        yield Contest(
            f"bound/{operation}", {name: partial(action, inputs[name]) for name in inputs}, 10_000
        )


def random_rows(count: int) -> list[dict[str, Any]]:
    numbers = random.Random(0)
    return [
        {
            "name": f"layers.{index}.weight",
            "step": numbers.randrange(100_000),
            "lr": numbers.random(),
            "frozen": numbers.random() < 0.5,
            "parent": None,
            "shape": numbers.choices([1, 3, 32, 64, 128, 4096, 11008, 32000], k=4),
        }
        for index in range(count)
    ]


@dataclass
class Row:
    name: str
    step: int
    lr: float
    frozen: bool
    parent: None
    shape: list[int]


def other_trees() -> Iterator[tuple[str, Any, Any]]:
    """Each with its name, and the type that msgspec must be told."""
    draw = random.Random(1)
    phrases = ["naïve café ", "模型权重", "plain text "]
    yield (
        "text",
        [f"{draw.choice(phrases)}{at}" * draw.randrange(1, 12) for at in range(20_000)],
        Any,
    )
    words = ["".join(draw.choices("abcdefghijklmnop_", k=draw.randrange(2, 24))) for _ in range(60)]
    values = [1, 2.5, "abc", None, 70_000]
    keys = (draw.sample(words, draw.randrange(1, 14)) for _ in range(8000))
    yield "differing keys", [{key: draw.choice(values) for key in some} for some in keys], Any
    yield "nested lists", [[[i, "a", [j, j + 0.5]] for j in range(5)] for i in range(3000)], Any
    yield "one big dict", {f"model.layers.{at}.bias": at for at in range(40_000)}, Any
    yield "int keys", {7 * at: float(at) for at in range(40_000)}, Any
    statekit.register(Row)
    yield "dataclasses", [Row(**row) for row in random_rows(10_000)], list[Row]


def beside_msgspec(name: str, state: Any, annotation: Any) -> Iterator[Contest]:
    codecs: dict[str, tuple[Any, Any]] = {
        "statekit": (statekit.dumps, statekit.loads),
        "msgspec": (msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(annotation).decode),
    }
    readers = {who: partial(loads, dumps(state)) for who, (dumps, loads) in codecs.items()}
    for who, read in readers.items():
        check(read() == state, who)
    yield Contest(
        f"{name}/dumps", {who: partial(dumps, state) for who, (dumps, _) in codecs.items()}
    )
    yield Contest(f"{name}/loads", dict(readers))


def tree(scale: int = 1) -> Iterator[Contest]:
    name = "tree" if scale == 1 else f"tree x{scale}"
    rows = random_rows(10_000 * scale)
    check(pybind11_peer.both_agree(rows) and len(tvm_ffi.convert(rows)) == len(rows), "to Value")
    converters = {
        "statekit": pybind11_peer.by_statekit,
        "isinstance chain": pybind11_peer.by_isinstance,
        "tvm-ffi": tvm_ffi.convert,
    }
    conversions = {who: partial(how, rows) for who, how in converters.items()}
    yield Contest(f"{name}/to Value", dict(conversions), memory=True)

    codecs: dict[str, tuple[Any, Any]] = {
        "statekit": (statekit.dumps, statekit.loads),
        "pickle": (partial(pickle.dumps, protocol=5), pickle.loads),
        "msgspec": (msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode),
    }
    writers = {who: partial(dumps, rows) for who, (dumps, _) in codecs.items()}
    readers = {who: partial(loads, dumps(rows)) for who, (dumps, loads) in codecs.items()}
    for who, read in readers.items():
        check(read() == rows, who)
    sizes = {who: len(write()) for who, write in writers.items()}
    yield Contest(f"{name}/dumps", dict(writers), sizes=sizes, memory=True)
    if scale != 1:
        load_small = partial(statekit.loads, statekit.dumps(rows[:10_000]))
        readers[SMALL_LOADS] = partial(repeatedly, load_small, scale)
    yield Contest(f"{name}/loads", dict(readers), memory=True, small_objects=True)
    for shape, state, annotation in other_trees() if scale == 1 else ():
        yield from beside_msgspec(f"tree, {shape}", state, annotation)
