"""A reader written from docs/format.md finds in the golden files what statekit put there."""

import math
import struct
from pathlib import Path

import pytest
from reference_reader import ITEM_SIZES, Dict, Member, Record, Set, checksum, read

GOLDEN = Path(__file__).parents[1] / "golden" / "v1"


def golden(name):
    return read((GOLDEN / f"{name}.sk").read_bytes())


def same(found, expected):
    """Unlike ==, tells 1 from 1.0 and True, and a Set from a tuple."""
    return repr(found) == repr(expected)


def floats(tensor):
    assert tensor.dtype == 11
    return tensor.shape, [number for (number,) in struct.iter_unpack("<f", tensor.data)]


def test_checksum():
    assert checksum(b"123456789") == (0xE3069283).to_bytes(4, "little")


def test_scalars():
    expected = {
        "constants": [None, False, True, ...],
        "ints": [0, 63, 64, 256, 65536, 2**32, 2**64 - 1, -1, -129, -32769, -(2**63)],
        "wide": [2**120, -(2**64)],
        "floats": [1.5, 0.1, -math.inf, 1 - 2j],
        "text": ["", "héllo", "x" * 64, b"\x00\xff"],
    }
    assert same(dict(golden("scalars").items), expected)


def test_containers():
    packed = [each for n in (1, 2**8, 2**16, 2**32) for each in ([0, n], (0, -n))]
    expected = {
        "empty": [[], (), Set([]), Dict([])],
        "packed": [*packed, [0.5, 1.0], (0.5, 0.1)],
        "set": Set([None, -1, 2, 0.5, "a", "b", (1, 2)]),
        "keys": Dict([(2, "int"), ((1, "a"), "tuple"), (None, "none")]),
        "slice": slice(1, None, -1),
        "symbols": [
            Record("Row", n, {f"f{n}": n}) if n % 2 else Member("Code", f"C{n}") for n in range(34)
        ],
    }
    assert same(dict(golden("containers").items), expected)


def test_sharing():
    outer, outer_again, inner, boxed, alone = golden("sharing")
    assert same([outer, alone], [Dict([("inner", [1, 2])]), [3]])
    assert outer is outer_again
    assert outer.items[0][1] is inner is boxed


def test_tensors():
    found = dict(golden("tensors").items)
    assert [tensor[:3] for tensor in found["dtypes"]] == [
        (dtype, (2,), b"\1".ljust(2 * size, b"\0")) for dtype, size in enumerate(ITEM_SIZES)
    ]
    first, second = found["tied"]
    assert floats(first) == ((8, 8), list(range(64)))
    assert first == second
    assert first.start % 64 == 0
    tail, strided = found["overlapping"]
    assert (floats(tail), floats(strided)) == (((4,), [2, 3, 4, 5]), ((2, 2), [1, 3, 0, 2]))
    assert tail.start - strided.start == 4
    assert [floats(tensor) for tensor in found["apart"]] == [((1,), [90]), ((2,), [10, 11])]
    assert floats(found["transposed"]) == ((3, 2), [0, 3, 1, 4, 2, 5])
    assert floats(found["broadcast"]) == ((3, 2), [0, 1] * 3)
    assert floats(found["scalar"]) == ((), [0])
    assert floats(found["empty"]) == ((0, 3), [])
    assert found["undefined"].dtype is None


def test_a_struct():
    name, version, fields = golden("model")
    assert (name, version) == ("Model", 0)
    first, second, again, null, _ = fields.pop("layers")
    assert first is again
    assert null is None
    assert same(first.fields["mode"], Member("Mode", "Eval"))
    assert floats(second.fields["weight"]) == ((3, 2), [0, 3, 1, 4, 2, 5])
    expected = {
        "metrics": Dict([("accuracy", 0.5), ("loss", 0.1)]),
        "tags": Set(["a", "b", "c"]),
        "maybe": Record("statekit.Present", 0, {"value": None}),
        "choice": Record("statekit.Alternative", 0, {"type": "int64", "value": 7}),
        "ids": [-300, 2],
        "elapsed": Record("Duration", 0, {"count": 1500, "period": (1, 1000)}),
        "random": Record("RandomEngine", 0, {"state": [1], "next": 48271}),
        "boxes": [1, 300],
        "extras": [Dict([((1, "a"), Set([1, "b"]))])] * 2,
    }
    assert same(fields, expected)


def test_every_byte_is_covered():
    data = (GOLDEN / "model.sk").read_bytes()
    for at in range(len(data)):
        with pytest.raises(ValueError, match="expected"):
            read(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
