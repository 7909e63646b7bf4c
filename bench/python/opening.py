"""The workloads that need only a part of a file, or a part at a time. The cache is warm."""

from __future__ import annotations

import contextlib
import io
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from checkpoints import FLOATS_A_PAGE, Contestants, random_arrays
from safetensors import safe_open
from timing import Contest, check

import statekit
from statekit._cli import main

MIB = 2**20


def command(*args: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        check(main([str(arg) for arg in args]) == 0, f"statekit {args[0]}")


def one_tensor(folder: Path) -> Iterator[Contest]:
    """Opens 256 MiB, takes a tensor of 4 MiB, and reads a number from each of its pages."""
    arrays = random_arrays(64, MIB)
    ours, theirs, name = folder / "one.sk", folder / "one.safetensors", "layers.40.weight"
    statekit.save(ours, arrays)
    safetensors.numpy.save_file(arrays, theirs)

    def take(style: Any) -> Any:
        with statekit.open(ours, style) as checkpoint:
            return np.asarray(checkpoint[name])[::FLOATS_A_PAGE].sum()

    def take_theirs(style: str) -> Any:
        with safe_open(theirs, style) as file:
            return np.asarray(file.get_tensor(name))[::FLOATS_A_PAGE].sum()

    for label, style in ("NumPy", "numpy"), ("torch", "torch"):
        takers: Contestants = {
            "statekit": partial(take, style),
            "safe_open": partial(take_theirs, style),
        }
        for who, taker in takers.items():
            check(taker() == arrays[name][::FLOATS_A_PAGE].sum(), who)
        yield Contest(f"opening/one verified tensor to {label}", takers)


def listings(folder: Path) -> Iterator[Contest]:
    """The memory of a listing counts the pages that it touches, and so shows what it reads."""
    arrays = random_arrays(64, 4 * MIB)
    theirs = folder / "theirs.safetensors"
    safetensors.numpy.save_file(arrays, theirs)

    def shapes(path: Path) -> list[list[int]]:
        with statekit.open(path) as checkpoint:
            return [list(checkpoint.properties(name).shape) for name in checkpoint]

    def their_shapes() -> list[list[int]]:
        with safe_open(theirs, "numpy") as file:
            return [file.get_slice(name).get_shape() for name in file.keys()]  # noqa: SIM118

    for suffix in ".sk", ".safetensors", ".pt", ".npz", ".pkl":
        statekit.save(path := folder / f"ours{suffix}", arrays, durable=False)
        check(shapes(path) == their_shapes(), suffix)
        listers: Contestants = {"statekit": partial(shapes, path), "safe_open": their_shapes}
        yield Contest(f"opening/list {suffix}", listers, memory=True)
        path.unlink()


def opening() -> Iterator[Contest]:
    with tempfile.TemporaryDirectory() as name:
        yield from one_tensor(Path(name))
        yield from listings(Path(name))


def commands() -> Iterator[Contest]:
    """The command line on a gibibyte in tensors of 16 MiB, and on a million ints."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        old, new = folder / "old.sk", folder / "new.sk"
        for path in old, new:
            statekit.save(path, {"ids": list(range(1_000_000))})
        differs: Contestants = {
            "statekit": partial(command, "diff", old, new),
            "load": lambda: (statekit.load(old), statekit.load(new)),
        }
        yield Contest("commands/diff a million ints", differs)

        arrays = random_arrays(64, 4 * MIB)
        statekit.save(twin := folder / "twin.safetensors", arrays, durable=False)
        for suffix in ".sk", ".pt":
            statekit.save(path := folder / f"ours{suffix}", arrays, durable=False)
            os.sync()  # Or the first commands would wait for these files to reach the disk.
            for verb, *rest in ("convert", folder / "out.safetensors"), ("verify",), ("diff", twin):
                run = partial(command, verb, path, *rest)
                yield Contest(f"commands/{verb} {suffix}", {"statekit": run}, memory=True)
            path.unlink()
