"""Runs the Python workloads, and prints as JSON the result of each "workload/operation/contestant".

Usage: main.py PATTERN REPETITIONS
"""

from __future__ import annotations

import importlib
import json
import re
import sys
from dataclasses import asdict

import timing

# By name: the module whose function of that name yields the contests, the function's arguments,
# and the most repetitions that it is worth. Modules are imported on demand, as torch is slow to.
WORKLOADS: dict[str, tuple[str, tuple[int, ...], int]] = {
    "bound": ("objects", (), 100),
    "call": ("calls", (), 100),
    "tree": ("objects", (), 100),
    "tree x10": ("objects", (10,), 7),
    "large": ("checkpoints", (), 7),
    "many": ("checkpoints", (), 7),
    "many x10": ("checkpoints", (10,), 3),
    "background": ("background", (), 9),
    "opening": ("opening", (), 51),
    "commands": ("opening", (), 3),
    "distributed": ("distributed", (), 7),
    "quantized": ("quantized", (), 15),
    "casts": ("casts", (), 15),
}


def main() -> None:
    pattern, repetitions = sys.argv[1], int(sys.argv[2])
    results: dict[str, timing.Result] = {}
    for name, (module, arguments, most) in WORKLOADS.items():
        # Setting a workload up is slow, so the pattern's first part must choose it. That of
        # "tree, text/loads" is "tree".
        if not re.search(re.split("/|, ", pattern)[0], name):
            continue
        workload = getattr(importlib.import_module(module), name.split()[0])
        for contest in workload(*arguments):
            if re.search(pattern, f"{contest.name}/"):
                results.update(timing.run(contest, min(repetitions, most)))
    json.dump({name: asdict(result) for name, result in results.items()}, sys.stdout)


if __name__ == "__main__":
    main()
