"""Reads parts of one version of a remote file, and never of another."""

from __future__ import annotations

import contextlib
import datetime
import email.utils
import errno
import re
import time
from collections.abc import Iterator

from statekit._errors import io_error
from statekit._remote.locations import Info, Location, failure

BLOCK_SIZE = 128 << 10
"""Smaller reads fetch a whole block, which has the next small tensors too."""

_BLOCKS_KEPT = 32
_PIECE_SIZE = 8 << 20
_CLOCKS_DIFFER = 600  # By at most so many seconds, the store's and this machine's.

# What the file systems of fsspec call the facts that change when a file does.
_TAGS = re.compile("etag|generation|content-md5|digest|sha|blob_id|ino", re.IGNORECASE)
_TIMES = re.compile(
    "created|updated|mtime|modify|modificationtime|(last.?)?modified", re.IGNORECASE
)


def _stamps(info: Info) -> Info:
    known = (key for key in info if _TAGS.fullmatch(key) or _TIMES.fullmatch(key))
    return {key: info[key] for key in known if info[key]}


def _may_repeat(stamps: Info) -> bool:
    """Whether a version that is written now could have these too."""
    if any(_TAGS.fullmatch(k) or re.search(r"\.0*[1-9]", str(v)) for k, v in stamps.items()):
        return False
    return not all(_seconds_of(stamp) < time.time() - _CLOCKS_DIFFER for stamp in stamps.values())


def _seconds_of(stamp: object) -> float:
    """Since 1970, for a number, a date, or the text of FTP or HTTP. Anything else counts as now."""
    with contextlib.suppress(ValueError):
        if isinstance(stamp, str) and len(stamp) == 14 and stamp.isdigit():
            stamp = datetime.datetime.strptime(stamp + "Z", "%Y%m%d%H%M%S%z")
        elif isinstance(stamp, str):
            stamp = email.utils.parsedate_to_datetime(stamp)
    if isinstance(stamp, datetime.datetime) and stamp.tzinfo:
        return stamp.timestamp()
    return stamp if isinstance(stamp, int | float) else time.time()


class Version:
    """The file as ``info`` describes it. Any threads may read at once."""

    def __init__(self, location: Location, info: Info) -> None:
        self._location = location
        self._info = info
        self._seen = time.monotonic()
        self._tag = info.get("ETag") if location.speaks("s3") else None
        self._content = location.read() if info.get("size") is None else None
        self.size: int = info["size"] if self._content is None else len(self._content)
        self._blocks: dict[int, bytes] = {}

    def pieces(self, offset: int, size: int) -> Iterator[bytes]:
        end = offset + size
        if size >= BLOCK_SIZE:
            starts = range(offset, end, _PIECE_SIZE)
            yield from self._fetch([(at, min(at + _PIECE_SIZE, end)) for at in starts])
        elif size != 0:
            for start in range(offset - offset % BLOCK_SIZE, end, BLOCK_SIZE):
                yield self._block(start)[max(offset - start, 0) : end - start]

    def require_current(self) -> None:
        if not self._is_current():
            raise self._changed()

    def _block(self, start: int) -> bytes:
        if (block := self._blocks.get(start)) is None:
            block = b"".join(self._fetch([(start, min(start + BLOCK_SIZE, self.size))]))
            self._blocks = dict([*self._blocks.items(), (start, block)][-_BLOCKS_KEPT:])
        return block

    def _fetch(self, ranges: list[tuple[int, int]]) -> Iterator[bytes]:
        if self._tag:
            from statekit._remote import s3

            found = s3.ranges(self._location, self._tag, ranges)
        else:
            found = (self._range(start, end) for start, end in ranges)
        for (start, end), data in zip(ranges, found, strict=True):
            if data is None:
                raise self._changed()
            if len(data) != end - start:
                cause = f"asked for {end - start} bytes at offset {start}, and got {len(data)}"
                raise failure(str(self._location), "read", errno.EIO, cause)
            yield data

    def _range(self, start: int, end: int) -> bytes | None:
        """Most file systems take no condition, so the file is looked at again afterwards."""
        location = self._location
        if self._content is None and not _stamps(self._info):
            # Nothing would tell a later version from this one.
            if len(content := location.read()) != self.size:
                return None
            self._content = content
        if self._content is not None:
            return self._content[start:end]
        if end - start != self.size and _may_repeat(_stamps(self._info)):
            # Once the second in which it was written has passed, no other version can look alike.
            time.sleep(max(0, self._seen + 1.05 - time.monotonic()))
        try:
            with location.using("read") as system:
                data = bytes(system.cat_file(location.path, start=start, end=end))
        except OSError:
            self.require_current()
            raise
        self.require_current()
        if len(data) == self.size != end - start:  # The server knows no ranges.
            self._content = data
            return data[start:end]
        return data

    def _is_current(self) -> bool:
        def is_same(info: Info) -> bool:
            if self._tag:
                return bool(info.get("ETag") == self._tag)
            return info.get("size") == self._info.get("size") and _stamps(info) == _stamps(known)

        known = self._info
        try:
            now = self._location.info()
        except FileNotFoundError:
            return False
        if is_same(now):
            return True
        # A listing may spell the same facts in another way.
        if known.get("is_listed") and is_same(
            self._location.parent.entries().get(self._location.name, {})
        ):
            self._info = now
            return True
        return False

    def _changed(self) -> OSError:
        message = f"{self._location}: the file has changed since it was opened; open it again"
        error = io_error(errno.EAGAIN, message)
        error.filename = str(self._location)
        return error
