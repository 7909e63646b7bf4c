"""Times contestants in turn, so that the machine's swings hit them all alike."""

from __future__ import annotations

import ctypes
import gc
import random
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Contest:
    """Contestants at one operation, whose results have been checked already."""

    name: str
    """As "workload/operation"."""
    contestants: dict[str, Callable[[], object]]
    calls: int = 1
    """How many operations one call stands for."""
    before_each: Callable[[], object] = lambda: None
    """Runs, untimed, before each call."""
    before: Mapping[str, Callable[[], object]] = field(default_factory=dict)
    """By contestant, what runs, untimed, right before its call."""
    sizes: dict[str, int] = field(default_factory=dict)
    """The bytes that each contestant writes."""
    memory: bool = False
    """Whether to make one more call of each, to measure its memory."""
    small_objects: bool = False
    """Whether results are many small Python objects, which would hide in gaps in Python's heap."""


@dataclass
class Result:
    seconds: list[float]
    size: int | None
    memory: int | None


def check(condition: object, what: str) -> None:
    if not condition:
        raise SystemExit(f"wrong result: {what}")


def resident_bytes(*counters: str) -> int:
    rows = (line.split() for line in Path("/proc/self/status").read_text().splitlines())
    return sum(int(row[1]) * 1024 for row in rows if row[0].rstrip(":") in counters)


def peak_memory(action: Callable[[], object]) -> int:
    """How far one call raises resident memory, less the pages of files that its result maps."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Or the call would reuse memory that still counts.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident_bytes("RssAnon")
    result = action()
    peak = resident_bytes("VmHWM") - resident_bytes("RssFile", "RssShmem")
    del result
    return max(peak - before, 0)


def run(contest: Contest, repetitions: int) -> dict[str, Result]:
    """Wall seconds an operation. Destroying the result counts, and the collector stays on."""
    results = {name: Result([], contest.sizes.get(name), None) for name in contest.contestants}
    order = random.Random(0)
    gc.collect()
    gc.freeze()  # What earlier workloads and imports left behind is not this contest's to scan.
    for _ in range(repetitions):
        for name in order.sample(list(results), len(results)):
            contest.before_each()
            gc.collect()
            contest.before.get(name, lambda: None)()
            start = time.perf_counter()
            contest.contestants[name]()
            results[name].seconds.append((time.perf_counter() - start) / contest.calls)
    if contest.memory:
        for name, action in contest.contestants.items():
            contest.before_each()
            gap_fillers = [action() for _ in range(3 if contest.small_objects else 0)]
            results[name].memory = peak_memory(action)
            del gap_fillers
    gc.unfreeze()
    return {f"{contest.name}/{name}": result for name, result in results.items()}
