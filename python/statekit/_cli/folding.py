"""Shows the layers that a model repeats as one."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

# Fewer repeats are as quickly read one by one.
FEWEST_FOLDED = 3


def _is_number(part: str) -> bool:
    return part.isascii() and part.isdigit() and len(part) < 20 and part == str(int(part))


def _set_text(parts: Iterable[str]) -> str:
    """The one part that they all are, or else their numbers, as ``{0..3,7}``."""
    if len(distinct := set(parts)) == 1:
        return distinct.pop()
    numbers = sorted(map(int, distinct))
    runs = []
    for _, members in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [str(number) for _, number in members]
        runs += [f"{run[0]}..{run[-1]}"] if len(run) > 2 else run
    return "{" + ",".join(runs) + "}"


def folded(
    children: list[tuple[str, T]], looks: Callable[[T], Hashable | None]
) -> Iterator[tuple[str, T, int]]:
    """Each key, child and count. Children fold if they look alike and only numbers in their keys
    differ. One whose looks are None never does.
    """
    namesakes: dict[tuple[str | None, ...], list[int]] = {}
    for at, (key, _) in enumerate(children):
        template = tuple(None if _is_number(part) else part for part in key.split("."))
        namesakes.setdefault(template, []).append(at)
    groups: dict[int, list[int]] = {}
    for places in namesakes.values():
        alike: dict[Hashable, list[int]] = {}
        for at in places:
            look = looks(children[at][1]) if len(places) >= FEWEST_FOLDED else None
            alike.setdefault(look, []).append(at)
        for look, group in alike.items():
            folds = look is not None and len(group) >= FEWEST_FOLDED
            groups |= {group[0]: group} if folds else {at: [at] for at in group}
    for first in sorted(groups):
        keys = (children[at][0].split(".") for at in groups[first])
        key = ".".join(map(_set_text, zip(*keys, strict=True)))
        yield key, children[first][1], len(groups[first])
