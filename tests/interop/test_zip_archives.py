"""Zip archives from many tools, files that hold more than one, and those written for others."""

import io
import os
import shutil
import struct
import subprocess
import zipfile
import zlib
from unittest import mock

import numpy as np
import pytest
import torch

import statekit
from statekit._cli import main

ARRAYS = {"w": np.arange(3000.0).reshape(30, 100), "none": np.zeros(0, "u1"), "b": np.ones(3, "i2")}
SUFFIXES = pytest.mark.parametrize("suffix", ["pt", "npz"])


def save_to(file, suffix):
    if suffix == "pt":
        torch.save({name: torch.from_numpy(array) for name, array in ARRAYS.items()}, file)
    else:
        np.savez(file, **ARRAYS)


def archive_of(suffix):
    file = io.BytesIO()
    save_to(file, suffix)
    return file.getvalue()


def members_of(suffix):
    with zipfile.ZipFile(io.BytesIO(archive_of(suffix))) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def assert_loads(path, expected=ARRAYS):
    np.testing.assert_equal(statekit.load(path, "numpy"), expected)


class Pipe(io.RawIOBase):
    def __init__(self):
        self.content = bytearray()

    def writable(self):
        return True

    def write(self, data):
        self.content += data
        return len(data)


@SUFFIXES
@pytest.mark.parametrize(
    "command",
    [
        "zip -qr ../out.zip *",
        "zip -qr -0 -fz ../out.zip *",
        "zip -qr - * | cat > ../out.zip",
        "7z a -tzip ../out.zip *",
        "bsdtar --format zip -cf ../out.zip *",
        "bsdtar --format zip --options zip:zip64 -cf - * | cat > ../out.zip",
    ],
)
def test_any_tool_may_have_zipped_it(tmp_path, suffix, command):
    if not shutil.which(tool := command.split()[0]):
        pytest.skip(f"needs {tool}")
    with zipfile.ZipFile(io.BytesIO(archive_of(suffix))) as archive:
        archive.extractall(tmp_path / "in")
    subprocess.run(command, shell=True, cwd=tmp_path / "in", check=True, capture_output=True)
    assert_loads(tmp_path / "out.zip")


@SUFFIXES
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("limit", [0, 200, zipfile.ZIP64_LIMIT])
@pytest.mark.parametrize("streamed", [False, True])
def test_zip64_fields_descriptors_and_comments(tmp_path, suffix, method, limit, streamed):
    file = Pipe() if streamed else io.BytesIO()
    with mock.patch("zipfile.ZIP64_LIMIT", limit), zipfile.ZipFile(file, "w") as archive:
        archive.comment = b"PK\5\6" + bytes(60_000)
        for name, content in members_of(suffix).items():
            info = zipfile.ZipInfo(name)
            info.compress_type, info.comment, info.extra = method, b"hello", b"UT\5\0\1\0\0\0\0"
            with archive.open(info, "w", force_zip64=True) as member:
                member.write(content)
    (tmp_path / "a").write_bytes(file.content if streamed else file.getvalue())
    assert_loads(tmp_path / "a")


def zipped(path, members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@SUFFIXES
def test_what_macos_adds_is_passed_over(tmp_path, suffix):
    added = {"__MACOSX/": b""} | dict.fromkeys(
        ["__MACOSX/._w.npy", "._w.npy", "__MACOSX/archive/._data.pkl"], b"\0\5\26\7" + bytes(40)
    )
    assert_loads(zipped(tmp_path / "a", added | members_of(suffix)))


def test_arrays_need_no_suffix(tmp_path):
    members = {name.removesuffix(".npy"): content for name, content in members_of("npz").items()}
    assert_loads(zipped(tmp_path / "a.npz", members))
    with pytest.raises(statekit.DecodeError, match="found a zip archive of 'notes'"):
        statekit.load(zipped(tmp_path / "a.npz", {"notes": b"hello"}))


@pytest.mark.parametrize(("method", "name"), [(12, "bzip2"), (14, "LZMA")])
def test_other_compression_is_named(tmp_path, method, name):
    with pytest.raises(statekit.DecodeError, match=name):
        statekit.load(zipped(tmp_path / "a.npz", members_of("npz"), method))


@SUFFIXES
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda whole: whole * 3, "which start another archive.*distcp"),
        (lambda whole: (whole * 3)[: len(whole) * 3 // 2], "which start another archive"),
        (lambda whole: whole + b"\n", "found 1 more bytes.*appended"),
        (lambda whole: whole + bytes(100), "found 100 more bytes"),
        (lambda whole: whole + b"junk" * 50_000, "found 200000 more bytes"),
        (lambda whole: b"junk" + whole, "found 4 other bytes before it"),
        (lambda whole: whole[:500] + whole, "found 500 other bytes before it"),
        (lambda whole: whole[:-1], "cut short"),
    ],
)
def test_a_file_is_one_whole_archive(tmp_path, suffix, change, cause):
    path = tmp_path / f"a.{suffix}"
    path.write_bytes(change(archive_of(suffix)))
    with pytest.raises(statekit.DecodeError, match=cause):
        statekit.load(path)
    assert main(["verify", str(path)]) == 1


@SUFFIXES
def test_two_saves_to_one_open_file_are_refused(tmp_path, suffix):
    with (tmp_path / "a").open("wb") as file:
        save_to(file, suffix)
        save_to(file, suffix)
    with pytest.raises(statekit.DecodeError, match="which start another archive"):
        statekit.load(tmp_path / "a")


def test_numpy_tells_a_key_from_the_same_with_its_suffix(tmp_path):
    arrays = {"x": np.ones(1), "x.npy": np.zeros(2), "y.npy": np.ones(3)}
    statekit.save(tmp_path / "a.npz", arrays)
    assert_loads(tmp_path / "a.npz", arrays)
    with np.load(tmp_path / "a.npz") as found:
        np.testing.assert_equal(dict(found), arrays)
    with pytest.raises(statekit.EncodeError, match="keys that NumPy can tell apart"):
        statekit.save(tmp_path / "a.npz", arrays | {"x.npy.npy": np.ones(4)})


@pytest.mark.parametrize("format", ["torch", "npz"])
def test_a_checksum_is_of_the_bytes_written(tmp_path, format):
    state = {"w": np.zeros(12 << 20, "u1")}

    def change(done, total):
        state["w"] += 1

    statekit.save(tmp_path / "a", state, format=format, progress=change)
    assert len(np.unique(statekit.load(tmp_path / "a", "numpy")["w"])) > 1
    whole = (tmp_path / "a").read_bytes()
    with zipfile.ZipFile(tmp_path / "a") as archive:
        for info in archive.infolist():
            in_header = struct.unpack_from("<3I", whole, info.header_offset + 14)
            assert in_header == (zlib.crc32(archive.read(info)), info.file_size, info.file_size)
    with pytest.raises(statekit.EncodeError, match="changed while it was written"):
        statekit.save(Pipe(), state, format=format, progress=change)


@SUFFIXES
@pytest.mark.skipif(
    os.environ.get("STATEKIT_TEST_HUGE") != "1", reason="needs STATEKIT_TEST_HUGE=1"
)
def test_archives_may_be_over_4_gib(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    large = np.zeros(2**32 + 5, "u1")
    large[-1] = 7
    try:
        statekit.save(path, {"large": large, "after": np.arange(3)}, durable=False)
        theirs = torch.load(path, mmap=True, weights_only=True) if suffix == "pt" else np.load(path)
        for found in theirs, statekit.load(path, "numpy", mmap=True):
            end = found["large"][2**32 :]
            assert (end.tolist(), found["after"].tolist()) == ([0, 0, 0, 0, 7], [0, 1, 2])
    finally:
        path.unlink(missing_ok=True)
