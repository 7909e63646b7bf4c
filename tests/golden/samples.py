"""The objects in the golden files that Python wrote. The files are frozen, and so are these.

To cover something new, add a function and files of its own. Run as a script, this writes the files
that are missing, and never replaces one.
"""

import errno
import math
import pickle
from pathlib import Path

import numpy as np

import statekit
from statekit import EnumMember, ParamValue, Property, Record, Scope, Tensor, Variable

FOLDER = Path(__file__).with_name("v1")
PROTOCOLS = range(6)
# By name, since later versions may have more.
DTYPES = """Bool Int8 Int16 Int32 Int64 UInt8 UInt16 UInt32 UInt64 Float16 BFloat16 Float32 Float64
Complex64 Complex128 Float8E4M3FN Float8E5M2 Float8E4M3FNUZ Float8E5M2FNUZ Float8E8M0FNU"""


def tensors():
    dtypes = [statekit.DType[name] for name in DTYPES.split()]
    grid = np.arange(96, dtype=np.float32).reshape(8, 12)
    return {
        "dtypes": [
            Tensor([1, 0, 1] if dtype is statekit.Bool else [1, 2, 4], dtype) for dtype in dtypes
        ],
        "large": Tensor(grid),
        "transposed": Tensor(np.arange(6, dtype=np.int16).reshape(2, 3).T),
        "reversed": Tensor(np.arange(3, dtype=np.int8)[::-1]),
        "broadcast": Tensor(np.broadcast_to(np.array([1, 2], np.uint8), (3, 2))),
        "scalar": Tensor(np.array(0.5)),
        "empty": Tensor(np.zeros((0, 3), np.float16)),
        "undefined": Tensor(),
        "enums": [*dtypes, statekit.CPU, statekit.GPU],
        "shapes": [statekit.Shape(), statekit.Shape([2, 3]), statekit.Shape([2**40, *[1] * 7])],
        "properties": [
            statekit.TensorProperties(),
            statekit.TensorProperties((2, 3), statekit.GPU, statekit.BFloat16, 3),
        ],
    }


def every_kind():
    return {
        "constants": [None, False, True, ...],
        "numbers": [0, -129, 2**64 - 1, -(2**130), 1.5, 0.1, -math.inf, 1 - 2j],
        "text": ["", "héllo", b"\x00\xff"],
        "containers": [[], (1, 2), [0.5, 0.1], {"a", 2}, {(1, "a"): None}, slice(1, None, -1)],
        "members": [EnumMember("golden.Mode", "Eval"), EnumMember("golden.Rights", "Read|Write")],
        "record": Record("golden.Outer", {"inner": Record("golden.Inner"), "a b": 1}, 3),
        "tensor": Tensor(np.array([7, 8], np.uint8)),
    }


def runtime():
    weight = Tensor(np.array([1, 2], np.float32))
    source = ParamValue("w", True, True, weight, be_cloned_index=[2**40, 2**40 + 1])
    clone = ParamValue("moment.w", False, True, weight.clone(), cloned_index=2**40)

    bag = Property({"lr": 0.5, "betas": [0.25, 2.0], "step": 2**40, "ids": [-1], "tag": "é"})
    bag.update(tags=["a", ""], mean=weight, tied=[weight, weight])
    for add in (bag.set_floats, bag.set_int64s, bag.set_strings, bag.set_tensors):
        add([])
    bag.set_int64(7)

    root = Scope()
    root.create_var("embedding").set(source)
    root.create_var("step").set(1)
    middle = root.new_scope()
    middle.create_var("settings").set(bag)
    left, right = middle.new_scope(), middle.new_scope()
    left.create_var("head").set(source)
    left.create_local_var("step").set(2)
    right.create_var("moment").set(clone)
    return {
        "source": source,
        "clone": clone,
        "bare": [ParamValue(), Property(), Variable(), Variable(None), Scope()],
        "property": bag,
        "variable": Variable(every_kind()),
        "step": root.get_var("step"),
        "scopes": [left, right],
    }


def stored():
    """What is in `objects.sk`, and in each pickle."""
    return {"tensors": tensors(), "kinds": every_kind(), "runtime": runtime()}


def pickled_only():
    marked = ParamValue("marked")
    marked.note = ["kept"]
    try:
        statekit.loads(statekit.dumps([1]), type=dict)
    except statekit.Error as error:
        misfit = error
    try:
        statekit.load("/nonexistent/run.sk")
    except OSError as error:
        missing = error
    assert missing.errno == errno.ENOENT
    return {
        "marked": marked,
        "value": statekit.DataConverter().convert_data(every_kind()),
        "plain": [
            statekit.Limits(3, 4),
            statekit.Document(1, {"a": "b"}, "statekit"),
            statekit.ResolveType.METHOD,
            statekit.ClassInstanceType.CELL,
        ],
        "errors": [statekit.NotFoundError("lost"), misfit, missing],
    }


def files():
    yield "objects.sk", statekit.dumps(stored())
    everything = stored(), pickled_only()
    for protocol in PROTOCOLS:
        yield f"protocol{protocol}.pkl", pickle.dumps(everything, protocol)
    buffers = []
    yield "out_of_band.pkl", pickle.dumps(everything, 5, buffer_callback=buffers.append)
    yield "out_of_band_buffers.pkl", pickle.dumps([bytes(buffer) for buffer in buffers], 4)


if __name__ == "__main__":
    for name, data in files():
        if not (FOLDER / name).exists():
            (FOLDER / name).write_bytes(data)
