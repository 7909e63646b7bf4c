"""The kinds of store that URLs are tested on, and what passes to and from them."""

import contextlib
import uuid
from pathlib import Path
from typing import Any, NamedTuple

import fsspec
import numpy as np
from fsspec.implementations.local import LocalFileSystem

import statekit

MIB = 1 << 20


class Disk(LocalFileSystem):
    """As SFTP or HDFS, it shows a file while that is written, and can only rename."""

    protocol = "disk"

    @classmethod
    def _strip_protocol(cls, path):
        return LocalFileSystem._strip_protocol(str(path).removeprefix("disk://"))


fsspec.register_implementation("disk", Disk, clobber=True)


class Store(NamedTuple):
    url: str
    options: dict[str, Any]
    system: Any

    @classmethod
    def of(cls, kind, request, tmp_path):
        if kind == "s3":
            return request.getfixturevalue("bucket")
        if kind == "memory":
            url, system = f"memory://{uuid.uuid4().hex}", fsspec.filesystem(kind)
            system.mkdir(url)
            request.addfinalizer(lambda: system.rm(url, recursive=True))
            return cls(url, {}, system)
        (tmp_path / "store").mkdir()
        return cls(f"{kind}://{tmp_path}/store", {}, fsspec.filesystem(kind))

    def save(self, name, state, **keywords):
        statekit.save(f"{self.url}/{name}", state, storage_options=self.options, **keywords)

    def load(self, name, **keywords):
        url = f"{self.url}/{name}"
        return statekit.load(url, "numpy", storage_options=self.options, **keywords)

    def open(self, name, **keywords):
        url = f"{self.url}/{name}"
        return statekit.open(url, "numpy", storage_options=self.options, **keywords)

    def write(self, name, data):
        """As another program would."""
        if not self.system.async_impl:
            self.system.makedirs(f"{self.url}/{name}".rpartition("/")[0], exist_ok=True)
        self.system.pipe_file(f"{self.url}/{name}", data)

    def read(self, name):
        return self.system.cat_file(f"{self.url}/{name}")

    def upload(self, folder):
        for path in Path(folder).rglob("*"):
            if path.is_file():
                self.write(path.relative_to(folder), path.read_bytes())

    def names(self):
        return sorted(path.rpartition("/")[2] for path in self.system.find(self.url))

    def unfinished_uploads(self):
        if not self.system.async_impl:
            return []
        bucket, prefix, _ = self.system.split_path(self.url)
        found = self.system.call_s3("list_multipart_uploads", Bucket=bucket)
        return [each["Key"] for each in found.get("Uploads", []) if each["Key"].startswith(prefix)]

    @contextlib.contextmanager
    def watching(self, event, handler):
        """Shows ``handler`` an event of the S3 client that statekit uses."""
        system = fsspec.core.url_to_fs(self.url, **self.options)[0]
        events = system.s3.meta.events
        events.register(event, handler)
        try:
            yield
        finally:
            events.unregister(event, handler)

    @contextlib.contextmanager
    def traffic(self):
        """The name of each request to S3, and the bytes of an object that its reply had."""
        calls = []

        def note(model, parsed, **_):
            is_read = model.name == "GetObject"
            calls.append((model.name, parsed.get("ContentLength", 0) if is_read else 0))

        with self.watching("after-call.s3", note):
            yield calls


def weights(seed, count=3, size=MIB):
    """Their sizes leave padding between them."""
    numbers = np.random.default_rng(seed)
    return {f"w{at}": numbers.integers(256, size=size + 3, dtype="u1") for at in range(count)}


def same(found, wanted):
    return statekit.dumps(dict(found)) == statekit.dumps(dict(wanted))
