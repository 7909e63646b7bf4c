"""Bombs in compressed files, zips of checkpoints, joblib's arrays and torch's other layouts."""

import gzip
import io
import json
import re
import struct
import tarfile

import builders as b
import hostile
import pytest
import test_limits
from builders import MIB
from test_limits import LOW_LIMIT

HUGE = hostile.HUGE

confined = test_limits.confined


def gzipped(head, fill=b"\0", mebibytes=0, tail=b"", checked=False):
    _, stream, size, crc = b.deflated(head, fill, mebibytes, tail, checked)
    return b"\x1f\x8b\x08" + bytes(7) + stream + struct.pack("<2I", crc, size % 2**32)


def instance(name, **attributes):
    state = b"".join(b.text(key.encode()) + value for key, value in attributes.items())
    return b.call(name) + b"(" + state + b"db"


def joblib_array(shape, code=b"f8", flags=0):
    dtype = b.call("numpy.dtype", b.text(code)) + b"(K\3V<\nNNNI-1\nI-1\nI%d\ntb" % flags
    wrapper = "joblib.numpy_pickle.NumpyArrayWrapper"
    return instance(wrapper, shape=b.ints(*shape), order=b.text(b"C"), dtype=dtype)


def tar_layout(length=1, shape=1, stride=1, count=1):
    storage = b.pickled(b"(K\1Nctorch\nFloatStorage\nt") + struct.pack("<q", length) + bytes(4)
    tensor = b.pickled(b"(K\2K\1Nt") + struct.pack("<4q", 1, shape, stride, 0)
    members = {
        "sys_info": b"",
        "pickle": b.pickled(b"K\2Q"),
        "storages": b.pickled(b"I%d\n" % count) + storage + b.pickled(b"]"),
        "tensors": b.pickled(b"K\1") + tensor,
    }
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def exported(size, stride):
    meta = {"dtype": 7, "layout": 7, "sizes": [size], "strides": [stride]}
    meta["storage_offset"] = {"as_int": 0}
    config = {"config": {"w": {"path_name": "0", "use_pickle": False, "tensor_meta": meta}}}
    members = {
        b"a/archive_format": b"pt2",
        b"a/models/m.json": b"",
        b"a/data/weights/m_weights_config.json": json.dumps(config).encode(),
        b"a/data/weights/0": bytes(4),
    }
    return b.zip_file({name: b.stored(content) for name, content in members.items()})


def script(code, content=b"c__torch__\nM\n)\x81"):
    members = {b"a/data.pkl": b.stored(b.pickled(content)), b"a/code/__torch__.py": code}
    return b.zip_file(members | {b"a/constants.pkl": b.stored(b.pickled(b")"))})


def wrapped(wrap, levels):
    content = b.pickled(b"N")
    for _ in range(levels):
        content = wrap(content)
    return content


def zipped(content):
    return b.zip_file({b"a": b.deflated(content)})


NONES = b.pickled(b.many(b"N", b"N", 20_000))

AT_ONCE = {
    "gzip: zeros": (lambda: gzipped(b"", mebibytes=8192), "found all zeros"),
    "gzip: one letter": (lambda: gzipped(b"", b"a", 8192), "found text, 'aaa"),
    "gzip: nested": (lambda: wrapped(gzip.compress, 100), "found gzip or zlib data"),
    "zip: nested": (lambda: wrapped(zipped, 100), "an archive in an archive"),
    "zip: nested in gzip": (
        lambda: wrapped(lambda inner: zipped(gzip.compress(inner)), 50),
        "an archive in an archive",
    ),
    "zip: zeros": (
        lambda: b.zip_file({b"a.pt": b.deflated(b"", mebibytes=600, checked=False)}),
        hostile.BYTES,
    ),
    "joblib: size": (lambda: b.pickled(joblib_array([HUGE])), hostile.SHORT),
    "joblib: overflow": (lambda: b.pickled(joblib_array([HUGE, HUGE])), hostile.SHORT),
    "joblib: nested objects": (
        lambda: b.pickled(joblib_array([1], b"O8", 63) * 1000, b"N", b"." * 1000),
        hostile.DEPTH,
    ),
    "tar: storage": (lambda: tar_layout(length=HUGE), hostile.SHORT),
    "tar: count": (lambda: tar_layout(count=HUGE), "expected a storage"),
    "tar: shape": (lambda: tar_layout(shape=HUGE), hostile.OUTSIDE),
    "tar: repeats": (lambda: tar_layout(shape=HUGE, stride=0), hostile.BYTES),
    "pt2: shape": (lambda: exported(HUGE, 1), hostile.OUTSIDE),
    "pt2: repeats": (lambda: exported(HUGE, 0), hostile.BYTES),
    "script: code": (lambda: script(b.deflated(b"", b"\n", 600, checked=False)), hostile.BYTES),
}

GRADUAL = {
    "gzip: an array": lambda: gzipped(b.npy("'|u1'", (100 * MIB,)), mebibytes=100),
    "gzip: instructions": lambda: gzipped(b"\x80\x04(", b"N", 4, b"l.", checked=True),
    "gzip: members": lambda: gzip.compress(b"\x80\x04(") + gzip.compress(b"N" * MIB) * 100,
    "zip: members": lambda: b.zip_file({b"%d" % at: b.deflated(NONES) for at in range(100)}),
    "script: classes": lambda: script(
        b.deflated(b"".join(b"class C%d:\n" % at for at in range(100_000)))
    ),
}


@pytest.mark.parametrize("name", AT_ONCE)
def test_what_a_container_declares_is_refused_before_it_is_allocated(confined, name):
    make, message = AT_ONCE[name]
    outcome = confined(make())
    assert re.search(message, outcome["error"])
    assert outcome["memory"] < 32 * MIB


@pytest.mark.parametrize("name", GRADUAL)
def test_a_container_stops_expanding_near_the_limit(confined, name):
    outcome = confined(GRADUAL[name](), "summarise", LOW_LIMIT)
    assert re.search(hostile.BYTES, outcome["error"])
    assert outcome["memory"] < 3 * LOW_LIMIT


def test_gzip_past_the_default_limit_is_refused_without_its_memory(confined):
    outcome = confined(gzipped(b.npy("'|u1'", (2 * 2**30,)), mebibytes=2 * 2**10))
    assert re.search(hostile.BYTES, outcome["error"])
    assert outcome["memory"] < 32 * MIB


def test_gzip_that_inflates_far_and_is_cut_short_is_refused_without_its_memory(confined):
    outcome = confined(gzipped(b.npy("'|u1'", (2**29,)), mebibytes=2**9)[:-100])
    assert "was the file cut short" in outcome["error"]
    assert outcome["memory"] < 32 * MIB


def test_gzip_past_the_memory_of_the_process_is_an_error(confined):
    content = gzipped(b.npy("'|u1'", (2**30,)), mebibytes=2**10, checked=True)
    assert "this process's memory" in confined(content)["error"]


def test_gzipped_zeros_load_with_the_defaults(confined):
    head = b"\x80\x04}Vw\n" + joblib_array([400 * MIB], b"u1")
    assert (
        confined(gzipped(head, mebibytes=400, tail=b"s.", checked=True))["result"][1] == 400 * MIB
    )


def folder_of(path, shape, boxes):
    """Each box claims an archive of its own, in a file of a few bytes."""
    chunks, places = b"", b""
    length = HUGE + 1000  # An archive is larger than its elements.
    for at, (offsets, sizes) in enumerate(boxes):
        chunks += b"(Voffsets\n" + b.ints(*offsets) + b"Vsizes\n" + b.ints(*sizes) + b"d"
        places += instance("d.Index", fqn=b"Vw\n", offset=b.ints(*offsets))
        places += b"(Vrelative_path\nVdata\nVoffset\nI%d\nVlength\nI%d\nd" % (at * length, length)
    properties = instance("d.Properties", dtype=b"ctorch\nuint8\n")
    item = instance("d.Tensor", properties=properties, size=b.ints(*shape), chunks=b"(%sl" % chunks)
    fields = {"state_dict_metadata": b"(Vw\n%sd" % item, "storage_data": b"(%sd" % places}
    (path / ".metadata").write_bytes(b.pickled(instance("d.Metadata", **fields)))
    (path / "data").write_bytes(bytes(8))
    return path


@pytest.mark.parametrize(
    ("shape", "boxes", "message"),
    [
        ([2 * HUGE], [([0], [HUGE]), ([HUGE], [HUGE])], "was the file cut short"),
        ([2 * HUGE], [([0], [2 * HUGE])], "but its archive has"),
        ([HUGE], [], "are missing"),
        ([HUGE, HUGE], [], hostile.OVERFLOW),
    ],
)
def test_a_folder_gets_no_memory_for_what_its_files_lack(confined, tmp_path, shape, boxes, message):
    outcome = confined(folder_of(tmp_path, shape, boxes))
    assert re.search(message, outcome["error"])
    assert outcome["memory"] < 32 * MIB


def test_boxes_are_not_compared_in_pairs_without_end(confined, tmp_path):
    """Each starts in a place of its own on both axes, and all reach the end of the second."""
    boxes = [([at, at], [1, 3000 - at]) for at in range(3000)]
    outcome = confined(folder_of(tmp_path, [3000, 3000], boxes), "summarise", 3 * LOW_LIMIT)
    assert re.search(hostile.BYTES, outcome["error"])
