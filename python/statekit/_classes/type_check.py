"""``check_types``: holds loaded values to annotations, as C++ holds data to its types."""

import collections
import collections.abc as abc
import copy
import types
import typing
from collections.abc import Callable, Iterable
from typing import Any

from statekit._classes.annotations import (
    UNEVALUABLE,
    UNIONS,
    holds_tensors,
    is_tensor,
    is_typed_dict,
    qualified,
    require_type,
)
from statekit._classes.entry import Entry
from statekit._classes.evaluation import Unresolved, annotations_of, bare
from statekit._classes.field_classes import own_attributes, set_attributes
from statekit._classes.leaf_checks import NO_FIT, fit_leaf, is_instance
from statekit._classes.misfits import Misfit, Step, misfit_from, misfit_of
from statekit._classes.registry import entry_for
from statekit._errors import ConversionError
from statekit._records import EnumMember, Record, attributes_in, with_fields
from statekit._text import brief

_Owner = type | None

_NUMBERS = (types.NoneType, bool, int, float)
_TAKES: dict[type, tuple[type, ...]] = {dict: (dict,), set: (set, frozenset, list, tuple)}
# Other subclasses of the containers stay the base that they load as.
_REMADE = (
    "builtins.frozenset",
    "collections.Counter",
    "collections.OrderedDict",
    "collections.deque",
    "statekit.Shape",
    "torch.Size",
)
_IMPLIED_PARTS = {"statekit.Shape": (int, ...), "torch.Size": (int, ...)}


class _Kept:
    """A loaded value that C++ only carries, while it matches the fields of a class."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _container_of(cls: type) -> type | None:
    """The built-in container that holds what is stored of a ``cls``, if one does."""
    if cls in (abc.Iterable, abc.Collection, abc.Container, abc.Reversible):
        return object
    if issubclass(cls, dict) or cls in (abc.Mapping, abc.MutableMapping):
        return dict
    if issubclass(cls, set | frozenset) or cls in (abc.Set, abc.MutableSet):
        return set
    if issubclass(cls, list | collections.deque) or cls in (abc.Sequence, abc.MutableSequence):
        return list
    return tuple if issubclass(cls, tuple) else None


def _are_same(new: Iterable[Any], old: Iterable[Any]) -> bool:
    return all(left is right for left, right in zip(new, old, strict=True))


class TypeCheck:
    """Serves one load. A value that fits as it is stays the same object.

    ``read(value, cls)`` makes an instance of a dict or a `Record`, and ``make_table(children,
    is_dict)`` a set or a dict, both as the load does.
    """

    def __init__(
        self, read: Callable[[Any, type], Any], make_table: Callable[[list[Any], bool], Any]
    ) -> None:
        self._read, self._make_table = read, make_table
        self._annotations: dict[int, tuple[dict[str, tuple[Any, type]], Any]] = {}
        self._bare: dict[tuple[int, _Owner], tuple[Any, Any]] = {}
        # What is shared is checked once for each annotation, and so stays shared.
        self._results: dict[tuple[int, Any], tuple[Any, Any]] = {}

    def build(
        self, entry: Entry, values: dict[str, Any], note: dict[str, Any] | None, is_upgraded: bool
    ) -> Any:
        """`Entry.build`, or a `Misfit`. The class's hooks see only values that fit."""
        values = {k: v.value if type(v) is _Kept else v for k, v in values.items()}
        try:
            if entry.functions:
                return entry.build(values, note, is_upgraded)
            if note and "is_state" in note and entry.hooks:  # Only the class knows its state.
                instance = entry.build(values, note, is_upgraded)
                set_attributes(instance, self._attributes(own_attributes(instance), entry.cls))
                return instance
            if note:
                note = note | {"attributes": self._attributes(attributes_in(note), entry.cls)}
            values = self._attributes(values, entry.cls)
        except Misfit as misfit:
            return misfit
        return entry.build(values, note, is_upgraded)

    def whole(self, value: Any, annotation: Any) -> Any:
        """The loaded ``value`` as what ``type=`` asked for, or a `Misfit`."""
        try:
            return require_type(self._fit(value, annotation, None), annotation)
        except Misfit as misfit:
            return misfit

    def _annotations_of(self, hint: Any) -> dict[str, tuple[Any, type]]:
        if id(hint) not in self._annotations:
            self._annotations[id(hint)] = annotations_of(hint), hint
        return self._annotations[id(hint)][0]

    def _attributes(self, values: dict[Any, Any], hint: Any) -> dict[Any, Any]:
        known = self._annotations_of(hint)
        return {
            name: self._child((0, name), value, *known[name]) if name in known else value
            for name, value in values.items()
        }

    def _child(self, step: Step, value: Any, hint: Any, owner: _Owner) -> Any:
        if type(value) is hint:
            return value
        try:
            return self._fit(value, hint, owner)
        except Misfit as misfit:
            raise misfit.inside(step) from None

    def _resolved(self, hint: Any, owner: _Owner) -> Any:
        key = id(hint), owner
        if key not in self._bare:
            try:
                self._bare[key] = bare(hint, owner), hint
            except UNEVALUABLE as error:
                found = f"{brief(hint)} ({misfit_from(error).reason})"
                raise Misfit(
                    f"expected an annotation that can be evaluated, found {found}"
                ) from None
        return self._bare[key][0]

    def _fit(self, value: Any, hint: Any, owner: _Owner) -> Any:
        hint = self._resolved(hint, owner)
        if type(value) is hint or hint is Any:
            return value
        if type(value) in _NUMBERS or (type(value) is str and len(value) < 256):
            return self._fit_anew(value, hint, owner)
        try:
            key = id(value), hint
            known = self._results.get(key)
        except TypeError:  # It is `Annotated` with what has no hash.
            key = id(value), id(hint)
            known = self._results.get(key)
        if known is None:
            try:
                known = self._fit_anew(value, hint, owner), value
            except Misfit as misfit:
                known = Misfit(misfit.reason, misfit.steps), value
            self._results[key] = known
        if type(known[0]) is Misfit:
            raise Misfit(known[0].reason, known[0].steps)
        return known[0]

    def _fit_anew(self, value: Any, hint: Any, owner: _Owner) -> Any:
        cls = typing.get_origin(hint) or hint
        if cls in UNIONS:
            return self._union(value, hint, owner)
        if cls is typing.Literal:
            return self._literal(value, hint)
        if not isinstance(cls, type):
            return value  # It says nothing of values.
        if isinstance(cls, Unresolved):
            return self._by_name(value, cls)
        if is_typed_dict(cls):
            return self._typed_dict(value, hint)
        entry = entry_for(cls)
        if entry and entry.form != "enum":
            instance = self._instance(value, entry)
            return instance if hint is cls else self._generic(instance, entry, hint)
        if not entry and (container := _container_of(cls)):
            parts = _IMPLIED_PARTS.get(qualified(cls)) or getattr(hint, "__args__", None)
            return self._container(value, cls, container, parts, owner)
        try:
            fitted = fit_leaf(value, cls)
        except (ConversionError, ValueError, RuntimeError) as error:
            raise misfit_from(error) from None
        if fitted is NO_FIT:
            is_inert = isinstance(value, Record) and value.type_name.endswith(cls.__name__)
            remedy = "register the class or, if it is a well-known one, pass rebuild=True"
            raise misfit_of(cls, value, remedy if is_inert else "")
        return fitted

    def _union(self, value: Any, hint: Any, owner: _Owner) -> Any:
        """What it fits as it is; else what is stored as its kind; else the first that it fits."""
        options = [self._resolved(option, owner) for option in typing.get_args(hint)]
        if type(value) in options:
            return value
        options = [option for option in options if option is not types.NoneType]
        alike = [option for option in options if _is_stored_like(value, option)]
        others = [option for option in options if option not in alike]
        fitted: list[Any] = []
        errors = []
        for option in alike + others:
            if fitted and option in others:
                break
            try:
                fitted.append(self._fit(value, option, owner))
            except Misfit as misfit:
                errors.append(misfit)
            if fitted and fitted[-1] is value:
                return value
        if fitted:
            return fitted[0]
        is_deep = errors and (errors[0].steps or len(options) == 1 or alike)
        raise errors[0] if is_deep else misfit_of(hint, value)

    def _literal(self, value: Any, hint: Any) -> Any:
        options = typing.get_args(hint)
        if any(type(option) is type(value) and option == value for option in options):
            return value
        for option in options:
            try:
                if self._fit(value, type(option), None) == option:
                    return option
            except Misfit:
                continue
        raise misfit_of(hint, value)

    @staticmethod
    def _by_name(value: Any, cls: type) -> Any:
        is_named = any(base.__name__ == cls.__name__ for base in type(value).__mro__)
        if is_named or (is_tensor(type(value)) and holds_tensors(cls.__name__)):
            return value
        remedy = "its module has no such name at run time, so import it there or register the class"
        raise misfit_of(cls, value, remedy)

    def _instance(self, value: Any, entry: Entry) -> Any:
        if isinstance(value, entry.cls):  # It was checked when it was made.
            return value
        if not isinstance(value, dict | Record):
            raise misfit_of(entry.cls, value)
        given = vars(value) if isinstance(value, Record) else value
        # The others are walked, since one that is unknown must not hold tensors.
        kept = set(given if entry.form == "open" else entry.fields)
        fields = {name: _Kept(part) if name in kept else part for name, part in given.items()}
        stored = with_fields(value, Record, fields) if isinstance(value, Record) else fields
        try:
            return self._read(stored, entry.cls)
        except ConversionError as error:
            raise misfit_from(error) from None

    def _generic(self, instance: Any, entry: Entry, hint: Any) -> Any:
        """Holds an instance to the type arguments, which were not known when it was made."""
        if entry.functions or entry.form == "bound":
            return instance
        held = entry.field_values(instance) if entry.form == "fields" else own_attributes(instance)
        plain, filled = self._annotations_of(entry.cls), self._annotations_of(hint)
        values = {k: v for k, v in held.items() if filled.get(k) != plain.get(k)}
        changed = {k: v for k, v in self._attributes(values, hint).items() if v is not values[k]}
        if not changed:
            return instance
        if hasattr(instance, "_fields"):
            return instance._replace(**changed)
        made = copy.copy(instance)  # Another annotation may hold the instance to other arguments.
        set_attributes(made, changed)
        return made

    def _typed_dict(self, value: Any, hint: Any) -> Any:
        cls = typing.get_origin(hint) or hint
        if not isinstance(value, dict):
            raise misfit_of(cls, value)
        fitted = self._attributes(value, hint)
        for name, (written, _) in self._annotations_of(cls).items():
            if name not in value and _is_required(cls, name, written):
                raise Misfit(f"expected {cls.__name__}, found a dict without {brief(name)}")
        return value if _are_same(fitted.values(), value.values()) else fitted

    def _container(
        self, value: Any, cls: type, container: type, parts: tuple[Any, ...] | None, owner: _Owner
    ) -> Any:
        """``parts`` is None for an annotation that has no brackets."""
        is_one = is_instance(value, cls)
        if container is object:
            container = set if isinstance(value, set | frozenset) else list
        if not issubclass(type(value), _TAKES.get(container, (list, tuple))):
            if not is_one or isinstance(value, str | bytes):
                raise misfit_of(cls, value)
            if isinstance(value, dict | range):  # As a collection, a dict is its keys.
                self._elements(value if isinstance(value, dict) else value[:1], parts, owner)
            return value
        if container is dict:
            parts = (*parts, int) if parts and cls is collections.Counter else parts
            old = [part for item in value.items() for part in item]
            new = self._items(value, parts, owner) if parts and len(parts) == 2 else old
        else:
            old = list(value)
            new = (self._tuple if cls is tuple else self._elements)(old, parts, owner)
        is_remade = qualified(cls) in _REMADE
        if _are_same(new, old) and (is_one or (isinstance(value, container) and not is_remade)):
            return value
        made = self._table(new, container is dict) if container in (dict, set) else container(new)
        # A class that is only asked for as a base, or by its interface, is kept.
        if is_remade or (is_one and (qualified(type(value)) in _REMADE or type(value) is tuple)):
            made = (cls if is_remade else type(value))(made)
        if isinstance(made, collections.OrderedDict):
            vars(made).update(getattr(value, "__dict__", {}))
        return made

    def _table(self, children: list[Any], is_dict: bool) -> Any:
        try:
            return self._make_table(children, is_dict)
        except ConversionError as error:
            raise Misfit(misfit_from(error).reason.partition("; ")[0]) from None

    def _elements(self, old: Iterable[Any], parts: Any, owner: _Owner) -> list[Any]:
        hint = self._resolved(parts[0], owner) if parts else Any
        return [
            each if type(each) is hint else self._child((at, at), each, hint, owner)
            for at, each in enumerate(old)
        ]

    def _tuple(self, old: list[Any], parts: Any, owner: _Owner) -> list[Any]:
        if parts is None or parts[1:] == (...,):
            return self._elements(old, parts, owner)
        parts = () if parts == ((),) else parts
        if any(map(_is_unpacked, parts)):
            return old
        if len(old) != len(parts):
            raise Misfit(f"expected {len(parts)} elements, found {len(old)}")
        return [self._child((at, at), old[at], part, owner) for at, part in enumerate(parts)]

    def _items(self, value: dict[Any, Any], parts: tuple[Any, ...], owner: _Owner) -> list[Any]:
        key_hint, hint = (self._resolved(part, owner) for part in parts)
        children = []
        for at, (key, each) in enumerate(value.items()):
            given = _number_in(key) if key_hint is int else key
            children.append(self._child((at, key), given, key_hint, owner))
            children.append(self._child((at, key), each, hint, owner))
        return children


def _is_stored_like(value: Any, hint: Any) -> bool:
    cls = typing.get_origin(hint) or hint
    if not isinstance(cls, type):
        return False
    if isinstance(value, Record | EnumMember):
        return cls.__name__ == value.type_name
    stored = bytes if cls in (bytearray, memoryview) else _container_of(cls)
    return stored is type(value) or is_instance(value, cls)


def _is_required(cls: Any, name: str, annotation: Any) -> bool:
    """A `TypedDict` does not see a qualifier in an annotation that is text."""
    text = getattr(annotation, "__forward_arg__", "")
    if "Required[" in text:
        return "NotRequired[" not in text
    return name in cls.__required_keys__


def _is_unpacked(part: Any) -> bool:
    origin = getattr(typing.get_origin(part), "__name__", "")
    return origin == "Unpack" or getattr(part, "__unpacked__", False)


def _number_in(key: Any) -> Any:
    """An int key may be its digits, as JSON has them."""
    if type(key) is str and len(key) <= 20 and key.removeprefix("-").isdecimal():
        return int(key) if str(int(key)) == key else key
    return key
