"""Runs the benchmarks of a build folder, and prints each contestant's time beside statekit's."""

from __future__ import annotations

import argparse
import json
import os
import re
import resource
import subprocess
import sys
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

from report import Result, Results, draw_chart, shortfalls, table


def run_cpp(build: Path, pattern: str, repetitions: int) -> Results:
    program = build / "bench" / "benchmarks"
    command = [
        str(program),
        str(repetitions),
        f"--benchmark_filter={pattern}",
        "--benchmark_min_time=0.01",  # Short turns, so that the machine's swings hit all alike.
        "--benchmark_format=json",
    ]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    results: Results = defaultdict(Result)
    for run in json.loads(output)["benchmarks"] if output else []:
        result = results[run["run_name"]]
        result.seconds.append(run["cpu_time"] * 1e-9)
        result.size = int(run["bytes"]) or None
        result.allocations = int(run["allocations"])
    return results


def run_compiler(build: Path, pattern: str, repetitions: int) -> Results:
    """Times the build's own command for each file of bench/compile."""
    results: Results = defaultdict(Result)
    entries = json.loads((build / "compile_commands.json").read_text())
    for entry in entries * min(repetitions, 3):
        source = Path(entry["file"])
        mode = (
            "with the compiled part" if "STATEKIT_COMPILED" in entry["command"] else "header-only"
        )
        name = f"{source.parent.name}/compile, {mode}/{source.stem}"
        if source.parents[1].name != "compile" or not re.search(pattern, name):
            continue
        (build / entry["output"]).parent.mkdir(exist_ok=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        environment = {**os.environ, "CCACHE_DISABLE": "1"}
        subprocess.run(entry["command"], shell=True, check=True, cwd=build, env=environment)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        results[name].seconds.append(sum(after[:2]) - sum(before[:2]))
    return results


def run_python(build: Path, pattern: str, repetitions: int) -> Results:
    folders = [build / "subprojects/statekit-python", build / "bench/python"]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders))}
    command = [sys.executable, str(Path(__file__).parent / "python/main.py")]
    output = subprocess.check_output([*command, pattern, str(repetitions)], env=environment)
    return {name: Result(**fields) for name, fields in json.loads(output).items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("pattern", nargs="?", default=".", help="such as records/decode")
    parser.add_argument("--repetitions", type=int, default=51)
    parser.add_argument("--chart", type=Path, help="draw the ratios into this .svg or .png file")
    arguments = parser.parse_args()
    results: Results = {}
    for run in (run_cpp, run_compiler, run_python):
        results.update(run(arguments.build.resolve(), arguments.pattern, arguments.repetitions))
    if not results:
        parser.error(f"no benchmark matches {arguments.pattern!r}")
    timings = {name: asdict(result) for name, result in results.items()}
    (arguments.build / "results.json").write_text(json.dumps(timings, indent=1))
    print(table(results), *shortfalls(results), sep="\n")
    if arguments.chart:
        draw_chart(results, arguments.chart)


if __name__ == "__main__":
    main()
