"""The workloads on Python objects: a bound class, and a tree of plain ones."""

from __future__ import annotations

import copy
import pickle
import random
import timeit
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
import nanobind_peer
import pybind11_peer
import tvm_ffi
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


def tree(scale: int = 1) -> Iterator[Contest]:
    name = "tree" if scale == 1 else f"tree x{scale}"
    numbers = random.Random(0)
    rows = [
        {
            "name": f"layers.{index}.weight",
            "step": numbers.randrange(100_000),
            "lr": numbers.random(),
            "frozen": numbers.random() < 0.5,
            "parent": None,
            "shape": numbers.choices([1, 3, 32, 64, 128, 4096, 11008, 32000], k=4),
        }
        for index in range(10_000 * scale)
    ]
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
    yield Contest(f"{name}/loads", dict(readers), memory=True, small_objects=True)
