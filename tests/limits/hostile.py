"""Small files that ask for much, by format and trick: how to make each, and what its error says."""

import struct

import builders as b
from builders import MIB

HUGE = 2**45
BYTES = r"the limit of \d+.*raise limits\.max_bytes"
DEPTH = r"the limit of 256 levels.*raise limits\.max_depth"
# No limit could let these pass, so the error says what is wrong instead.
SHORT = r"needs \d+ (more )?bytes|runs past the end|declares more than it holds"
OVERFLOW = r"fewer than 2\^63 bytes"
OUTSIDE = "does not fit in its storage"
CLAIM = r"claims \d+ bytes, which its \d+ cannot hold"


def doubling_state(levels):
    """Each tuple holds the one below it twice."""
    marks = b"\xdc\xc9\2" * levels + b"\xdc\xc9\0"
    return marks + b"".join(b"\xdd" + b.varint(level) for level in range(levels, 0, -1))


def doubling_calls(leaf, levels=60):
    """No object is used twice, but each tuple of arguments is."""
    keep = b"\x85q\x010"
    start = b"cbuiltins\nlist\nq\x000" + leaf + b"\x85" + keep
    return b.pickled(start, (b"h\0h\1Rh\0h\1R\x86" + keep) * levels, b"h\1")


def nested(opening, closing, levels, inner=b"N"):
    return opening * levels + inner + closing * levels


def wrappers(levels):
    return nested(b"ctorch.jit._pickle\nbuild_intlist\n", b"\x85R", levels)


def nested_fields(levels):
    return "[('a', " * levels + "'u1'" + ")]" * levels


def zeros(descr, mebibytes, checked=False):
    count = mebibytes * MIB // int(descr[2:])
    return b.deflated(b.npy(repr(descr), (count,)), mebibytes=mebibytes, checked=checked)


def with_size(member, size):
    return member[0], member[1], size, member[3]


def overlapping(inner_name, outer_name):
    inner = b.stored(b.npy("'|u1'", (0,)))
    record = b.zip_record(inner_name, inner)
    outer = b.stored(b.npy("'|u1'", (len(record),)) + record)
    return b.zip_file({outer_name: outer}, {inner_name: inner})


def tensor_entry(shape, end):
    return b.safetensors({"w": {"dtype": "F32", "shape": shape, "data_offsets": [0, end]}})


def dims(number, *shape):
    return b"".join(b.field(number, dim) for dim in shape)


def repeated_views(function, storage, layout):
    content = b.calls("torch._utils." + function, storage + b"K\0" + layout, 100_000)
    return b.torch_file(content, b.stored(bytes(2**16)))


# These are refused before the work is done.
AT_ONCE = {
    "sk: huge list": (lambda: b.state(b"\xc8" + b.varint(HUGE)), SHORT),
    "sk: huge packed list": (lambda: b.state(b"\xe3" + b.varint(2**61)), SHORT),
    "sk: huge packed rows": (lambda: b.state_rows(HUGE, b"\x80\xd0"), SHORT),
    "sk: zero-byte rows": (lambda: b.state_rows(2, b"\x80\x81"), "a record with fields"),
    "sk: overflowing row": (lambda: b.state_rows(1, b"\x80" + b"\xc8\x7f" * 20 + b"\xd0"), SHORT),
    "sk: deep row": (lambda: b.state_rows(1, b"\x80" * 50_000 + b"\xd0\0"), DEPTH),
    "sk: huge dict": (lambda: b.state(b"\xcb" + b.varint(2**63)), SHORT),
    "sk: huge bytes": (lambda: b.state(b"\xc7" + b.varint(HUGE)), SHORT),
    "sk: huge symbol table": (lambda: b.state(b"\0", b.varint(HUGE)), SHORT),
    "sk: huge storage": (lambda: b.state_tensor([2], [1], HUGE), SHORT),
    "sk: overflowing shape": (lambda: b.state_tensor([2**32, 2**32], [0, 0]), OVERFLOW),
    "sk: overflowing strides": (lambda: b.state_tensor([2], [2**62]), OVERFLOW),
    "sk: strides outside": (lambda: b.state_tensor([2], [2]), OUTSIDE),
    "sk: zero strides": (lambda: b.state_tensor([HUGE], [0]), BYTES),
    "sk: deep lists": (lambda: b.state(b"\xc8\1" * 50_000 + b"\0"), DEPTH),
    "sk: deep keys": (lambda: b.state(nested(b"\xcb\1", b"\0", 50_000, b"\0")), DEPTH),
    "sk: deep sharing": (lambda: b.state(b"\xdc" * 50_000 + b"\0"), DEPTH),
    "sk: doubling key": (lambda: b.state(b"\xca\1" + doubling_state(60)), BYTES),
    "pickle: huge bytes": (lambda: b.pickled(b"\x8e", struct.pack("<Q", HUGE)), SHORT),
    "pickle: huge frame": (lambda: b.pickled(b"\x95", struct.pack("<Q", 2**64 - 1)), SHORT),
    "pickle: huge int": (lambda: b.pickled(b"\x8b\xff\xff\xff\x7f"), SHORT),
    "pickle: long decimal": (lambda: b.pickled(b"L", b"9" * MIB, b"L\n"), BYTES),
    "pickle: huge array": (lambda: b.pickled(b.numpy_array(b"f4", 4, [HUGE])), SHORT),
    "pickle: overflowing shape": (
        lambda: b.pickled(b.numpy_array(b"f4", 4, [2**32] * 2)),
        OVERFLOW,
    ),
    "pickle: zero-byte elements": (lambda: b.pickled(b.numpy_array(b"S0", 0, [HUGE])), BYTES),
    "pickle: zero-byte rows": (lambda: b.pickled(b.numpy_array(b"S1", 1, [HUGE, 0])), BYTES),
    "pickle: deep lists": (lambda: b.pickled(nested(b"]", b"a", 50_000)), DEPTH),
    "pickle: deep tuples": (lambda: b.pickled(nested(b"", b"\x85", 50_000)), DEPTH),
    "pickle: deep keys": (lambda: b.pickled(nested(b"}", b"Ns", 50_000)), DEPTH),
    "pickle: deep callees": (lambda: b.pickled(nested(b"", b")R", 50_000)), DEPTH),
    "pickle: deep states": (lambda: b.pickled(nested(b"ca\nb\n)R", b"b", 5000)), DEPTH),
    "pickle: deep wrappers": (lambda: b.pickled(wrappers(5000)), DEPTH),
    "pickle: doubling tuples": (lambda: b.pickled(b")", b"2\x86" * 60), BYTES),
    "pickle: doubling key": (lambda: b.pickled(b"}]", b"2\x86" * 60, b"Ns"), BYTES),
    "pickle: doubling lists of numbers": (
        lambda: b.pickled(b.call("torch.FloatTensor", b"K\0" + b"q\x010(h\1h\1l" * 40)),
        BYTES,
    ),
    "torch: huge storage": (lambda: b.torch_file(b.storage_id(HUGE)), "should have"),
    "torch: huge legacy storage": (lambda: b.legacy_torch(b.storage_id(HUGE), HUGE, b""), SHORT),
    "torch: overflowing shape": (
        lambda: b.torch_file(b.torch_tensor(2, [2**32] * 2, [0, 0])),
        OVERFLOW,
    ),
    "torch: strides outside": (lambda: b.torch_file(b.torch_tensor(2, [2], [2])), OUTSIDE),
    "torch: zero strides": (lambda: b.torch_file(b.torch_tensor(2, [HUGE], [0])), BYTES),
    "torch: deep lists": (lambda: b.torch_file(nested(b"]", b"a", 50_000)), DEPTH),
    "torch: deflated pickle": (
        lambda: b.zip_file({b"a/data.pkl": b.deflated(b"", b"N0", 500, checked=False)}),
        BYTES,
    ),
    "torch: deflated surplus": (
        lambda: b.torch_file(b.storage_id(2), b.deflated(b"", mebibytes=500, checked=False)),
        "should have 8 bytes",
    ),
    "torch: lying size": (
        lambda: b.torch_file(b.storage_id(2**29), with_size(b.deflated(b""), 2**31)),
        CLAIM,
    ),
    "torch: overlapping members": (lambda: overlapping(b"a/data/0", b"a/data.pkl"), "overlaps"),
    "npy: huge header": (lambda: b"\x93NUMPY\2\0\xff\xff\xff\xff{", SHORT),
    "npy: huge array": (lambda: b.npy("'<f4'", (HUGE,)), SHORT),
    "npy: overflowing shape": (lambda: b.npy("'<f4'", (2**32, 2**32)), OVERFLOW),
    "npy: overflowing field": (lambda: b.npy(f"[('a', '<f4', ({2**62},))]", ()), OVERFLOW),
    "npy: zero-byte elements": (lambda: b.npy("'<U0'", (HUGE,)), BYTES),
    "npy: zero-byte rows": (lambda: b.npy("[('a', 'S0')]", (HUGE,)), BYTES),
    "npy: deep fields": (lambda: b.npy(nested_fields(5000), ()), r"levels.*limits\.max_depth"),
    "npy: deep objects": (lambda: b.npy("'|O'", ()) + b.pickled(nested(b"]", b"a", 5000)), DEPTH),
    "npz: past the allowance": (lambda: b.npz(*[zeros("<f4", 3000)] * 2), BYTES),
    "npz: past the memory": (lambda: b.npz(*[zeros("<f4", 30)] * 100), "limit of this process"),
    "npz: deflated strings": (lambda: b.npz(zeros("|S1", 500)), BYTES),
    "npz: deflated, to be swapped": (lambda: b.npz(zeros(">f4", 500)), BYTES),
    "npz: deflated surplus": (
        lambda: b.npz(b.deflated(b.npy("'<f4'", ()), mebibytes=500, checked=False)),
        BYTES,
    ),
    "npz: lying size": (lambda: b.npz(with_size(zeros("<f4", 1), 2**31)), CLAIM),
    "npz: hidden size": (lambda: b.npz(with_size(zeros("<f4", 3000), 1000)), "does not inflate"),
    "npz: overlapping members": (lambda: overlapping(b"b.npy", b"a.npy"), "overlaps 'b.npy'"),
    "safetensors: huge header": (lambda: struct.pack("<Q", 2**31) + b"{}", "the format's limit"),
    "safetensors: huge tensor": (lambda: tensor_entry([HUGE], 4 * HUGE), SHORT),
    "safetensors: overflowing shape": (lambda: tensor_entry([2**32, 2**32], 0), OVERFLOW),
    "safetensors: deep header": (lambda: b.safetensors(b'{"a":' * 50_000), DEPTH),
    "safetensors: deep value": (
        lambda: b.safetensors({"__metadata__": {"statekit.values": '["a"]', "a": "[" * 50_000}}),
        DEPTH,
    ),
    "json: deep lists": (lambda: b"[" * MIB, DEPTH),
    "json: deep objects": (lambda: b'{"a":' * 50_000, DEPTH),
    "json: long int": (lambda: b"[" + b"7" * MIB + b"]", BYTES),
    "index: deep": (lambda: b'{"weight_map":{},"a":' + b"[" * 50_000, DEPTH),
    "meta: huge list": (lambda: b.meta(7, b"\x42" + b.varint(2**31)), SHORT),
    "meta: huge tensor": (lambda: b.meta(4, b.field(6, dims(2, HUGE) + b"\x18\x0a")), "expected"),
    "meta: overflowing shape": (
        lambda: b.meta(4, b.field(6, dims(2, 2**32, 2**32) + b"\x18\x0a")),
        OVERFLOW,
    ),
    "meta: deep groups": (lambda: b.meta(1, b"\x7b" * 50_000), "expected a protobuf field"),
    "ckpt: huge content": (lambda: b.ckpt(b"\x1a" + b.varint(2**31)), SHORT),
    "ckpt: huge tensor": (lambda: b.ckpt(dims(1, HUGE) + b.field(2, b"Float32")), "cut short"),
    "ckpt: overflowing shape": (
        lambda: b.ckpt(dims(1, 2**32, 2**32) + b.field(2, b"Float32")),
        OVERFLOW,
    ),
    "ckpt: deep groups": (lambda: b.ckpt(b"\x7b" * 50_000), "expected a protobuf field"),
}

# These use up the budget bit by bit.
GRADUAL = {
    "sk: rows of nested records": lambda: b.state_rows(
        50_000, b"\x80" * 200 + b"\xd0", bytes(50_000)
    ),
    "sk: repeated symbol": lambda: b.state(
        b"\xc8" + b.varint(50_000) + b"\xa0" * 50_000,
        b"\1" + b.sized(b"\1E\0" + b.sized(b"x" * 50_000)),
    ),
    "pickle: repeated text": lambda: b.pickled(b.many(b.text(b"x" * 50_000), b"2", 50_000)),
    "pickle: repeated key": lambda: b.pickled(
        b.many(b.text(b"x" * 50_000) + b"q\0", b"}h\0Ns", 50_000)
    ),
    "pickle: repeated set element": lambda: b.pickled(
        b.many(b.text(b"x" * 50_000) + b"q\0", b"(h\0\x91", 50_000)
    ),
    "torch: deflated values": lambda: b.zip_file({b"a/data.pkl": b.deflated(b"", b"N", 7)}),
    "torch: deflated globals": lambda: b.zip_file({b"a/data.pkl": b.deflated(b"", b"\x82\1", 4)}),
    "pickle: doubling arguments": lambda: doubling_calls(b"N"),
    "pickle: doubling wrappers": lambda: doubling_calls(wrappers(120)),
    "torch: doubling tensors of high rank": lambda: b.zip_file(
        {
            b"a/data.pkl": b.stored(doubling_calls(b.torch_tensor(2, [1] * 64, [1] * 64))),
            b"a/data/0": b.stored(bytes(8)),
        }
    ),
    "torch: repeated negation": lambda: repeated_views(
        "_rebuild_tensor_v2",
        b.storage_id(2**14),
        b.ints(2**14) + b.ints(1) + b"\x89N}" + b.text(b"neg") + b"\x88s",
    ),
    "torch: repeated misaligned view": lambda: repeated_views(
        "_rebuild_tensor_v3",
        b.storage_id(2**16, b"Byte", b.ints(0, 1, 2**16 - 1)),
        b.ints(2**14 - 1) + b.ints(1) + b"\x89Nctorch\nfloat32\n",
    ),
}

# These expand by a fixed factor, which only a limit that the caller sets can refuse.
DENSE = {
    "sk: empty lists": lambda: b.state(b"\xc8" + b.varint(200_000) + b"\xc8\0" * 200_000),
    "pickle: empty lists": lambda: b.pickled(b.many(b"", b"]", MIB)),
    "json: empty lists": lambda: b"[" + b"[]," * 300_000 + b"0]",
    "json: keys": lambda: b"{" + b"".join(b'"%d":0,' % n for n in range(150_000)) + b'"":0}',
    "npy: long header": lambda: b.npy("'" + "\xff" * MIB + "'", ()),
    "safetensors: long shape": lambda: tensor_entry([0] * 300_000, 0),
    "meta: packed ints": lambda: b.meta(7, b.field(8, bytes(MIB))),
    "meta: empty strings": lambda: b.meta(8, b.field(9, b"") * MIB),
    "ckpt: packed dims": lambda: b.ckpt(b.field(1, bytes(MIB))),
    "ckpt: empty tensors": lambda: b.ckpt(b.field(1, b"") * MIB, 3),
    "ckpt: empty maps": lambda: (b.ckpt(b"", 3) + b.field(1, b.field(3, b""))) * 100_000,
}

# These nest as deeply as the default allows.
DEEPEST = {
    "sk: lists": lambda: b.state(b"\xc8\1" * 256 + b"\0"),
    "sk: shared dicts": lambda: b.state(b"\xdc\xcb\1\0" * 256 + b"\0"),
    "sk: records": lambda: b.state(b"\x80" * 256 + b"\0", b"\1" + b.sized(b"\1R\0\1x")),
    "sk: key": lambda: b.state(b"\xca\1" + b"\xc9\1" * 255 + b"\0"),
    "pickle: dicts": lambda: b.pickled(nested(b"}N", b"s", 256)),
    "pickle: shared lists": lambda: b.pickled(nested(b"]20", b"a", 256)),
    "pickle: key": lambda: b.pickled(b"(", nested(b"", b"\x85", 255), b"\x91"),
    "json: objects": lambda: nested(b'{"a":', b"}", 256, b"0"),
    "json: a repeated key": lambda: b'{"a":%s,"a":%s}' % ((nested(b"[", b"]", 255, b""),) * 2),
    "npy: fields": lambda: b.npy(nested_fields(129), ()) + b"\0",
}

# So do these pickles, whose levels take the most stack.
DEEPEST_CALLS = {
    "objects": nested(b"ca\nb\n)R}Va\n", b"sb", 128),
    "callees": nested(b"", b")R", 256),
    "ordered dicts": nested(b"ccollections\nOrderedDict\n)R20N", b"s", 256),
    "wrappers": wrappers(256),
    "parameters": nested(b"ctorch._utils\n_rebuild_parameter\n", b"NN\x87R", 256),
    "arrays": nested(b"cnumpy.core.multiarray\n_reconstruct\nNNN\x87R(K\1\x85N\x89]", b"atb", 256),
}
