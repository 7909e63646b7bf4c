"""The workloads on files: a gibibyte in a few tensors, and many small ones. The cache is warm."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from growth import SMALL_LOADS, repeatedly
from timing import Contest, check

import statekit

Arrays = dict[str, Any]
Contestants = dict[str, Callable[[], Any]]
FLOATS_A_PAGE = 1024


def random_arrays(count: int, size: int) -> Arrays:
    numbers = np.random.default_rng(0)
    return {f"layers.{index}.weight": numbers.random(size, np.float32) for index in range(count)}


def as_torch(arrays: Arrays) -> Arrays:
    return {key: torch.from_numpy(array) for key, array in arrays.items()}


def write_raw(path: Path, arrays: Arrays, sync: bool, reserve: bool = False) -> None:
    with path.open("wb", buffering=0) as file:
        if reserve:
            os.posix_fallocate(file.fileno(), 0, sum(array.nbytes for array in arrays.values()))
        for array in arrays.values():
            file.write(array)
        if sync:
            os.fsync(file.fileno())


def empty(folder: Path) -> None:
    """So that no save pays for freeing or writing back what the last one left."""
    for path in folder.iterdir():
        path.unlink()
    os.sync()


def touching(load: Callable[[], Arrays]) -> Arrays:
    """Loads, and reads a number from every page."""
    loaded = load()
    for tensor in loaded.values():
        tensor.numpy()[::FLOATS_A_PAGE].sum()
    return loaded


def check_loads(loaders: Contestants, arrays: Arrays) -> None:
    for who, load in loaders.items():
        loaded = load()
        same = (np.array_equal(np.asarray(loaded[key]), array) for key, array in arrays.items())
        check(loaded.keys() == arrays.keys() and all(same), who)


def large() -> Iterator[Contest]:
    arrays = random_arrays(300, 2**30 // 4 // 300)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours, theirs, torchs, raw = (folder / f"a.{end}" for end in ("sk", "st", "pt", "raw"))
        statekit.save(ours, arrays, durable=False)
        safetensors.numpy.save_file(arrays, theirs)
        torch.save(as_torch(arrays), torchs)
        os.sync()
        load = partial(statekit.load, ours, tensors="torch")
        loads: dict[str, Contestants] = {
            "load verified": {"statekit": load, "torch": partial(torch.load, torchs)},
            "load unverified": {
                "statekit": partial(load, verify_tensors=False),
                "safetensors": partial(safetensors.torch.load_file, theirs),
            },
        }
        for operation, loaders in loads.items():
            check_loads(loaders, arrays)
            readers: Contestants = {who: partial(touching, how) for who, how in loaders.items()}
            yield Contest(f"large/{operation}", readers, memory=True)

        for operation, durable in (("save", False), ("durable save", True)):
            savers: Contestants = {
                "statekit": partial(statekit.save, ours, arrays, durable),
                "raw write": partial(write_raw, raw, arrays, durable),
                "fallocate and raw write": partial(write_raw, raw, arrays, durable, reserve=True),
            }
            prepare = partial(empty, folder)
            yield Contest(f"large/{operation}", savers, before_each=prepare, memory=not durable)


def many(scale: int = 1) -> Iterator[Contest]:
    """No load has pages left to touch: each verifies or copies all of its data."""
    workload = "many" if scale == 1 else f"many x{scale}"
    arrays = random_arrays(20_000 * scale, 256)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours, theirs, torchs = (folder / f"a.{end}" for end in ("sk", "st", "pt"))
        savers: Contestants = {
            "statekit": partial(statekit.save, ours, arrays, durable=False),
            "safetensors": partial(safetensors.numpy.save_file, arrays, theirs),
        }
        for save in savers.values():
            save()
        loaders: Contestants = {
            "statekit": partial(statekit.load, ours, tensors="numpy"),
            "safetensors": partial(safetensors.numpy.load_file, theirs),
        }
        check_loads(loaders, arrays)
        if scale != 1:
            small = folder / "small.sk"
            statekit.save(small, random_arrays(20_000, 256), durable=False)
            load_small = partial(statekit.load, small, tensors="numpy")
            loaders[SMALL_LOADS] = partial(repeatedly, load_small, scale)
        hides = scale == 1  # The gaps in Python's heap are too few to hide a large result.
        yield Contest(f"{workload}/load to NumPy", loaders, memory=True, small_objects=hides)

        torch.save(as_torch(arrays), torchs)
        loaders = {"statekit": partial(statekit.load, torchs, tensors="torch")}
        if scale == 1:  # At ten times the size, only statekit's own growth is of interest.
            loaders["torch"] = partial(torch.load, torchs)
        check_loads(loaders, arrays)
        yield Contest(f"{workload}/load .pt", loaders, memory=True, small_objects=hides)

        yield Contest(f"{workload}/save", savers, before_each=partial(empty, folder), memory=True)
