"""The parts of a checkpoint that ``--select`` and ``--tensors-only`` keep."""

import collections
import difflib
from typing import Any

from statekit import DType, EncodeError, NotFoundError, Record, Tensor
from statekit._display.summary import (
    BYTES_FOR_A_NAME,
    VERSIONS,
    Tree,
    all_parts,
    attributes,
    children,
    dotted,
    key_text,
)
from statekit._text import brief, name_text

# Records whose bytes are known to be no array's.
_PLAIN_RECORDS = ("datetime.", "pathlib.", "argparse.Namespace", "types.SimpleNamespace")
# Where a pickle has what an object gave for itself, as opposed to its attributes.
_RAW_FIELDS = ("__args__", "__kwargs__", "__state__", "__states__")
_LONGEST_DIGEST = 64


def _versions_of(node: object) -> dict[str, Any]:
    versions = attributes(node).get(VERSIONS)
    if not isinstance(versions, dict):
        return {}
    return {module: about for module, about in versions.items() if isinstance(module, str)}


def _state_dict(items: dict[str, Any], versions: dict[str, Any]) -> dict[str, Any]:
    if not versions:
        return items
    state = collections.OrderedDict(items)
    setattr(state, VERSIONS, collections.OrderedDict(versions))
    return state


def _under(name: str, named: dict[str, Any]) -> dict[str, Any]:
    prefix = f"{name}."
    return {key.removeprefix(prefix): named[key] for key in named if key.startswith(prefix)}


def select(node: Any, name: str) -> Any:
    """The part with this dotted name; among flat keys, all that start with it."""
    while True:
        named = {key_text(key): child for key, child in children(node)}
        if name in named:
            return named[name]
        if below := _under(name, named):
            versions = _versions_of(node)
            own = {"": versions[name]} if name in versions else {}
            return _state_dict(below, own | _under(name, versions))
        if (key := next((key for key in named if name.startswith(f"{key}.")), None)) is None:
            break
        node, name = named[key], name.removeprefix(f"{key}.")
    close = difflib.get_close_matches(name, list(named), n=1)
    hint = f"did you mean {brief(close[0])}?" if close else f"the names are {brief(list(named))}"
    raise NotFoundError(f"nothing is named {name!r}; {hint}")


class _HiddenWeights:
    """Finds the weights that are no leaves of a tree. It looks at each shared part once."""

    def __init__(self) -> None:
        self._checked: set[int] = set()
        self._without_tensors: set[int] = set()
        self._without_bytes: dict[int, set[int]] = collections.defaultdict(set)

    def find_in(self, node: Any, is_leaf: bool) -> str | None:
        if isinstance(node, Tensor) or id(node) in self._checked:
            return None
        self._checked.add(id(node))
        if isinstance(node, Record) and self._is_opaque_array(node):
            return f"what may be weights in this {name_text(node.type_name)}"
        keys = [key for key, _ in children(node)]
        unnamed = [node] if is_leaf else [*keys, attributes(node).get(VERSIONS)]
        if any(isinstance(part, Tensor) for part in all_parts(unnamed, self._without_tensors)):
            return "a tensor that has no name"
        return None

    def _is_opaque_array(self, record: Record) -> bool:
        name, fields = record.type_name, vars(record)
        if name == "torch.quantized_tensor":  # Its integers mean nothing without the scale.
            return not isinstance(fields.get("scale"), Tensor)
        if name in ("statekit.PersistentId", "array.array"):
            return True
        if name.startswith(_PLAIN_RECORDS):
            return False
        looks_like_array = not fields.keys().isdisjoint((*_RAW_FIELDS, "dtype", "shape"))
        looks_like_array |= any(isinstance(field, DType) for field in fields.values())
        most = 0 if looks_like_array else _LONGEST_DIGEST
        parts = all_parts(fields.values(), self._without_bytes[most], into_records=False)
        return any(isinstance(part, bytes) and len(part) > most for part in parts)


def only_tensors(tree: Tree) -> tuple[dict[str, Any], list[str]]:
    """The tensors by dotted name, and the names of all else. It refuses to drop weights."""
    tensors, others, versions = {}, [], {}
    hidden, versions_size = _HiddenWeights(), 0
    for path, node, is_leaf in tree.walk():
        if found := hidden.find_in(node, is_leaf):
            raise EncodeError(
                f"{name_text(dotted(path)) + ': ' if path else ''}--tensors-only would drop "
                f"{found}; convert to .sk without that option, or --select another part"
            )
        for module, about in _versions_of(node).items():
            name = dotted((*path, module) if module else path)
            versions[name] = about
            versions_size += len(name) + BYTES_FOR_A_NAME
            tree.require_listable(versions_size)
        if not is_leaf:
            continue
        if not isinstance(node, Tensor):
            others.append(dotted(path))
        elif dotted(path) in tensors:
            raise EncodeError(f"two tensors have the name {brief(dotted(path))}")
        else:
            tensors[dotted(path)] = node
    return _state_dict(tensors, versions), others
