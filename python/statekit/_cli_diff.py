"""``statekit diff``: compares two checkpoints by dotted name, whatever their formats."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from statekit import Record, Tensor
from statekit._cli_tree import Tree, describe, dotted

# Tensors are compared this many elements at a time, so that memory stays flat.
STEP = 1 << 20


@dataclass(frozen=True)
class Tolerance:
    """With both at zero, floats are compared by their bits."""

    absolute: float = 0.0
    relative: float = 0.0


class Named:
    """The leaves of a checkpoint, and the types of its records, by dotted name."""

    def __init__(self, content: object) -> None:
        self.leaves: dict[str, Any] = {}
        self.types: dict[str, str] = {}
        repeats: dict[str, int] = {}
        for path, node, is_leaf in Tree(content).walk():
            name = dotted(path) if path else "(root)"
            if isinstance(node, Record) and not is_leaf:
                self.types[name] = node.type_name
            if is_leaf:
                while name in self.leaves:  # The keys 1 and "1" have one name.
                    repeats[name] = repeats.get(name, 1) + 1
                    name = f"{name} #{repeats[name]}"
                self.leaves[name] = node


def _pieces(tensor: Tensor) -> Iterator[Any]:
    """The elements in C order, as a type that NumPy can subtract."""
    if tensor.dtype.name.startswith(("BFloat", "Float8")):
        tensor = tensor.to("float32")
    flat = tensor.numpy().reshape(-1)
    return (flat[start : start + STEP] for start in range(0, flat.size, STEP))


def _tensor_difference(old: Tensor, new: Tensor, tolerance: Tolerance) -> str | None:
    if old == new:
        return None
    if describe(old) != describe(new):
        return f"{describe(old)} -> {describe(new)}"
    exact = tolerance == Tolerance()
    count, largest = 0, 0.0
    for left, right in zip(_pieces(old), _pieces(new), strict=True):
        with np.errstate(all="ignore"):
            wide = np.complex128 if left.dtype.kind == "c" else np.float64
            gap = np.abs(left.astype(wide) - right.astype(wide))
            if exact:
                bits = f"V{left.itemsize}"
                differs = left.view(bits) != right.view(bits)
            else:
                limits = tolerance.relative, tolerance.absolute
                differs = ~np.isclose(right.astype(wide), left.astype(wide), *limits, True)
            count += int(differs.sum())
            largest = float(np.max(gap[differs], initial=largest))
    if count == 0:
        return "the bits of a NaN differ" if exact else None
    return f"{count:,} of {old.numel():,} elements differ, by at most {largest:.6g}"


def _difference(old: Any, new: Any, tolerance: Tolerance) -> str | None:
    if isinstance(old, Tensor) and isinstance(new, Tensor):
        return _tensor_difference(old, new, tolerance)
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        same = True  # Both are empty, and not every format tells the two apart.
    elif isinstance(old, str) and isinstance(new, str):
        same = old == new  # An enum member equals its name, which is all that some formats keep.
    elif type(old) is not type(new):
        same = False
    elif isinstance(old, float | complex) and tolerance != Tolerance():
        same = bool(np.isclose(new, old, tolerance.relative, tolerance.absolute, True))
    else:
        same = repr(old) == repr(new) if isinstance(old, float | complex) else old == new
    return None if same else f"{describe(old)} -> {describe(new)}"


def differences(old: Named, new: Named, tolerance: Tolerance) -> Iterator[str | None]:
    """For each leaf of ``old``, a line or None; then a line for each other difference."""
    for name, leaf in old.leaves.items():
        if name not in new.leaves:
            yield f"- {name}: {describe(leaf)}"
        else:
            difference = _difference(leaf, new.leaves[name], tolerance)
            yield difference and f"~ {name}: {difference}"
    for name, leaf in new.leaves.items():
        if name not in old.leaves:
            yield f"+ {name}: {describe(leaf)}"
    for name, record_type in old.types.items():
        if new.types.get(name, record_type) != record_type:
            yield f"~ {name}: {record_type} -> {new.types[name]}"
