"""The limits that loading and saving take."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from statekit._errors import ConversionError
from statekit._text import brief


@dataclasses.dataclass(frozen=True)
class Limits:
    """How deep and how large a result may grow."""

    max_depth: int = 256
    """Levels of nested containers and records."""

    max_bytes: int | None = None
    """The input's size plus all it expands to. None: 256 MiB plus 64 times the input's size."""

    def __post_init__(self) -> None:
        for limit in (self.max_depth, 0 if self.max_bytes is None else self.max_bytes):
            if type(limit) is not int or not 0 <= limit < 2**64:
                raise ConversionError(f"expected a limit from 0 to 2**64 - 1, found {brief(limit)}")


LimitsLike = Limits | Mapping[str, int] | None
_DEFAULT_LIMITS = Limits()


def checked_limits(limits: LimitsLike) -> Limits:
    if limits is None:
        return _DEFAULT_LIMITS
    if isinstance(limits, Limits):
        return limits
    if not (isinstance(limits, Mapping) and limits.keys() <= vars(_DEFAULT_LIMITS).keys()):
        found = list(limits) if isinstance(limits, Mapping) else limits
        raise ConversionError(
            f"expected Limits, or a dict of max_depth and max_bytes, found {brief(found)}"
        )
    return Limits(**limits)
