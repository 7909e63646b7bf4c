"""The parts of ``Property`` that are written in Python."""

import io
from collections.abc import ItemsView, KeysView, ValuesView
from typing import Any

from statekit._saving import save


def paddle_bytes(bag: object) -> bytes:
    save(file := io.BytesIO(), bag, format="paddle-meta")
    return file.getvalue()


class PropertyValues(ValuesView[Any]):
    """A mapping's view of the values, which also gives, by name, a Variable that holds a copy."""

    __slots__ = ()
    _mapping: Any

    def __getitem__(self, name: str) -> Any:
        return self._mapping._variable(name)

    def keys(self) -> KeysView[str]:
        return KeysView(self._mapping)

    def items(self) -> ItemsView[str, Any]:
        return ItemsView(self._mapping.variables())
