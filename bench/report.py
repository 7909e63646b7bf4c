"""Shows the benchmarks' results, as a Markdown table and as a chart."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from aims import AIMS

OURS = "statekit"


@dataclass
class Result:
    seconds: list[float] = field(default_factory=list)
    """By turn. The contestants at one operation take each turn one right after another."""
    size: int | None = None
    """The bytes of the message."""
    allocations: int | None = None
    memory: int | None = None
    """The most bytes that the operation adds to the process."""


# By "workload/operation/contestant".
Results = dict[str, Result]


def ratio(results: Results, name: str) -> float:
    """The median, over the turns, of the contestant's time over statekit's in the same turn."""
    ours = results[f"{name.rpartition('/')[0]}/{OURS}"]
    turns = zip(results[name].seconds, ours.seconds, strict=True)
    return median(theirs / mine for theirs, mine in turns)


def scaled(number: float, units: dict[str, float]) -> str:
    """In the first of the units that it reaches, or else the last."""
    unit = next((name for name, size in units.items() if number >= size), list(units)[-1])
    return f"{float(f'{number / units[unit]:.3g}'):g} {unit}"


def size_text(size: int) -> str:
    return scaled(size, {"GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1})


def ratio_text(number: float) -> str:
    return f"{number:.2f}" if number < 10 else f"{number:.1f}"


def peer_text(results: Results, name: str) -> str:
    return f"{name.rpartition('/')[2]} {ratio_text(ratio(results, name))}"


def cost_text(results: Results, contest: str, peers: list[str]) -> str:
    """statekit's bytes, allocations and memory, each beside the first peer's."""
    ours = results[f"{contest}/{OURS}"]
    theirs = results[peers[0]] if peers else Result()
    costs = []
    for label, show, mine, other in (
        ("size", size_text, ours.size, theirs.size),
        ("allocations", "{:,}".format, ours.allocations, theirs.allocations),
        ("memory", size_text, ours.memory, theirs.memory),
    ):
        if mine is not None:
            costs.append(f"{label} {show(mine)}" + ("" if other is None else f" / {show(other)}"))
    return "; ".join(costs)


def rank(name: str) -> tuple[int, str]:
    """Peers that have an aim come first, also in a workload's variants such as "records x10"."""
    workload, _, rest = name.partition("/")
    plain = f"{workload.split()[0]}/{rest}"
    return (list(AIMS).index(plain) if plain in AIMS else len(AIMS)), name


def table(results: Results) -> str:
    peers: dict[str, list[str]] = defaultdict(list)
    for name in results:
        contest, _, contestant = name.rpartition("/")
        peers[contest] += [] if contestant == OURS else [name]
    rows = [["Workload", "Operation", OURS, "Peer's time / ours", "Ours / the first peer's"]]
    rows.append(["---"] * len(rows[0]))
    for contest in sorted(peers, key=lambda name: name.split("/")):
        if f"{contest}/{OURS}" not in results:
            continue
        names = sorted(peers[contest], key=rank)
        seconds = median(results[f"{contest}/{OURS}"].seconds)
        rows.append(
            [
                *contest.split("/"),
                scaled(seconds, {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}),
                "; ".join(peer_text(results, name) for name in names),
                cost_text(results, contest, names),
            ]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def shortfalls(results: Results) -> list[str]:
    """A line for each ratio that is below its aim."""
    return [
        f"missed: {name} is {ratio(results, name):.3g}, and the aim is {aim:.3g}"
        for name, aim in AIMS.items()
        if name in results and ratio(results, name) < aim
    ]


def draw_chart(results: Results, path: Path) -> None:
    """A bar for each of the main ratios, those in AIMS, from 1 on a logarithmic axis."""
    from matplotlib import pyplot, rc_context  # Slow to import, and seldom needed.

    names = [name for name in AIMS if name in results]
    ratios = [ratio(results, name) for name in names]
    labels = ["{}: {} vs {}".format(*name.split("/")) for name in names]
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": OURS, "font.size": 9}):
        figure, axes = pyplot.subplots(figsize=(8.5, 1 + len(names) / 4), layout="constrained")
        colors = ["#2a7ab0" if number >= 1 else "#d9822b" for number in ratios]
        axes.barh(range(len(names)), [number - 1 for number in ratios], 0.7, 1, color=colors)
        axes.axvline(1, color="black", linewidth=0.6)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlabel("The peer's time over statekit's: right of 1, statekit is faster")
        axes.set_yticks(range(len(names)), labels)
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.secondary_yaxis("right").set_yticks(range(len(names)), map(ratio_text, ratios))
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
