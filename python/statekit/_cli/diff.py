"""``statekit diff``: compares two checkpoints by dotted name, whatever their formats."""

import argparse

from statekit._cli.common import progress_bar, read, working
from statekit._display.summary import counted, describe
from statekit._native import _Node
from statekit._text import printable


def _line(name: str, before: _Node | None, after: _Node | None, summary: str) -> str:
    if summary:
        return f"~ {name}: {summary}"
    old, new = (describe(side.object()) if side else "" for side in (before, after))
    if before is None or after is None:
        return f"{'-' if before else '+'} {name}: {old}{new}"
    return (
        f"~ {name}: {old} differs in a part not shown"
        if old == new
        else f"~ {name}: {old} -> {new}"
    )


def diff(args: argparse.Namespace) -> int:
    sides = []
    for file in args.old, args.new:
        sides.append(read(file, args).content)
        with working("Listing", file):
            sides[-1].require_listable()
    with progress_bar() as bar:
        task = bar.add_task("Comparing", total=None)

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)

        found = sides[0].diff(sides[1], args.atol, args.rtol, advance)
    for difference in found:
        print(printable(_line(*difference)))
    print(counted(len(found), "difference") if found else "no differences")
    return 1 if found else 0
