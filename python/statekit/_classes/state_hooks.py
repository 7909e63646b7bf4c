"""Classes that say themselves what their state is, or for which `register` was told."""

import collections
import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from statekit._classes.field_classes import is_plain, own_attributes, set_attributes
from statekit._errors import ConversionError

_WHOLE = "__state__"
"""The one field of a state that is no dict of names, as in a record from a pickle."""

# Their methods only pass the fields on.
_LIBRARIES = ("dataclasses", "attr", "pydantic", "builtins")
# Pickle stores their content beside the state.
_CONTAINERS = (
    dict,
    list,
    tuple,
    set,
    frozenset,
    collections.deque,
    str,
    bytes,
    bytearray,
    int,
    float,
)

_is_reentered: dict[tuple[int, int], bool] = {}
"""For each call of a ``get_state`` that is under way, by its thread and its instance."""


class StateHooks(NamedTuple):
    get_state: Callable[[Any], Any]
    from_state: Callable[[Any], Any]

    def fields_of(self, instance: object) -> dict[str, Any] | None:
        """None if ``get_state`` itself saves the instance, whose state is then its own fields."""
        call = threading.get_ident(), id(instance)
        if call in _is_reentered:
            _is_reentered[call] = True
            return None
        _is_reentered[call] = False
        try:
            state = self.get_state(instance)
        finally:
            is_reentered = _is_reentered.pop(call)
        if is_reentered:
            return None
        has_names = type(state) is dict and all(type(name) is str for name in state)
        return state if has_names and _WHOLE not in state else {_WHOLE: state}

    def instance_from(self, fields: dict[str, Any]) -> Any:
        return self.from_state(fields[_WHOLE] if fields.keys() == {_WHOLE} else fields)


def _has_own(cls: type, method: str) -> bool:
    found = getattr(cls, method, None)
    module = getattr(found, "__module__", None) or getattr(found, "__objclass__", cls).__module__
    return found is not None and module.partition(".")[0] not in _LIBRARIES


def _restore(cls: Any, state: Any) -> Any:
    """As pickle does."""
    instance = cls.__new__(cls)
    if state is not None and _has_own(cls, "__setstate__"):
        instance.__setstate__(state)
        return instance
    for part in state if type(state) is tuple and len(state) == 2 else (state,):
        if not isinstance(part, dict | None) or set_attributes(instance, part or {}):
            raise ConversionError(
                f"expected a dict of the attributes of {cls.__name__}, which has no __setstate__"
            )
    return instance


def own_hooks(cls: type) -> StateHooks | None:
    """From ``__getstate__`` and ``__setstate__``, if the class has them and they are enough."""
    gets, sets = _has_own(cls, "__getstate__"), _has_own(cls, "__setstate__")
    if not (gets or sets) or issubclass(cls, _CONTAINERS):
        return None
    others = ("__reduce__", "__reduce_ex__", "__getnewargs__", "__getnewargs_ex__")
    if not is_plain(cls) and (
        any(_has_own(cls, method) for method in others) or issubclass(cls, BaseException)
    ):
        return None
    get_state = cast(Any, cls).__getstate__ if gets else own_attributes
    return StateHooks(get_state, functools.partial(_restore, cls))
