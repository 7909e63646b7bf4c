"""Which stored names stand for classes: those that are bound, registered or asked for."""

import collections
import enum
import functools
import sys
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, get_args, overload

from statekit._classes.annotations import (
    class_in,
    element_hint,
    qualified,
    walk_annotation,
    without_none,
)
from statekit._classes.entry import Entry, Upgrade
from statekit._classes.field_classes import field_names, is_plain
from statekit._classes.signatures import respell_keywords
from statekit._classes.state_hooks import StateHooks
from statekit._errors import ConversionError, NameTakenError

_Class = TypeVar("_Class", bound=type)
_Convert = Callable[[Any], Any]

bound: dict[type, object] = {}
"""The capsule of each class that C++ has bound."""

_bound_enums: set[type] = set()
_layouts: dict[type, str] = {}
_registered: dict[type, Entry] = {}
_by_name: dict[str, list[Entry]] = collections.defaultdict(list)

descriptions: weakref.WeakKeyDictionary[type, tuple[Any, ...]] = weakref.WeakKeyDictionary()
"""What `describe` has said of each class since the last registration."""


def _is_replaced_by(old: type, new: type) -> bool:
    """Whether they are one class, or ``new`` comes from running a notebook's cell once more."""
    is_interactive = hasattr(sys, "ps1") and new.__module__ == "__main__"
    return old is new or (is_interactive and qualified(old) == qualified(new))


def _add(entry: Entry) -> None:
    for entries in _by_name.values():
        entries[:] = (other for other in entries if not _is_replaced_by(other.cls, entry.cls))
    _registered[entry.cls] = entry
    for name in {entry.name, *entry.was}:
        _by_name[name].append(entry)
    descriptions.clear()
    _classes_in.cache_clear()


def bound_base(cls: type) -> type | None:
    """The nearest class that C++ has bound, of ``cls`` and its bases."""
    return next((base for base in cls.__mro__ if base in bound), None)


def require_layout(cls: type, layout: str) -> None:
    if _layouts.setdefault(cls, layout) != layout:
        raise ImportError(
            f"expected the C++ type behind {qualified(cls)}, found a different one of the same "
            "name; put one of them in another namespace, or rebuild both modules from one header"
        )


def add_bound(cls: type, name: str, was: list[str], version: int, native: object) -> None:
    """Two modules may bind types of one name; it is loading that name that is then an error."""
    if native is not None:
        bound[cls] = native
    elif issubclass(cls, enum.Enum):
        respell_keywords(cls)
        _bound_enums.add(cls)
    _add(Entry(cls, name, tuple(was), version, native=native))


@overload
def register(
    cls: _Class,
    name: str | None = None,
    was: str | Iterable[str] = (),
    version: int = 0,
    upgrade: Upgrade | None = None,
    *,
    get_state: _Convert | None = None,
    from_state: _Convert | None = None,
) -> _Class: ...
@overload
def register(cls: _Class, name: _Convert, was: _Convert, /) -> _Class: ...  # The two functions.
@overload
def register(
    *,
    name: str | None = None,
    was: str | Iterable[str] = (),
    version: int = 0,
    upgrade: Upgrade | None = None,
    get_state: _Convert | None = None,
    from_state: _Convert | None = None,
) -> Callable[[_Class], _Class]: ...
def register(
    cls: Any = ...,
    name: Any = None,
    was: Any = (),
    version: int = 0,
    upgrade: Upgrade | None = None,
    *,
    get_state: _Convert | None = None,
    from_state: _Convert | None = None,
) -> Any:
    """Makes stored records or enum members of this name load as ``cls``, and returns ``cls``.

    It takes an enum, a class with declared fields, or a plain class, whose state is its ``vars`` or
    what its ``__getstate__`` gives. Any other class needs two functions, which may also follow it
    by position: ``get_state(instance)`` gives something that can be stored, and
    ``from_state(state)`` makes the instance again.

    ``name`` is by default the class's own, and ``was`` lists former ones. Data of an older
    ``version`` first goes through ``upgrade(record, stored_version)``, which edits the `Record` or
    returns another; a newer one is refused. Two classes of one name are an error.

    Without ``cls`` it gives a decorator: ``@statekit.register(version=1)``.
    """
    if cls is ...:
        functions: dict[str, Any] = {"get_state": get_state, "from_state": from_state}
        return functools.partial(
            register, name=name, was=was, version=version, upgrade=upgrade, **functions
        )
    if callable(name) and get_state is None:
        get_state, name = name, None
        from_state, was = (was, ()) if callable(was) else (from_state, was)
    if not isinstance(cls, type):
        hint = f"register(name={cls!r})" if isinstance(cls, str) else "register(type(obj))"
        raise ConversionError(f"expected a class, found {type(cls).__name__}; write {hint}")
    if upgrade is not None and not callable(upgrade):
        raise ConversionError(f"expected a function as upgrade=, found {type(upgrade).__name__}")
    former = (was,) if isinstance(was, str) else tuple(was)
    entry = Entry(cls, cls.__name__ if name is None else name, former, version, upgrade)
    entry.functions, entry.is_registered = _state_functions(cls, get_state, from_state), True
    if not all(isinstance(each, str) for each in (entry.name, *former)):
        raise ConversionError(f"expected names that are str, found {(entry.name, *former)!r}")
    if type(version) is not int or not 0 <= version < 2**31:
        raise ConversionError(f"expected a version from 0 to 2**31 - 1, found {version!r}")
    if bound_base(cls):
        raise ConversionError(f"{cls.__name__} is bound from C++, where describe<T> names it")
    if entry.form == "open" and not entry.hooks and not is_plain(cls):
        raise ConversionError(
            f"expected a class whose state is its __dict__, found {cls.__name__}; "
            "pass get_state= and from_state=, or make it a dataclass"
        )
    for each in (entry.name, *former):
        for other in _by_name.get(each, ()):
            if not _is_replaced_by(other.cls, cls):
                raise NameTakenError(
                    f"the name {each!r} already stands for {qualified(other.cls)}; "
                    f"register {qualified(cls)} with another name="
                )
    _add(entry)
    return cls


def _state_functions(cls: type, get_state: Any, from_state: Any) -> StateHooks | None:
    if get_state is None and from_state is None:
        return None
    if not (callable(get_state) and callable(from_state)):
        raise ConversionError("expected two functions, as get_state= and from_state=")
    if cls in (type(None), bool, int, float, str, bytes, list, tuple, dict):
        raise ConversionError(f"expected a class with no stored form, found {cls.__name__}")
    return StateHooks(get_state, from_state)


def is_registered(cls: type) -> bool:
    """Bound classes and enums are too."""
    return cls in _registered


def is_bound_enum(cls: type) -> bool:
    return cls in _bound_enums


def entry_for(annotation: Any) -> Entry | None:
    """The entry of a class that was asked for by the caller, registered or not."""
    annotation = class_in(annotation)
    if not isinstance(annotation, type):
        return None
    if annotation in _registered:
        return _registered[annotation]
    if issubclass(annotation, enum.Enum) or field_names(annotation) is not None:
        return Entry(annotation, annotation.__name__)
    return None


def entry_in(hint: Any) -> Entry | None:
    """`entry_for` a class that may be optional."""
    return entry_for(without_none(hint))


def innermost_entry(hint: Any) -> tuple[Entry | None, int, int]:
    """The entry of the class inside nested containers, their number, and which have int keys."""
    depth = int_keys = 0
    while not (entry := entry_in(hint)) and (inner := element_hint(outer := without_none(hint))):
        if depth < 64 and issubclass(class_in(outer), Mapping) and get_args(outer)[0] is int:
            int_keys |= 1 << depth
        hint, depth = inner, depth + 1
    return entry, depth, int_keys


@functools.lru_cache(maxsize=64)
def _classes_in(annotation: Any) -> list[Entry]:
    found: dict[type, Entry] = {}
    if isinstance(annotation, type) and not entry_for(annotation):
        plain = Entry(annotation, annotation.__name__, (qualified(annotation),))
        if is_plain(annotation) or plain.hooks:
            found[annotation] = plain
    pending = [annotation]
    while pending:
        for part in walk_annotation(pending.pop()):
            entry = entry_for(part)
            if entry and found.setdefault(entry.cls, entry) is entry:
                pending += entry.hints
    return list(found.values())


def _mentioned_in(annotation: Any) -> list[Entry]:
    try:
        hash(annotation)
    except TypeError:  # It is `Annotated` with a list, say, and so cannot be cached.
        return _classes_in.__wrapped__(annotation)
    return _classes_in(annotation)


def yields_to_namesakes(entry: Entry, annotation: Any) -> bool:
    """Whether stored data that does not fit is taken for a user's type of the same name."""
    is_own = entry.cls.__module__.partition(".")[0] == "statekit"
    return is_own and entry.form in ("bound", "enum") and entry not in _mentioned_in(annotation)


def resolve(name: str, is_enum: bool, annotation: Any) -> Entry | None:
    """The class for a stored name: one that ``annotation`` mentions, else a registered one."""
    for entries in (_mentioned_in(annotation), _by_name.get(name, ())):
        alike = [entry for entry in entries if (entry.form == "enum") == is_enum]
        matches = [entry for entry in alike if entry.name == name]
        matches = matches or [entry for entry in alike if name in entry.was]
        if len(matches) > 1:
            classes = " and ".join(qualified(entry.cls) for entry in matches)
            raise ConversionError(f"{name!r} could be {classes}; choose one with type=")
        if matches:
            return matches[0]
    return None
