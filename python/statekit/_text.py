"""Text and values from a file, made safe and short enough to show."""

import itertools
import reprlib
from typing import Any


def printable(text: object) -> str:
    """Text from a file, with escapes for all that a terminal would act on."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def name_text(name: object) -> str:
    """The name of a type, a member or a field, without quotes if it needs none."""
    is_plain = isinstance(name, str) and len(name) <= 120 and name.isprintable()
    return str(name) if is_plain else brief(name)


class _Short(reprlib.Repr):
    """Cuts what is long or deep, as C++ does. Unlike its base, it keeps a dict's order.

    One instance shows one value, and so many of its parts at most, however they are shared.
    """

    def __init__(self, most_fields: int, **limits: int) -> None:
        super().__init__()
        vars(self).update(limits)
        self._most_fields = most_fields
        self._parts_left = 1000
        self._open_records: set[int] = set()

    def repr1(self, x: Any, level: int) -> str:
        self._parts_left -= 1
        is_cut = self._parts_left < 0 or id(x) in self._open_records
        return "..." if is_cut else super().repr1(x, level)

    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to print a very long int.
        return repr(x) if x.bit_length() <= 256 else f"<int of {x.bit_length()} bits>"

    def repr_bytes(self, x: bytes, level: int) -> str:
        ends = x if len(x) <= 2 * self.maxother else x[: self.maxother] + x[-self.maxother :]
        return super().repr_instance(ends, level)

    def repr_slice(self, x: slice, level: int) -> str:
        return "slice" + self.repr_tuple((x.start, x.stop, x.step), level)

    def repr_dict(self, x: dict[Any, Any], level: int) -> str:
        shown = itertools.islice(x.items(), self.maxdict if level > 0 else 0)
        pieces = [f"{self.repr1(k, level - 1)}: {self.repr1(v, level - 1)}" for k, v in shown]
        return "{" + ", ".join(pieces + ["..."] * (len(x) > len(pieces))) + "}"

    def repr_instance(self, x: Any, level: int) -> str:
        from statekit._records import Record  # It imports this module.

        if isinstance(x, dict):  # The repr of an OrderedDict would spell out all that it holds.
            return self.repr_dict(x, level)
        if not isinstance(x, Record):
            return super().repr_instance(x, level)
        self._open_records.add(id(x))
        shown = itertools.islice(vars(x).items(), self._most_fields if level > 0 else 0)
        pieces = [f"{name_text(name)}={self.repr1(value, level - 1)}" for name, value in shown]
        self._open_records.remove(id(x))
        pieces += ["..."] * (len(vars(x)) > len(pieces))
        return f"{name_text(x.type_name)}({', '.join(pieces)})"


def short(value: object) -> str:
    """For a field in a record's `repr`."""
    counts = dict.fromkeys(("maxlist", "maxtuple", "maxset", "maxdict"), 16)
    return _Short(16, maxstring=120, maxother=4000, **counts).repr(value)


def brief(value: object) -> str:
    """For one line of a message or a table."""
    return _Short(0, maxstring=80, maxother=80, maxlevel=2).repr(value)
