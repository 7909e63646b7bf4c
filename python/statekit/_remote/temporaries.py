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


def _start(target: Location) -> str:
    return f".{target.name[:40]}.{zlib.crc32(os.fsencode(target.name)):08x}."


def temporary_for(target: Location) -> tuple[Location, str]:
    """A place beside ``target``, and the ten digits in its name that are its own."""
    mark = f"{int.from_bytes(os.urandom(8), 'little') % 10**10:010}"
    name = f"{_start(target)}{_machine()}-{os.getpid()}-{int(time.time())}-{mark}.tmp"
    return target.parent / name, mark


def abandoned(target: Location) -> Iterator[tuple[Location, str]]:
    """Those whose process on this machine has ended, and any that are older than a day."""
    pattern = re.compile(re.escape(_start(target)) + r"(\w{8})-(\d{1,9})-(\d+)-(\d{10})\.tmp")
    for found in filter(None, map(pattern.fullmatch, target.parent.entries())):
        name, machine, process, started, mark = found[0], *found.groups()
        is_old = time.time() - int(started) > _LONGEST_SAVE
        if is_old or (machine == _machine() and not _is_running(int(process))):
            yield target.parent / name, mark


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
