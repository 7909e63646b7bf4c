"""The fields of a record from a file, checked before anything is made of them."""

from typing import Any

from statekit._records import Record
from statekit._text import brief

Classes = type | tuple[type, ...]


def require(holds: bool, expected: str, found: object) -> None:
    if not holds:
        raise ValueError(f"expected {expected}, found {brief(found)}")


def _checked(value: Any, classes: Classes, what: str) -> Any:
    allowed = classes if isinstance(classes, tuple) else (classes,)
    is_false_int = type(value) is bool and int in allowed and bool not in allowed
    names = " or ".join(cls.__name__ for cls in allowed)
    require(isinstance(value, allowed) and not is_false_int, f"{what} to be {names}", value)
    return value


def fields(record: Record, wanted: dict[str, Classes], optional: int = 0) -> list[Any]:
    """All the fields, in the order of ``wanted``. The last few may be absent, and are then None."""
    found = vars(record)
    names = list(wanted)
    is_complete = all(name in found for name in names[: len(names) - optional])
    require(is_complete and found.keys() <= wanted.keys(), f"the fields {names}", list(found))
    return [_checked(found[n], wanted[n], n) if n in found else None for n in names]


def arguments(record: Record, *wanted: Classes, optional: int = 0) -> list[Any]:
    """The same for the arguments of a record that stands for a call and nothing more."""
    (found,) = fields(record, {"__args__": tuple})
    absent = len(wanted) - len(found)
    require(0 <= absent <= optional, f"{len(wanted)} arguments", found)
    pairs = zip(found, wanted, strict=False)
    return [_checked(value, classes, "an argument") for value, classes in pairs] + [None] * absent


def checked_shape(shape: Any) -> tuple[int, ...]:
    is_shape = len(shape) <= 64 and all(type(size) is int and 0 <= size < 2**63 for size in shape)
    require(is_shape, "a shape", shape)
    return tuple(shape)
