"""The hidden names under which a save works, and which of them a dead process has left."""

import os
import re
import time
import zlib
from collections.abc import Iterator

from statekit._remote.locations import Location

_LONGEST_SAVE = 24 * 3600


def _machine() -> str:
    """Containers may share a host's name, and still not see each other's processes."""
    processes = "/proc/self/ns/pid"
    space = os.readlink(processes) if os.path.islink(processes) else ""
    return f"{zlib.crc32(os.fsencode(os.uname().nodename + space)):08x}"


def temporary_in(folder: Location, kind: str) -> tuple[Location, str]:
    """A new place whose name ends in ``kind``, and the ten digits in that which are its own."""
    mark = f"{int.from_bytes(os.urandom(8), 'little') % 10**10:010}"
    return folder / f".statekit-{_machine()}-{os.getpid()}-{int(time.time())}-{mark}.{kind}", mark


def abandoned(folder: Location, kind: str) -> Iterator[tuple[Location, str]]:
    """Those whose process on this machine has ended, and any that are older than a day."""
    pattern = re.compile(r"\.statekit-(\w{8})-(\d{1,9})-(\d{1,12})-(\d{10})\." + re.escape(kind))
    for found in filter(None, map(pattern.fullmatch, folder.entries())):
        name, machine, process, started, mark = found[0], *found.groups()
        is_old = time.time() - int(started) > _LONGEST_SAVE
        if is_old or (machine == _machine() and not _is_running(int(process))):
            yield folder / name, mark


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
