"""Runs the benchmarks of a build folder, and prints each contestant's time beside statekit's."""

from __future__ import annotations

import argparse
import json
import os
import re
import resource
import statistics
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

OURS = "statekit"


@dataclass
class Result:
    seconds: list[float] = field(default_factory=list)
    size: int | None = None
    allocations: int | None = None


# By "workload/operation/contestant".
Results = dict[str, Result]


def run_cpp(build: Path, pattern: str, repetitions: int) -> Results:
    program = build / "bench" / "benchmarks"
    command = [
        str(program),
        f"--benchmark_filter={pattern}",
        f"--benchmark_repetitions={repetitions}",
        "--benchmark_enable_random_interleaving=true",
        "--benchmark_min_time=0.05",
        "--benchmark_format=json",
    ]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    results: Results = defaultdict(Result)
    for run in json.loads(output)["benchmarks"] if output else []:
        if run["run_type"] == "iteration":
            result = results[run["run_name"]]
            result.seconds.append(run["cpu_time"] * 1e-9)
            result.size = int(run["bytes"])
            result.allocations = int(run["allocations"])
    return results


def run_compiler(build: Path, pattern: str, repetitions: int) -> Results:
    """Times the build's own command for each file of bench/compile."""
    results: Results = defaultdict(Result)
    entries = json.loads((build / "compile_commands.json").read_text())
    for entry in entries * min(repetitions, 3):
        source = Path(entry["file"])
        name = f"records/compile/{source.stem}"
        if source.parent.name != "compile" or not re.search(pattern, name):
            continue
        (build / entry["output"]).parent.mkdir(exist_ok=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        environment = {**os.environ, "CCACHE_DISABLE": "1"}
        subprocess.run(entry["command"], shell=True, check=True, cwd=build, env=environment)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        results[name].seconds.append(sum(after[:2]) - sum(before[:2]))
    return results


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def table(results: Results) -> str:
    def order(name: str) -> tuple[str, str, bool, str]:
        workload, operation, contestant = name.split("/")
        return workload, operation, not contestant.startswith(OURS), contestant

    rows = [["Workload", "Operation", "Contestant", "Time", "/ statekit", "Bytes", "Allocations"]]
    for name in sorted(results, key=order):
        workload, operation, contestant = name.split("/")
        result = results[name]
        median = statistics.median(result.seconds)
        ours = results.get(f"{workload}/{operation}/{OURS}")
        ratio = f"{median / statistics.median(ours.seconds):.2f}" if ours else ""
        counts = ["" if n is None else f"{n:,}" for n in (result.size, result.allocations)]
        rows.append([workload, operation, contestant, duration(median), ratio, *counts])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("pattern", nargs="?", default=".", help="such as records/decode")
    parser.add_argument("--repetitions", type=int, default=15)
    arguments = parser.parse_args()
    results: Results = {}
    for run in (run_cpp, run_compiler):
        results.update(run(arguments.build, arguments.pattern, arguments.repetitions))
    if not results:
        parser.error(f"no benchmark matches {arguments.pattern!r}")
    print(table(results))


if __name__ == "__main__":
    main()
