"""Checks that each header compiles on its own: `check_headers.py INCLUDE_DIR CLANG [FLAG...]`.

Parsing every header from nothing would parse the common ones hundreds of times. So a few are
precompiled, and each of the others is parsed after the largest of those that it includes anyway.
No header sees anything that it did not ask for.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# These need libtorch. The interop tests have it, and include its adapter before anything else.
LIBTORCH = "statekit/adapters/torch"


def sure_includes(header: Path) -> list[str]:
    """What the header includes outside any `#if`."""
    found, depth = [], 0
    for line in header.read_text().splitlines():
        depth += line.startswith("#if") - line.startswith("#endif")
        if depth == 0 and (match := re.match(r'#include ["<](.+?)[">]', line)):
            found.append(match[1])
    return found


def reached(header: str, graph: dict[str, list[str]]) -> set[str]:
    seen: set[str] = set()
    waiting = [header]
    while waiting:
        new = set(graph.get(waiting.pop(), [])) - seen
        seen |= new
        waiting += new
    return seen


def choose_bases(graph: dict[str, list[str]]) -> dict[str, str]:
    """For each header that gains by one, the header to precompile for it."""
    reach = {header: reached(header, graph) for header in graph}
    cost = {
        header: len(names) + 40 * ("pybind11/pybind11.h" in names)
        for header, names in reach.items()
    }
    # A base that includes its user in turn would leave nothing of it to check.
    users = {
        base: [user for user in graph if base in reach[user] and user not in reach[base]]
        for base in graph
    }
    bases: dict[str, str] = {}

    def saving(base: str, user: str) -> int:
        return max(0, cost[base] - (cost[bases[user]] if user in bases else 0))

    def gain(base: str) -> int:
        return sum(saving(base, user) for user in users[base]) - cost[base]

    while gain(best := max(graph, key=gain)) > 0:
        bases |= {user: best for user in users[best] if saving(best, user) > 0}
    return bases


def main(folder: str, *compiler: str) -> int:
    root = Path(folder).resolve()
    headers = [str(path.relative_to(root)) for path in sorted(root.rglob("*.hpp"))]
    graph = {name: sure_includes(root / name) for name in headers if not name.startswith(LIBTORCH)}
    bases = choose_bases(graph)
    precompiled = sorted(set(bases.values()))

    def unit(header: str) -> Path:
        return Path(scratch, header.replace("/", "-"))

    def compiles(header: str) -> bool:
        unit(header).write_text(f'#include "{header}"\n')
        if header in precompiled:
            mode = ["-xc++-header", "-fpch-instantiate-templates", "-o", f"{unit(header)}.pch"]
        else:
            mode = ["-xc++", "-fsyntax-only"]
            mode += ["-include-pch", f"{unit(bases[header])}.pch"] if header in bases else []
        command = [*compiler, f"-I{root}", *mode, str(unit(header))]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            print(f"{header} does not compile on its own:\n{result.stderr}", file=sys.stderr)
        return result.returncode == 0

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = sum(pool.map(compiles, precompiled))
        if passed == len(precompiled):
            passed += sum(pool.map(compiles, sorted(graph.keys() - precompiled)))
    print(f"{passed} of {len(graph)} headers compile on their own")
    return 0 if 0 < passed == len(graph) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
