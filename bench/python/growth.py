"""The yardstick for a load at a multiple of its size."""

from __future__ import annotations

import gc
from collections.abc import Callable

SMALL_LOADS = "as many small loads"


def repeatedly(load: Callable[[], object], times: int) -> list[object]:
    """Keeps every result, and so needs as much new memory as the one large load does.

    A single small load is no measure, as it reuses the pages that the last one freed.
    """
    gc.disable()  # As it is during the large load.
    try:
        return [load() for _ in range(times)]
    finally:
        gc.enable()
