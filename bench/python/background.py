"""Background saves: how long the caller waits, and how much the writer slows it afterwards."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed.checkpoint as dcp
from timing import Contest, check

import statekit

Tensors = dict[str, Any]


def python_loop() -> int:
    """It ends well before 256 MiB are written."""
    total = 0
    for number in range(500_000):
        total ^= number
    return total


def contests(name: str, state: Tensors, folder: Path) -> Iterator[Contest]:
    copies = {key: torch.empty_like(tensor) for key, tensor in state.items()}
    pending: list[Any] = []

    def copy() -> None:
        for key, tensor in state.items():
            copies[key].copy_(tensor)

    def finish() -> None:
        while pending:
            pending.pop().result()

    def ours() -> None:
        pending.append(statekit.save_async(folder / "state.sk", state))

    def theirs() -> None:
        pending.append(dcp.async_save(state, checkpoint_id=folder / "dcp", no_dist=True))

    for warm_up in copy, ours, theirs, finish:
        warm_up()
    for path in folder / "state.sk", folder / "dcp":
        found = statekit.load(path, "torch")
        check(all(torch.equal(found[key], state[key]) for key in state), path.name)

    starts = {"statekit": ours, "dcp.async_save": theirs}
    yield Contest(f"background/wait for {name}", {**starts, "copy": copy}, before_each=finish)
    if name == "256 MiB":
        loops: dict[str, Callable[[], object]] = dict.fromkeys([*starts, "no save"], python_loop)
        yield Contest("background/Python loop", loops, before_each=finish, before=starts)
    finish()


def background() -> Iterator[Contest]:
    torch.manual_seed(0)
    warnings.filterwarnings("ignore", module="torch.distributed")
    for name, count, size in ("256 MiB", 64, 1 << 20), ("5,000 tensors", 5000, 256):
        state = {f"layers.{index}.weight": torch.rand(size) for index in range(count)}
        with tempfile.TemporaryDirectory() as folder:
            yield from contests(name, state, Path(folder))
