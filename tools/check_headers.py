"""Checks that each header compiles on its own: `check_headers.py INCLUDE_DIR CLANG [FLAG...]`.

Parsing every header from nothing would parse the common ones hundreds of times. Instead each is
precompiled on top of the largest header that it includes itself, so it sees nothing it did not
ask for.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple


class Precompiled(NamedTuple):
    size: int  # With all that it is built on.
    path: Path


def sure_includes(header: Path) -> list[str]:
    """The headers of statekit that this one includes outside any `#if`."""
    found, depth = [], 0
    for line in header.read_text().splitlines():
        depth += line.startswith("#if") - line.startswith("#endif")
        if depth == 0 and (match := re.match(r'#include "(statekit/.+?)"', line)):
            found.append(match[1])
    return found


def precompile(
    header: str, includes: list[Future[Precompiled | None]], compiler: list[str], scratch: Path
) -> Precompiled | None:
    """None if the header, or one that it includes, does not compile."""
    bases = [base for future in includes if (base := future.result())]
    if len(bases) < len(includes):
        return None
    base = max(bases, default=None)
    unit = scratch / header.replace("/", "-")
    unit.write_text(f'#include "{header}"\n')
    output = unit.with_suffix(".pch")
    command = [*compiler, "-x", "c++-header", str(unit), "-o", str(output)]
    command += ["-fpch-instantiate-templates"]
    command += ["-Xclang", "-include-pch", "-Xclang", str(base.path)] if base else []
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"{header} does not compile on its own:\n{result.stderr}", file=sys.stderr)
        return None
    return Precompiled(output.stat().st_size + (base.size if base else 0), output)


def main(folder: str, *compiler: str) -> int:
    root = Path(folder).resolve()
    graph = {str(path.relative_to(root)): sure_includes(path) for path in root.rglob("*.hpp")}
    jobs: dict[str, Future[Precompiled | None]] = {}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        for header in TopologicalSorter(graph).static_order():
            includes = [jobs[name] for name in graph.get(header, [])]
            command = [*compiler, f"-I{root}"]
            jobs[header] = pool.submit(precompile, header, includes, command, Path(scratch))
    passed = sum(job.result() is not None for job in jobs.values())
    print(f"{passed} of {len(jobs)} headers compile on their own")
    return 0 if 0 < passed == len(jobs) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
