"""Seeded random trees and arrays, and a comparison that tells types and bits apart."""

import collections
import random
import struct

import numpy as np

NUMPY_DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def random_shape(rng):
    return tuple(rng.choice([0, 1, 2, 2, 3, 3, 5, 17]) for _ in range(rng.randrange(4)))


def random_array(rng):
    """Of any dtype, byte order and layout."""
    dtype = np.dtype(rng.choice(NUMPY_DTYPES)).newbyteorder(rng.choice("<<>"))
    shape = random_shape(rng)
    raw = np.frombuffer(rng.randbytes(int(np.prod(shape)) * dtype.itemsize), "u1")
    array = (raw & 1 if dtype.kind == "b" else raw.copy()).view(dtype).reshape(shape)
    if array.ndim and rng.random() < 0.3:
        array = array[:: rng.choice([2, -1])]
    return array.transpose(rng.sample(range(array.ndim), array.ndim))


def random_text(rng):
    return "".join(rng.choices("ab.'\"\\\n\r\0u\x7f\xe9\u4e00\U0001f600", k=rng.randrange(20)))


def random_scalar(rng):
    return rng.choice(
        [
            None,
            rng.random() < 0.5,
            rng.choice([1, -1]) * (2 ** rng.randrange(140) + rng.choice([-1, 0, 1])),
            rng.choice([rng.gauss(0, 1) * 10.0 ** rng.randrange(-320, 300), float("inf"), -0.0]),
            complex(rng.random(), rng.random()),
            random_text(rng),
            rng.randbytes(rng.choice([1, 3, 300])),
        ]
    )


def random_tree(rng: random.Random, make_leaf, depth=4):
    if depth == 0 or rng.random() < 0.15:
        return make_leaf(rng) if rng.random() < 0.5 else random_scalar(rng)
    children = [random_tree(rng, make_leaf, depth - 1) for _ in range(rng.randrange(5))]
    keys = [rng.choice([random_text(rng), at, (at, "x")]) for at in range(len(children))]
    items = zip(keys, children, strict=True)
    kind = rng.choice([list, tuple, dict, collections.OrderedDict, set])
    if kind is set:
        return set(keys)
    return kind(children if kind in (list, tuple) else items)


def describe_array(array):
    native = array.dtype.newbyteorder("=")
    swapped = array if array.dtype.isnative else array.byteswap().view(native)
    return native.name, array.shape, swapped.tobytes()


def describe(tree, describe_other=describe_array):
    """Equal for equal trees, with order, types and the bits of floats counted."""
    if isinstance(tree, dict):
        return "dict", [(describe(k), describe(v, describe_other)) for k, v in tree.items()]
    if isinstance(tree, list | tuple):
        return type(tree).__name__, [describe(child, describe_other) for child in tree]
    if type(tree) is float:
        return struct.pack("d", tree)
    if tree is None or type(tree) in (bool, int, complex, str, bytes, set):
        return type(tree).__name__, tree
    return describe_other(tree)
