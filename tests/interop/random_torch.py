"""Seeded random tensors and checkpoints of torch's, and a comparison of their bits."""

import torch
from random_state import describe, random_scalar, random_shape

import statekit

DTYPES = {d: getattr(torch, d.name.lower().replace("float8", "float8_")) for d in statekit.DType}


def random_tensor(rng):
    """A view of any dtype, with gaps, an offset, repeats and its axes in any order."""
    dtype, shape = rng.choice(list(DTYPES.values())), random_shape(rng)
    strides, reach = [], 1
    for dim in shape:
        strides.append(reach * rng.choice([1, 1, 1, 2, 0]))
        reach += strides[-1] * max(dim - 1, 0)
    offset = rng.choice([0, 0, 3])
    raw = torch.tensor(list(rng.randbytes((offset + reach) * dtype.itemsize)), dtype=torch.uint8)
    view = (raw & 1 if dtype == torch.bool else raw).view(dtype).as_strided(shape, strides, offset)
    return view.permute(rng.sample(range(len(shape)), len(shape)))


def random_checkpoint(rng, depth=3):
    def child():
        if depth > 0 and rng.random() < 0.5:
            inner = random_checkpoint(rng, depth - 1)
            return inner if rng.random() < 0.6 else list(inner.values())
        return rng.choice([random_tensor(rng), random_scalar(rng), (1, torch.ones(2)), [1, 2]])

    return {f"k{at}{rng.choice(['', '.x'])}": child() for at in range(rng.randrange(1, 5))}


def describe_tensor(tensor):
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
    flat.view(tensor.shape).copy_(tensor.detach())
    return tensor.dtype, tuple(tensor.shape), flat.view(torch.uint8).numpy().tobytes()


def same(left, right):
    return describe(left, describe_tensor) == describe(right, describe_tensor)
