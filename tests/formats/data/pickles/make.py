"""Remakes the files beside this script with the real torch, NumPy and pickle."""

import argparse
import collections
import io
import pickle
import tarfile
import warnings
import zipfile
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np
import torch

HERE = Path(__file__).parent


class Config:
    """Its children point back at it, as omegaconf's do."""

    def __init__(self, parent=None):
        self.parent = parent
        self.children = [] if parent else [Config(self)]


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.tensor([2.0]))

    def forward(self, x):
        return x


class Tagged(torch.Tensor):
    pass


class Reduced:
    """Pickles as the given call, as Paddle's tensors do."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def dump(name, value, protocol):
    (HERE / name).write_bytes(pickle.dumps(value, protocol))


def repack(source, target, edit=lambda name, content: content, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(HERE / target, "w") as new:
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), edit(name, old.read(name)), method)


def saved(value):
    buffer = io.BytesIO()
    torch.save(value, buffer)
    return buffer


def make_pickles():
    shared = [1]
    plain = {
        "scalars": [None, True, 1, -70000, 2**64, -(2**100), 0.1, -1e300, 1 + 2j],
        "text": ["", "R\xe9sum\xe9 \u4e00\U0001f600\n\\u", b"", b"\x00\xff", bytearray(b"\x80")],
        "containers": [(), (1, 2), {1}, frozenset({2}), collections.deque([3]), slice(1, None, 2)],
        "ordered": collections.OrderedDict(b=1, a=2),
        "counts": collections.defaultdict(int, {(1, "x"): 2}),
        "shared": [shared, shared],
        "fortran": np.asfortranarray(np.arange(6, dtype=">i4").reshape(2, 3)),
        "numbers": [np.float32(0.5), np.int64(-3), np.bool_(True), np.str_("hi")],
    }
    for protocol in range(6):
        dump(f"protocol{protocol}.pkl", plain, protocol)
    dump("arrays.pkl", unusual_arrays() | {"half": np.array([1.5], ml_dtypes.bfloat16)}, 4)
    dump("tensor.pkl", {"w": torch.arange(6.0)[2:]}, 4)

    pieces = {"big@@.0": np.arange(4, dtype="f4"), "big@@.1": np.array([4, 5], "f4")}
    split = {"big": {"OriginShape": (2, 3), "slices": list(pieces)}}
    half = np.array([0x3FC0], "u2")
    marks = {"StructuredToParameterName@@": {"half": "w_0"}, "UnpackBigParamInfor@@": split}
    dump("state.pdparams", {"half": half, **pieces, **marks}, 2)
    named = Reduced(tuple, ("w_0", half))
    dump("nested.pdparams", {"w": named, "dense": Reduced(eval, "data", {"data": half.copy()})}, 4)


def unusual_arrays():
    fields = np.dtype([("id", "u1"), ("at", ">f4", (2,)), ("name", "U2")], align=True)
    return {
        "fields": np.array([(1, (2, 3), "a"), (4, (5, 6), "bc")], fields),
        "strings": np.asfortranarray(np.array([["a", "\u4e00b"], ["", "d"]], ">U2")),
        "bytes": np.array(b"csr"),
        "objects": np.array([[1, "x"], [None, 2.5]], object).T,
        "times": np.array(["1970-01-03"], "M8[D]"),
        "long": np.zeros(2, np.longdouble),
    }


def make_numpy_files():
    grid = np.asfortranarray(np.arange(6, dtype=">i2").reshape(2, 3))
    for major in 1, 2, 3:
        with open(HERE / f"version{major}.npy", "wb") as file:
            np.lib.format.write_array(file, grid, (major, 0))
    np.savez(HERE / "arrays.npz", **unusual_arrays())
    np.savez_compressed(HERE / "zeros.npz", zeros=np.zeros(2**21, "u1"))


def make_torch_files():
    layer = torch.nn.Linear(2, 1)
    layer.load_state_dict({"weight": torch.tensor([[1.0, 2.0]]), "bias": torch.tensor([3.0])})
    torch.save(layer.state_dict(), HERE / "linear.pt")
    storage = torch.arange(6.0)
    dtypes = "bool uint8 int8 int16 int32 int64 uint16 uint32 uint64 float16 bfloat16 float32 "
    dtypes += "float64 complex64 complex128 float8_e4m3fn float8_e5m2 float8_e4m3fnuz "
    dtypes += "float8_e5m2fnuz float8_e8m0fnu"
    tree = {
        "epoch": 3,
        "lr": np.float64(0.1),
        "args": argparse.Namespace(width=8),
        "config": Config(),
        "model": {"strided": storage.as_strided((3, 2), (1, 3)), "tail": storage[4:]},
        "dtypes": {name: torch.ones(2).to(getattr(torch, name)) for name in dtypes.split()},
        "kinds": [torch.Size([2, 3]), torch.bfloat16, torch.device("cuda:1")],
        "module": Net(),
    }
    torch.save(tree, HERE / "tree.pt")
    # The legacy layout stores each module's source, and the path to it.
    with mock.patch(
        "torch.serialization.get_source_lines_and_file", return_value=([], 0, "net.py")
    ):
        torch.save(tree, HERE / "tree_legacy.pt", _use_new_zipfile_serialization=False)
    repack(HERE / "linear.pt", "deflated.pt", method=zipfile.ZIP_DEFLATED)
    with mock.patch("zipfile.ZIP64_LIMIT", 0):
        repack(HERE / "linear.pt", "zip64.pt", method=zipfile.ZIP_DEFLATED)

    def to_big_endian(name, content):
        if name.endswith("/byteorder"):
            return b"big"
        return np.frombuffer(content, "u4").byteswap().tobytes() if "/data/" in name else content

    words = [torch.tensor([1 + 2j]), torch.tensor([7], dtype=torch.uint32)]
    repack(saved(words), "big_endian.pt", to_big_endian)

    noted = torch.nn.Parameter(torch.ones(1))
    noted.note = "frozen"
    scaled = torch.ones(1).as_subclass(Tagged)
    scaled.scale = torch.zeros(1)
    number = torch.tensor([1 + 2j])
    special = {
        "noted": noted,
        "tagged": torch.ones(1).as_subclass(Tagged),
        "scaled": scaled,
        "conj": number.conj(),
        "neg": number.clone().conj().imag,
        "meta": torch.empty(2, 3, device="meta"),
        "coo": torch.eye(2).to_sparse(),
        "csr": torch.eye(2).to_sparse_csr(),
        "quantized": torch.quantize_per_tensor(torch.tensor([1.0, 2.0]), 0.5, 1, torch.qint8),
        "nested": torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]),
        "by_tensor": {torch.zeros(1): 1, torch.zeros(1): 2},
    }
    torch.save(special, HERE / "special.pt")
    torch.jit.save(torch.jit.script(Net()), script := io.BytesIO())
    repack(script, "script.pt", lambda name, content: b"" if "debug" in name else content)
    torch.serialization.set_crc32_options(False)
    torch.save(layer.state_dict(), HERE / "no_crc.pt")

    with tarfile.open(path := HERE / "tar.pt", "w", format=tarfile.PAX_FORMAT) as archive:
        archive.addfile(tarfile.TarInfo("sys_info"))
    path.write_bytes(path.read_bytes()[:1024])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    make_pickles()
    make_numpy_files()
    make_torch_files()
