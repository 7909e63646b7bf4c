"""``statekit diff``: compares two checkpoints by dotted name, whatever their formats."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from statekit import EnumMember, Record, Tensor
from statekit._display.summary import Tree, describe, dotted

# Tensors are compared this many elements at a time, so that memory stays flat.
STEP = 1 << 20
ROOT = "(root)"


@dataclass(frozen=True)
class Tolerance:
    """With both at zero, floats are compared by their bits."""

    absolute: float = 0.0
    relative: float = 0.0


class Named:
    """The leaves of a checkpoint, and the types of its records, by dotted name."""

    def __init__(self, tree: Tree) -> None:
        self.leaves: dict[str, Any] = {}
        self.types: dict[str, str] = {}
        repeats: dict[str, int] = {}
        for path, node, is_leaf in tree.walk():
            name = dotted(path) if path else ROOT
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


def _gaps(left: Any, right: Any) -> Any:
    if left.dtype.kind in "iu":
        # A float cannot tell large integers apart, so subtract first. Unsigned, that is exact.
        high, low = np.maximum(left, right), np.minimum(left, right)
        return (high.astype(np.uint64) - low.astype(np.uint64)).astype(np.float64)
    return np.abs(_wide(left) - _wide(right))


def _wide(piece: Any) -> Any:
    return piece.astype(np.complex128 if piece.dtype.kind == "c" else np.float64)


def _differing(left: Any, right: Any, tolerance: Tolerance) -> Any:
    if tolerance == Tolerance():
        bits = f"V{left.itemsize}"
        return left.view(bits) != right.view(bits)
    if left.dtype.kind in "iu":
        return _gaps(left, right) > tolerance.absolute + tolerance.relative * np.abs(_wide(left))
    return ~np.isclose(_wide(right), _wide(left), tolerance.relative, tolerance.absolute, True)


def _tensor_difference(old: Tensor, new: Tensor, tolerance: Tolerance) -> str | None:
    if old == new:
        return None
    if describe(old) != describe(new):
        return f"{describe(old)} -> {describe(new)}"
    count, nans, largest = 0, 0, 0.0
    for left, right in zip(_pieces(old), _pieces(new), strict=True):
        with np.errstate(all="ignore"):
            differs = _differing(left, right, tolerance)
            gaps = _gaps(left[differs], right[differs])
        is_nan = np.isnan(gaps)
        count += gaps.size
        nans += int(is_nan.sum())
        largest = float(np.max(gaps[~is_nan], initial=largest))
    if count == 0:
        return "the bits of a NaN differ" if tolerance == Tolerance() else None
    how = [f"{nans:,} with a NaN"] if nans else []
    if count > nans:
        how.append(f"{'the rest ' if nans else ''}by at most {largest:.6g}")
    return f"{count:,} of {old.numel():,} elements differ, {', '.join(how)}"


def _difference(old: Any, new: Any, tolerance: Tolerance) -> str | None:
    if isinstance(old, Tensor) and isinstance(new, Tensor):
        return _tensor_difference(old, new, tolerance)
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        same = True  # Both are empty, and not every format tells the two apart.
    elif isinstance(old, Record) and isinstance(new, Record):
        same = (old.type_name, old.type_version) == (new.type_name, new.type_version)
    elif isinstance(old, dict | Record) and isinstance(new, dict | Record):
        same = True  # Both are empty, and most formats write a record as a dict.
    elif isinstance(old, EnumMember) or isinstance(new, EnumMember):
        same = old == new  # It equals its name or its value, which is all that some formats keep.
    elif type(old) is not type(new):
        same = False
    elif isinstance(old, float | complex) and tolerance != Tolerance():
        same = bool(np.isclose(new, old, tolerance.relative, tolerance.absolute, True))
    else:
        same = repr(old) == repr(new) if isinstance(old, float | complex) else old == new
    if same:
        return None
    before, after = describe(old), describe(new)
    return f"{before} differs in a part not shown" if before == after else f"{before} -> {after}"


def differences(old: Named, new: Named, tolerance: Tolerance) -> Iterator[str | None]:
    """For each leaf of ``old``, a line or None; then a line for each other difference."""
    for lone, other in (old, new), (new, old):
        # A tensor with no name stands for the other side's only value, whatever that is called.
        if isinstance(lone.leaves.get(ROOT), Tensor) and len(lone.leaves) == len(other.leaves) == 1:
            (before,), (after,) = old.leaves.values(), new.leaves.values()
            difference = _difference(before, after, tolerance)
            yield difference and f"~ {next(iter(other.leaves))}: {difference}"
            return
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
