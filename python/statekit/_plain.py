"""Records of any kind as nested plain dicts."""

import collections
from typing import Any

from statekit import _native
from statekit._classes.annotations import qualified
from statekit._classes.descriptions import Description, describe
from statekit._classes.registry import bound, bound_base, entry_for, resolve
from statekit._classes.stand_ins import NAMESPACES
from statekit._errors import ConversionError
from statekit._records import EnumMember, Record, fields_of

# C++ puts these around a value whose type the data would otherwise leave open.
_WRAPPERS = ("statekit.Present", "statekit.Alternative")


def _fields(value: Any) -> dict[str, Any] | None:
    """Those that it is stored with, or None if it is no record."""
    cls = type(value)
    if isinstance(value, Record):
        return fields_of(value)
    if qualified(cls) in NAMESPACES:
        return dict(vars(value))
    entry = entry_for(cls)
    if entry is None or entry.form == "enum":
        return None
    if entry.form == "fields":  # It has those, whatever its `__getstate__` stores.
        return entry.field_values(value)
    fields = fields_of(entry.as_record(value))
    return None if fields.keys() == {"__state__"} else fields  # That is a state without names.


def _content(value: Any) -> Any:
    """Of a live view, what it holds now. Only views are converted, shared and have no name."""
    description = Description(*describe(type(value)))
    is_view = description.form == "converted" and description.has_identity and not description.name
    return description.converter_or_capsule(value) if is_view else value


def _member(member: EnumMember) -> Any:
    try:
        entry = resolve(member.type_name, True, None)
        return entry.member(member) if entry else member
    except ConversionError:  # Two enums have the name, or the one that has it is another.
        return member


class _Walk:
    def __init__(self) -> None:
        self._done: dict[int, tuple[Any, object]] = {}
        self._open: set[int] = set()
        self._bound_depth = 0

    def plain(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._open:
            raise ConversionError(
                f"expected state without cycles, found one at a {type(value).__name__}"
            )
        if id(value) not in self._done:
            self._open.add(id(value))
            self._done[id(value)] = self._plain_anew(value), value
            self._open.remove(id(value))
        return self._done[id(value)][0]

    def _plain_anew(self, value: Any) -> Any:
        value = _content(value)
        if base := bound_base(type(value)):
            self._bound_depth += 1
            made = self.plain(_native._bound_state(value, bound[base]))
            self._bound_depth -= 1
            return made
        if self._bound_depth and isinstance(value, Record) and value.type_name in _WRAPPERS:
            return self.plain(value["value"])
        if self._bound_depth and isinstance(value, EnumMember):
            return _member(value)
        items = _fields(value)
        if items is not None or isinstance(value, dict):
            items = value if items is None else items
            return dict(zip(map(self._key, items), map(self.plain, items.values()), strict=True))
        if isinstance(value, list | collections.deque):
            return list(map(self.plain, value))
        if isinstance(value, tuple):
            return tuple(map(self.plain, value))
        return set(map(self._key, value)) if isinstance(value, set) else value

    def _key(self, key: Any) -> Any:
        """A record stays one, as no dict can be a key."""
        if type(key) is tuple:
            return tuple(map(self._key, key))
        return self.plain(key) if isinstance(key, EnumMember) else key


def asdict(obj: Any) -> dict[str, Any]:
    """The fields of a record as a dict, in which each record at any depth is a dict too.

    It takes what `save` stores as a record: a dataclass, a named tuple, a bound or registered class
    or a `Record`. Lists, tuples, sets and dicts come as new, plain ones. Nothing else is copied, so
    tensors share their memory with ``obj``. What occurs twice is one object in the result too.
    """
    obj = _content(obj)
    is_record = bound_base(type(obj)) or isinstance(obj, Record) or entry_for(type(obj))
    made = _Walk().plain(obj) if is_record or qualified(type(obj)) in NAMESPACES else None
    if type(made) is not dict:
        raise ConversionError(
            "expected a record, such as an instance of a dataclass or of a bound or registered "
            f"class, found {type(obj).__name__}"
        )
    return made
