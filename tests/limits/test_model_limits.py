"""GGUF, ONNX and quantized records under a cap on memory, time and stack."""

import re
import struct

import numpy as np
import pytest
from builders import MIB, field
from hostile import BYTES, DEPTH, HUGE, OVERFLOW, SHORT
from test_limits import LOW_LIMIT, confined  # noqa: F401

import statekit


def text(content):
    return struct.pack("<Q", len(content)) + content


def gguf(keys=(), tensors=(), data=b""):
    head = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys)) + b"".join([*keys, *tensors])
    return head + bytes(-len(head) % 32) + data


def key(kind, value, name=b"k"):
    return text(name) + struct.pack("<I", kind) + value


def array(kind, count):
    return struct.pack("<IQ", kind, count)


def entry(name, dims, kind):
    return text(b"%d" % name) + struct.pack(f"<I{len(dims)}QIQ", len(dims), *dims, kind, 0)


def onnx(graph):
    return field(1, 10) + field(7, graph) + field(8, field(2, 21))


def tensor(kind, dims, data=b""):
    return b"".join(field(1, dim) for dim in dims) + field(2, kind) + data


def sparse(kind, *dims):
    return field(15, field(1, tensor(kind, [0])) + b"".join(field(3, dim) for dim in dims))


def nested_graphs(levels):
    graph = field(5, tensor(1, [0]))
    for _ in range(levels):
        graph = field(1, field(5, field(6, graph)))
    return onnx(graph)


def broadcast_record(type_name, size, name, **fields):
    repeated = statekit.Tensor(np.broadcast_to(np.zeros(1, "u1"), (size,)))
    return statekit.dumps({"w": statekit.Record(type_name, {name: repeated, **fields})})


AT_ONCE = {
    "gguf: keys": (lambda: b"GGUF" + struct.pack("<IQQ", 3, 0, HUGE), SHORT),
    "gguf: tensors": (lambda: b"GGUF" + struct.pack("<IQQ", 3, HUGE, 0), SHORT),
    "gguf: string": (lambda: gguf([key(8, struct.pack("<Q", HUGE))]), SHORT),
    "gguf: array": (lambda: gguf([key(9, array(0, HUGE))]), SHORT),
    "gguf: array that overflows": (lambda: gguf([key(9, array(12, 2**61))]), SHORT),
    "gguf: nested arrays": (lambda: gguf([key(9, array(9, 1) * 100_000)]), DEPTH),
    "gguf: shape": (lambda: gguf([], [entry(0, [HUGE], 12)]), SHORT),
    "gguf: shape that overflows": (lambda: gguf([], [entry(0, [HUGE, HUGE], 0)]), OVERFLOW),
    "gguf: tensors on one block": (
        lambda: gguf([], [entry(n, [MIB], 24) for n in range(5000)], bytes(MIB)),
        "starts after 0",
    ),
    "gguf: parts": (
        lambda: gguf([key(4, struct.pack("<I", 2**32 - 1), b"split.count")]),
        "found part 1 of 4294967295",
    ),
    "onnx: raw shape": (lambda: onnx(field(5, tensor(1, [HUGE], field(9, b"")))), "found 0"),
    "onnx: typed shape": (lambda: onnx(field(5, tensor(7, [HUGE]))), "or more bytes"),
    "onnx: shape that overflows": (lambda: onnx(field(5, tensor(22, [HUGE, HUGE]))), OVERFLOW),
    "onnx: sparse shape": (lambda: onnx(sparse(1, HUGE)), BYTES),
    "onnx: sparse strings": (lambda: onnx(sparse(8, HUGE)), BYTES),
    "onnx: empty rows of strings": (lambda: onnx(field(5, tensor(8, [HUGE, 0]))), BYTES),
    "onnx: nested graphs": (lambda: nested_graphs(2000), DEPTH + "|this thread's stack"),
}

GRADUAL = {
    "gguf: bytes as a list": lambda: gguf([key(9, array(0, MIB) + bytes(MIB))]),
    "gguf: arrays that each claim the rest": lambda: gguf(
        [key(9, array(9, 50_000) * 200 + bytes(MIB))]
    ),
    "gguf: empty tensors": lambda: gguf([], [entry(n, [0], 12) for n in range(50_000)]),
    "onnx: dims": lambda: onnx(field(5, field(1, bytes(MIB)))),
    "onnx: empty tensors": lambda: onnx(field(5, tensor(1, [0])) * 200_000),
    "onnx: empty strings": lambda: onnx(field(5, tensor(8, [MIB], field(6, b"") * MIB))),
    "onnx: sparse tensors": lambda: onnx(sparse(2, MIB) * 10_000),
    "onnx: a long name above many tensors": lambda: onnx(
        field(1, field(3, b"n" * MIB) + field(5, field(10, tensor(1, [0])) * 10_000))
    ),
}


@pytest.mark.parametrize("name", AT_ONCE)
def test_what_a_model_declares_is_refused_before_it_is_allocated(confined, name):  # noqa: F811
    make, message = AT_ONCE[name]
    outcome = confined(make())
    assert re.search(message, outcome["error"])
    assert outcome["memory"] < 32 * MIB


@pytest.mark.parametrize("name", GRADUAL)
def test_a_model_expands_no_further_than_the_limit(confined, name):  # noqa: F811
    outcome = confined(GRADUAL[name](), "summarise", LOW_LIMIT)
    assert re.search(BYTES, outcome["error"])
    assert outcome["memory"] < 3 * LOW_LIMIT


def test_tensors_of_one_name_are_not_numbered_from_the_start_each_time(confined):  # noqa: F811
    assert confined(onnx(field(5, tensor(1, [0])) * 30_000))["result"] == [30_000, 0]


def test_a_file_of_external_data_counts_once_however_it_is_named(confined, tmp_path):  # noqa: F811
    (tmp_path / "data").write_bytes(bytes(4 * MIB))
    graph = b""
    for n in range(500):
        place = field(1, b"location") + field(2, b"./" * n + b"data")
        graph += field(5, tensor(2, [4 * MIB], field(13, place) + field(14, 1)))
    outcome = confined(onnx(graph))
    assert re.search(BYTES, outcome["error"])
    assert outcome["memory"] < 32 * MIB


@pytest.mark.parametrize(
    "make",
    [
        lambda: gguf([], [entry(0, [4 * MIB], 10)], bytes(4 * MIB // 256 * 84)),
        lambda: broadcast_record("gguf.Quantized", 18 * 2**18, "data", type="Q4_0", shape=(2**23,)),
        lambda: broadcast_record("torch.quantized_tensor", MIB, "values", shape=(HUGE,)),
    ],
)
def test_dequantizing_counts_against_the_limit(tmp_path, make):
    (tmp_path / "file").write_bytes(make())
    limits = statekit.Limits(max_bytes=LOW_LIMIT)
    assert statekit.load(tmp_path / "file", limits=limits)
    with pytest.raises(statekit.DecodeError, match=BYTES):
        statekit.load(tmp_path / "file", dtype="float32", limits=limits)
