"""Live views of C++ containers. Each change is made whole or not at all."""

from __future__ import annotations

import copy
import itertools
import operator
import sys
from collections.abc import (
    Callable,
    ItemsView,
    Iterable,
    Iterator,
    Mapping,
    MutableMapping,
    MutableSequence,
    MutableSet,
    Set,
    ValuesView,
)
from typing import Any, SupportsIndex

from statekit import _native
from statekit._native import _live_copy, _live_update
from statekit._records import FrozenDict, FrozenList, FrozenSet, Record, as_key

_MISSING: Any = object()


def _value(value: Any) -> Any:
    """A frozen copy for a view or a handle; anything else as it is."""
    return _live_copy(value) if isinstance(value, _native._Handle) else value


def _thawed(value: Any) -> Any:
    """What has been taken out of a container, as an ordinary object."""
    value = _value(value)
    if type(value) is FrozenList:
        return [_thawed(element) for element in value]
    if type(value) is FrozenDict:
        return {key: _thawed(element) for key, element in value.items()}
    return copy.copy(value) if type(value) is FrozenSet or _native._is_frozen(value) else value


def _key(key: Any) -> Any:
    return as_key(key) if isinstance(key, list | set | tuple | Record) else key


def _elements(values: Iterable[Any]) -> Any:
    """An array stays as it is, to be copied in one piece."""
    return values if hasattr(values, "__dlpack__") else list(values)


def _on_copy(operation: Callable[..., Any], *, is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: Any, other: Any) -> Any:
        operands = self.copy(), other.copy() if isinstance(other, _View) else other
        return operation(*(reversed(operands) if is_reflected else operands))

    return method


class _View(_native._View):
    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]
    copy: Callable[[], Any]

    def __eq__(self, other: object) -> bool:
        return bool(_live_copy(self) == _value(other))

    def __repr__(self) -> str:
        return repr(_live_copy(self))

    def __copy__(self) -> Any:
        return self.copy()

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return _live_copy(self).__reduce_ex__(protocol)


class LiveList(_View, MutableSequence[Any]):
    """A C++ sequence, with the methods of a list."""

    __slots__ = ()
    __add__, __radd__ = _on_copy(operator.add), _on_copy(operator.add, is_reflected=True)
    __mul__ = __rmul__ = _on_copy(operator.mul)
    __lt__, __le__ = _on_copy(operator.lt), _on_copy(operator.le)
    __gt__, __ge__ = _on_copy(operator.gt), _on_copy(operator.ge)

    def copy(self) -> list[Any]:
        return _native._live_contents(self, False)

    def __iter__(self) -> Iterator[Any]:
        return _native._live_iterator(self)

    def __reversed__(self) -> Iterator[Any]:
        return iter(self.copy()[::-1])

    def index(self, value: Any, start: int = 0, stop: int = sys.maxsize) -> int:
        within = range(len(self))[start:stop]
        for index, each in itertools.islice(enumerate(self), within.start, within.stop):
            if each is value or each == value:
                return index
        raise ValueError(f"{value!r} is not in the list")

    def _slice(self, where: slice) -> list[Any]:
        indices = range(len(self))[where]
        is_short = len(indices) * 8 < len(self)
        return [self[index] for index in indices] if is_short else self.copy()[where]

    def __setitem__(self, where: Any, value: Any) -> None:
        if not isinstance(where, slice):
            return _native._live_set(self, operator.index(where), value)
        values = _elements(value)
        count = len(self)
        indices = range(count)[where]
        if indices.step == 1:
            splices = [(indices.start, len(indices), values)]
        elif len(values) == len(indices):
            splices = [(index, 1, [each]) for index, each in zip(indices, values, strict=True)]
        else:
            raise ValueError(f"expected {len(indices)} elements for the slice, found {len(values)}")
        return _native._live_rearrange(self, count, [], splices)

    def __delitem__(self, where: Any) -> None:
        count = len(self)
        indices = range(count)[where]
        if isinstance(indices, int):
            indices = range(indices, indices + 1)
        if indices.step == 1:
            _native._live_rearrange(self, count, [], [(indices.start, len(indices), [])])
        else:
            kept = [index for index in range(count) if index not in indices]
            _native._live_rearrange(self, count, [*kept, *indices], [(len(kept), len(indices), [])])

    def insert(self, index: SupportsIndex, value: Any) -> None:
        _native._live_insert(self, operator.index(index), value, False)

    def append(self, value: Any) -> None:
        _native._live_insert(self, sys.maxsize, value, False)

    def extend(self, values: Iterable[Any]) -> None:
        _native._live_insert(self, sys.maxsize, _elements(values), True)

    def pop(self, index: SupportsIndex = -1) -> Any:
        return _thawed(_native._live_pop(self, operator.index(index)))

    def clear(self) -> None:
        del self[:]

    def reverse(self) -> None:
        count = len(self)
        _native._live_rearrange(self, count, list(reversed(range(count))), [])

    def sort(self, *, key: Callable[[Any], Any] | None = None, reverse: bool = False) -> None:
        keys = self.copy() if key is None else list(map(key, self.copy()))
        order = sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)
        _native._live_rearrange(self, len(keys), order, [])

    def __imul__(self, times: SupportsIndex) -> LiveList:  # type: ignore[misc]
        repeats = operator.index(times) - 1
        if repeats < 0:
            self.clear()
        self.extend(self.copy() * repeats)
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy as np  # Only NumPy calls this.

        if copy is False:
            raise ValueError("an array cannot view a C++ container, which may move its elements")
        numbers = _native._live_numbers(self)
        return np.asarray(numbers.numpy() if numbers.defined else _live_copy(self), dtype)


class _Table(_View):
    __slots__ = ()

    def __contains__(self, key: object) -> bool:
        return _native._live_contains(self, key)

    def __iter__(self) -> Iterator[Any]:
        count, keys = len(self), []
        for index in range(count):
            if index == 1:  # Often only the first is wanted.
                keys = _native._live_contents(self, True)
            yield _key(keys[index] if index else _native._live_outer_key(self, False))
            if len(self) != count:
                raise RuntimeError("the container changed size during iteration")

    def clear(self) -> None:
        _live_update(self, _native._live_contents(self, True), [])


class _Values(ValuesView[Any]):
    __slots__ = ()
    _mapping: LiveDict

    def __iter__(self) -> Iterator[Any]:
        return iter(_native._live_contents(self._mapping, False))

    def __reversed__(self) -> Iterator[Any]:
        return iter(list(self)[::-1])


class _Items(ItemsView[Any, Any]):
    __slots__ = ()
    _mapping: LiveDict

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return zip(self._mapping, self._mapping.values(), strict=True)

    def __reversed__(self) -> Iterator[tuple[Any, Any]]:
        return iter(list(self)[::-1])


class LiveDict(_Table, MutableMapping[Any, Any]):
    """A C++ map, with the methods of a dict. It has the map's order."""

    __slots__ = ()
    __or__, __ror__ = _on_copy(operator.or_), _on_copy(operator.or_, is_reflected=True)

    def copy(self) -> dict[Any, Any]:
        return dict(self.items())

    def values(self) -> ValuesView[Any]:
        return _Values(self)

    def items(self) -> ItemsView[Any, Any]:
        return _Items(self)

    def __reversed__(self) -> Iterator[Any]:
        return iter(list(self)[::-1])

    def __setitem__(self, key: Any, value: Any) -> None:
        _live_update(self, [], [(key, value)])

    def __delitem__(self, key: Any) -> None:
        if key not in self:
            raise KeyError(key)
        _live_update(self, [key], [])

    def pop(self, key: Any, default: Any = _MISSING) -> Any:
        try:
            return _thawed(_native._live_pop(self, key))
        except KeyError:
            if default is _MISSING:
                raise
            return default

    def popitem(self) -> tuple[Any, Any]:
        key = _native._live_outer_key(self, True)
        return _key(key), self.pop(key)

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]  # The map holds a copy of `default`.

    def update(self, other: Any = (), /, **named: Any) -> None:
        if isinstance(other, Mapping):
            other = other.items()
        elif hasattr(other, "keys"):
            other = dict(other).items()
        _live_update(self, [], [(key, value) for key, value in (*other, *named.items())])

    def __ior__(self, other: Any) -> LiveDict:  # type: ignore[misc]
        self.update(other)
        return self


def _as_set(name: str) -> Callable[..., Any]:
    def method(self: LiveSet, *others: Iterable[Any]) -> Any:
        return getattr(self.copy(), name)(*others)

    return method


def _in_place(change: Callable[[LiveSet, Any], None]) -> Callable[..., Any]:
    def method(self: LiveSet, other: Set[Any]) -> LiveSet:
        if not isinstance(other, Set):
            raise TypeError(f"expected a set, found {type(other).__name__}")
        change(self, other)
        return self

    return method


class LiveSet(_Table, MutableSet[Any]):
    """A C++ set, with the methods of a set."""

    __slots__ = ()
    union, intersection = _as_set("union"), _as_set("intersection")
    difference, symmetric_difference = _as_set("difference"), _as_set("symmetric_difference")
    issubset, issuperset = _as_set("issubset"), _as_set("issuperset")

    @classmethod
    def _from_iterable(cls, elements: Iterable[Any]) -> set[Any]:
        return set(elements)

    def copy(self) -> set[Any]:
        return set(self)

    def _change(self, removed: Iterable[Any], added: Iterable[Any] = ()) -> None:
        _live_update(self, list(removed), [(element, None) for element in added])

    def add(self, value: Any) -> None:
        self._change((), [value])

    def discard(self, value: Any) -> None:
        self._change([value])

    def pop(self) -> Any:
        return _key(_native._live_pop(self, _native._live_outer_key(self, True)))

    def update(self, *others: Iterable[Any]) -> None:
        self._change((), [element for other in others for element in other])

    def difference_update(self, *others: Iterable[Any]) -> None:
        self._change(element for other in others for element in other)

    def intersection_update(self, *others: Iterable[Any]) -> None:
        stored = (
            [_key(_native._live_item(self, each)) for each in other if each in self]
            for other in others
        )
        self._change(self.difference(self.intersection(*stored)))

    def symmetric_difference_update(self, other: Iterable[Any]) -> None:
        given = list(other)
        self._change(given, [element for element in given if element not in self])

    __ior__, __isub__ = _in_place(update), _in_place(difference_update)
    __iand__, __ixor__ = _in_place(intersection_update), _in_place(symmetric_difference_update)
