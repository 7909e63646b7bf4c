"""The parts of ``DataConverter`` that only inspect Python objects."""

import ast
import atexit
import inspect
import operator
import types
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from statekit._errors import ConversionError


def classes(given: Any) -> tuple[type, ...]:
    """One class or several, as a tuple."""
    found = tuple(given) if isinstance(given, list | tuple | set | frozenset) else (given,)
    for cls in found:
        _require_class(cls)
    return found


def module_names(given: Any) -> list[str]:
    """The names of one module or several, each given by itself or by name."""
    modules = [given] if isinstance(given, str | types.ModuleType) else given
    return [each if isinstance(each, str) else each.__name__ for each in modules]


def require_callable(given: Any, role: str) -> None:
    if not callable(given):
        raise ConversionError(f"{role}: expected a callable, found {type(given).__name__}")


def _require_class(given: object) -> None:
    if not isinstance(given, type):
        raise ConversionError(f"expected a class, found {type(given).__name__}")


def check_converter(cls: type, convert: object) -> None:
    _require_class(cls)
    require_callable(convert, f"the converter for {cls.__name__}")
    if cls in (type(None), bool, int, float, str, bytes, list, tuple, dict):
        raise ConversionError(f"the conversion of {cls.__name__} is fixed; use a subclass")


def name_of(obj: object) -> str:
    """The name of a function, a method, a cell or a primitive."""
    name = getattr(obj, "__qualname__", None) or getattr(obj, "name", None)
    return name if isinstance(name, str) else type(obj).__name__


def entry_point(obj: Any) -> object:
    """What to call in order to run a function, a cell or a primitive."""
    method = getattr(obj, "__parse_method__", None)
    if isinstance(method, str):
        return getattr(obj, method)
    return obj if callable(obj) else getattr(obj, "construct", None) or getattr(obj, "forward", obj)


def with_signature(primitive: object) -> Callable[..., object]:
    """Calls ``primitive`` with every parameter filled in, by position if it can be."""
    target: Any = entry_point(primitive)
    try:
        signature = inspect.signature(target)
    except (TypeError, ValueError) as error:
        raise ConversionError(f"{name_of(primitive)} has no signature to use: {error}") from None

    def checked(*args: object, **kwargs: object) -> object:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise ConversionError(f"{name_of(primitive)}(): {error}") from None
        bound.apply_defaults()
        return target(*bound.args, **bound.kwargs)

    return checked


def checked_bprop(cell: object) -> object:
    """The cell's ``bprop``, which must have room for the output and its gradient."""
    bprop = getattr(cell, "bprop", None)
    if not callable(bprop):
        raise ConversionError(f"expected an object with a bprop method, found {name_of(cell)}")
    signature = inspect.signature(bprop)
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    positional = sum(kind < inspect.Parameter.VAR_POSITIONAL for kind in kinds)
    if positional < 2 and inspect.Parameter.VAR_POSITIONAL not in kinds:
        raise ConversionError(
            f"expected {name_of(cell)}.bprop(inputs..., out, dout), found bprop{signature}"
        )
    return bprop


def obj_key(obj: Any) -> tuple[str, str]:
    """An id that is unique while ``obj`` lives, and a key that objects built alike share."""
    cls = type(obj)
    name = getattr(obj, "__name__", None)
    tag = cls.__name__ + name if isinstance(name, str) else f"{cls.__module__}.{cls.__qualname__}"
    key = f"{tag}{obj.cell_init_args}_ID" if hasattr(obj, "cell_init_args") else ""
    if not isinstance(obj, types.MethodType):
        return f"{tag}_ID{id(obj)}", key
    # Each access makes a new method object, so only its parts have lasting addresses.
    return f"{type(obj.__self__).__name__}_ID{id(obj.__self__)}{tag}_ID{id(obj.__func__)}", key


class ObjKey(NamedTuple):
    """What ``DataConverter.obj_key`` gives. As a key of the cache, it stands for its ``id``."""

    id: str
    key: str


class Cache:
    """What one converter remembers. It holds each object that it gave an id, so no id is reused."""

    def __init__(self) -> None:
        self.objects: dict[str, object] = {}
        self.values: dict[str, object] = {}
        self.functions: dict[str, object] = {}
        self.graphs: dict[str, list[object]] = {}
        _caches.add(self)

    def obj_key(self, obj: object) -> tuple[str, str]:
        identity, key = obj_key(obj)
        if identity not in self.objects:
            self.objects[identity] = obj
            # Whatever is filed here came with an id from before `clear`, perhaps another object's.
            for table in (self.values, self.functions, self.graphs):
                table.pop(identity, None)
        return identity, key

    def function(self, obj: object) -> object:
        return self.functions.get(self.obj_key(obj)[0])

    def add_function(self, obj: object, function: object, is_graph: bool) -> object:
        """Of two threads that built one function, both get the first."""
        identity, key = self.obj_key(obj)
        kept = self.functions.setdefault(identity, function)
        if is_graph and key and kept is function:
            self.add_graph(key, function)
        return kept

    def add_graph(self, key: str, graph: object) -> None:
        self.graphs.setdefault(key, []).append(graph)

    def clear(self) -> None:
        # The old tables die last: an object's finalizer may use the converter.
        old = self.objects, self.values, self.functions, self.graphs
        self.objects, self.values, self.functions, self.graphs = {}, {}, {}, {}
        del old


_caches: "weakref.WeakSet[Cache]" = weakref.WeakSet()


@atexit.register
def _clear_caches() -> None:
    for cache in list(_caches):
        cache.clear()


def instantiate(cls: type, args: Iterable[object]) -> object:
    """Calls ``cls``. Each dict among ``args`` gives keyword arguments."""
    _require_class(cls)
    positional = []
    keywords: dict[str, object] = {}
    for argument in args:
        if not isinstance(argument, dict):
            positional.append(argument)
        elif repeated := keywords.keys() & argument.keys():
            raise ConversionError(f"{cls.__name__}(): {min(repeated)}: it was given twice")
        else:
            keywords.update(argument)
    return cls(*positional, **keywords)


def evaluate(
    script: str, scopes: tuple[Mapping[str, Any] | None, ...], is_stub: Callable[[object], bool]
) -> object:
    """The value of one expression, with its stubs resolved. The caller's dicts are not changed."""
    if len(scopes) != 2:
        raise ValueError(f"expected (globals, locals), found {len(scopes)} items")
    seen: dict[int, object] = {}

    def resolved(obj: Any) -> object:
        if type(obj) not in (tuple, list, dict):
            return obj.stub_sync() if is_stub(obj) else obj
        if id(obj) not in seen:
            seen[id(obj)] = obj
            old = list(obj.values() if type(obj) is dict else obj)
            new = [resolved(child) for child in old]
            if any(map(operator.is_not, old, new)):
                seen[id(obj)] = type(obj)(zip(obj, new, strict=True) if type(obj) is dict else new)
        return seen[id(obj)]

    # One namespace, or a comprehension or a lambda in the script would not see the locals.
    return resolved(eval(script, {**(scopes[0] or {}), **(scopes[1] or {})}))


def script_id_attrs(script: str) -> list[str]:
    """Every name in ``script``, and every chain of attributes that starts at a name."""
    found = set()
    for node in ast.walk(ast.parse(script.lstrip(" \t"))):
        parts = []
        while isinstance(node, ast.Attribute):
            parts.append(node.attr)
            node = node.value
        if isinstance(node, ast.Name):
            found.add(".".join([node.id, *reversed(parts)]))
    return sorted(found)
