"""Loads a file of each format. Its argument is the folder of the tests' sample files."""

import struct
import sys
from pathlib import Path

import numpy as np

import statekit

weight = np.arange(3, dtype=np.float32)
found = set()


def load(path):
    document = statekit.load_document(path)
    found.add(document.format)
    return document.content


def field(number, content):
    """A short field of a protobuf message."""
    return bytes([number << 3 | 2, len(content)]) + content


for suffix in ("sk", "safetensors", "index.json", "pt", "pkl", "npz"):
    statekit.save(f"a.{suffix}", {"w": weight})
header = struct.pack("<4sIQQQ1sIQIQ", b"GGUF", 3, 1, 0, 1, b"w", 1, 3, 0, 0)
Path("a.gguf").write_bytes(header.ljust(64, b"\0") + weight.tobytes())
initializer = b"\x08\x03\x10\x01" + field(8, b"w") + field(9, weight.tobytes())
operators = field(8, b"\x10\x11")
Path("a.onnx").write_bytes(b"\x08\x08" + field(7, field(5, initializer)) + operators)
for suffix in ("sk", "safetensors", "index.json", "pt", "pkl", "npz", "gguf", "onnx"):
    assert load(f"a.{suffix}")["w"].numpy().tolist() == [0, 1, 2], suffix

statekit.save("a.npy", weight)
assert load("a.npy").numpy().tolist() == [0, 1, 2]
statekit.save("a.json", {"step": 7})
assert load("a.json") == {"step": 7}
statekit.save("a.meta", {"step": 7})
assert load("a.meta")["step"] == 7

for name in (
    "../../golden/distributed",
    "mindspore/all_kinds.ckpt",
    "models/distributed",
    "models/gzip.gz",
    "models/net.jit",
    "models/net.pt2",
    "models/zlib.z",
    "paddle/linear.pdparams",
    "pickles/deflated.pt",
):
    assert load(Path(sys.argv[1], name)) is not None, name
print(*found)
