"""The temporary places of saves and loads, and which of them a dead process has left."""

import contextlib
import functools
import os
import pathlib
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterator

from statekit._remote.locations import Location

_LONGEST_SAVE = 24 * 3600


def _machine() -> str:
    """Containers and cloned machines may share a name, and not see each other's processes."""
    facts = os.uname().nodename
    with contextlib.suppress(OSError):
        facts += os.readlink("/proc/self/ns/pid")
        facts += pathlib.Path("/proc/sys/kernel/random/boot_id").read_text()
    return f"{zlib.crc32(os.fsencode(facts)):08x}"


def local_folder(kind: str, served: Location) -> str:
    """A new one in the temporary folder, for the caller to remove."""
    with served.errors("make a temporary folder"):
        _clear_up(tempfile.gettempdir(), os.getpid())
        prefix = f"statekit-{kind}-{_machine()}_{os.getpid()}_"
        return os.path.realpath(tempfile.mkdtemp(prefix=prefix))


@functools.cache
def _clear_up(folder: str, process: int) -> None:
    """Once for each process. Those that are killed leave theirs, and so do forked workers."""
    pattern = re.compile(rf"statekit-[a-z]+-{_machine()}_(\d{{1,9}})_\w+")
    with contextlib.suppress(OSError):
        for found in filter(None, map(pattern.fullmatch, os.listdir(folder))):
            path = os.path.join(folder, found[0])
            if not _is_running(int(found[1])) and os.lstat(path).st_uid == os.geteuid():
                shutil.rmtree(path, ignore_errors=True)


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
