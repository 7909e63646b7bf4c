"""Uploads to S3 and reads from it, several requests at a time, through the client of s3fs.

Its own transfers go on in the background after a Ctrl-C, and its files commit what they have when
they are collected. Here an object is replaced by the last request alone.
"""

from __future__ import annotations

import asyncio
import collections
from collections.abc import Coroutine, Iterable, Iterator
from concurrent.futures import Future, wait
from typing import Any

from statekit._remote.locations import Location

PART_SIZE = 8 << 20
_PARTS_OF_ONE_SIZE = 1000  # S3 takes ten times as many, which then hold 8 TB.
_MOST_REQUESTS = 8
_ATTEMPTS = 3


def _start(location: Location, work: Coroutine[Any, Any, Any]) -> Future[Any]:
    return asyncio.run_coroutine_threadsafe(work, location.system.loop)


async def _request(location: Location, method: str, **arguments: Any) -> Any:
    system = location.system
    bucket, key, version = system.split_path(location.path)
    if version and method == "get_object":
        arguments["VersionId"] = version
        del arguments["IfMatch"]  # A version cannot change, and some servers match the newest.
    payer = {"RequestPayer": "requester"} if system.requester_pays else {}
    return await system._call_s3(method, payer, Bucket=bucket, Key=key, **arguments)


class S3Upload:
    def __init__(self, target: Location) -> None:
        self._target = target
        self._waiting = bytearray()
        self._creation: Future[Any] | None = None
        self._parts: list[Future[Any]] = []
        self._ending: list[Future[Any]] = []

    def write(self, data: bytes | memoryview, /) -> None:
        rest = memoryview(data)
        while rest:
            room = (PART_SIZE << len(self._parts) // _PARTS_OF_ONE_SIZE) - len(self._waiting)
            self._waiting += rest[:room]
            if rest := rest[room:]:
                self._send_part()

    def commit(self) -> None:
        if self._creation is None:
            self._ending.append(self._call("put_object", Body=self._waiting))
        else:
            self._send_part()
            has_checksums = "ChecksumAlgorithm" in self._result(self._creation)
            wanted = ("ETag", "Checksum") if has_checksums else "ETag"
            parts = [
                {"PartNumber": number} | {k: v for k, v in reply.items() if k.startswith(wanted)}
                for number, reply in enumerate(map(self._result, self._parts), 1)
            ]
            listing = {"MultipartUpload": {"Parts": parts}, "UploadId": self._id()}
            self._ending.append(self._call("complete_multipart_upload", **listing))
        self._result(self._ending[0])
        self._target.system.invalidate_cache(self._target.path)

    def discard(self) -> None:
        """Waits for the requests that are under way, so that none lands after a later save."""
        wait([*self._parts, *self._ending])
        if self._creation is not None:
            self._result(self._call("abort_multipart_upload", UploadId=self._id()))

    def _send_part(self) -> None:
        if self._creation is None:
            self._creation = self._call("create_multipart_upload")
        if len(self._parts) >= _MOST_REQUESTS:
            self._result(self._parts[-_MOST_REQUESTS])
        body, self._waiting = self._waiting, bytearray()
        number = len(self._parts) + 1
        self._parts.append(
            self._call("upload_part", UploadId=self._id(), PartNumber=number, Body=body)
        )

    def _id(self) -> object:
        return self._creation and self._result(self._creation)["UploadId"]

    def _call(self, method: str, **arguments: Any) -> Future[Any]:
        return _start(self._target, _request(self._target, method, **arguments))

    def _result(self, request: Future[Any]) -> Any:
        with self._target.errors("write"):
            return request.result()


async def _range(location: Location, tag: str, start: int, end: int) -> bytes | None:
    attempts_left = _ATTEMPTS
    while True:
        try:
            reply = await _request(
                location, "get_object", Range=f"bytes={start}-{end - 1}", IfMatch=tag
            )
        except OSError as error:
            status = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {})
            if status.get("HTTPStatusCode") in (404, 412, 416):
                return None
            raise
        try:
            # Not every server heeds the condition.
            return bytes(await reply["Body"].read()) if reply.get("ETag", tag) == tag else None
        except Exception:  # The client repeats a request, but not a reply that breaks off.
            if not (attempts_left := attempts_left - 1):
                raise
        finally:
            reply["Body"].close()


def ranges(
    location: Location, tag: str, wanted: Iterable[tuple[int, int]]
) -> Iterator[bytes | None]:
    """The bytes of each range in turn, or None if the object no longer has this ETag."""
    started: collections.deque[Future[Any]] = collections.deque()

    def oldest() -> Any:
        with location.errors("read"):
            return started.popleft().result()

    try:
        for start, end in wanted:
            started.append(_start(location, _range(location, tag, start, end)))
            if len(started) == _MOST_REQUESTS:
                yield oldest()
        while started:
            yield oldest()
    finally:
        for request in started:
            request.cancel()
