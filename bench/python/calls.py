"""The workload of calls from Python to C++ operators that do next to nothing."""

from __future__ import annotations

import timeit
from collections.abc import Iterator
from functools import partial
from typing import Any

import nanobind_peer
import numpy as np
import pybind11_peer
import statekit_operators
from timing import Contest, check

import statekit

# By operation: calls that take turns, each with its result, and how often to make each.
CALLS = {
    "by position": ({"pool(x, 2, True)": 110, "pool(x, (2, 3), False)": 12}, 25_000),
    "by keyword": (
        {"pool(x, stride=2, ceil_mode=True)": 110, "pool(x, ceil_mode=False, stride=(2, 3))": 12},
        25_000,
    ),
    "NumPy array": (
        {"pool_array(array, 2, ceil_mode=True)": 110, "pool_array(array, (2, 3))": 12},
        5000,
    ),
    "1,000 ints": ({"ends(numbers)": 1999}, 500),
}


def call() -> Iterator[Contest]:
    """``x`` is of each library's own tensor class."""
    array = np.ones((4, 8), np.float32)
    shared = {"array": array, "numbers": list(range(500, 1500))}
    names: dict[str, dict[str, Any]] = {
        "statekit": {
            **vars(statekit_operators),
            "pool_array": statekit_operators.pool,
            "x": statekit.Tensor(array),
            **shared,
        }
    }
    for name, peer in (("nanobind", nanobind_peer), ("pybind11", pybind11_peer)):
        names[name] = {**vars(peer), "x": peer.Tensor(array.shape), **shared}
    for operation, (statements, number) in CALLS.items():
        runs = {}
        for name, scope in names.items():
            for statement, result in statements.items():
                check(eval(statement, scope) == result, f"{name}: {statement}")
            timer = timeit.Timer("\n".join([*statements] * 5), globals=scope)
            runs[name] = partial(timer.timeit, number // 5)
        yield Contest(f"call/{operation}", dict(runs), number * len(statements))
