"""The workload on `Tensor.to`: a matrix of 4096 x 4096 from one type of float to another."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import permutations

import torch
from timing import Contest, check

import statekit

ROWS = COLUMNS = 4096
DTYPES = ("float32", "float16", "bfloat16")


@contextmanager
def on_cores(cores: set[int]) -> Iterator[None]:
    """statekit takes the cores that its caller may run on, and torch as many as it is told."""
    allowed, threads = os.sched_getaffinity(0), torch.get_num_threads()
    os.sched_setaffinity(0, cores)
    torch.set_num_threads(len(cores))
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
        torch.set_num_threads(threads)


def contest(name: str, matrix: torch.Tensor, target: str) -> Contest:
    """Both read the same memory, and make a new tensor in C order."""
    ours = partial(statekit.Tensor(matrix).to, target)
    theirs = partial(matrix.to, getattr(torch, target), memory_format=torch.contiguous_format)
    check(torch.equal(ours().torch(), theirs()), name)
    return Contest(f"casts/{name}", {"statekit": ours, "torch": theirs})


def casts() -> Iterator[Contest]:
    numbers = torch.randn(ROWS, COLUMNS, generator=torch.Generator().manual_seed(0))
    allowed = os.sched_getaffinity(0)
    for threads, cores in {"one thread": {min(allowed)}, "all cores": allowed}.items():
        with on_cores(cores):
            for source, target in permutations(DTYPES, 2):
                matrix = numbers.to(getattr(torch, source))
                yield contest(f"{source} to {target}, {threads}", matrix, target)
            yield contest(f"transposed float32 to bfloat16, {threads}", numbers.T, "bfloat16")
            # At this size torch's allocator uses memory again, and statekit gets fresh pages.
            part = numbers[: ROWS // 4]
            yield contest(f"1024 rows of float32 to bfloat16, {threads}", part, "bfloat16")
