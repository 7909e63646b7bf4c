"""Tensors, parameters, property bags and scopes as tables for notebooks.

The colours are the page's own, or translucent grey, so the tables suit light and dark themes. The
styles are inline, as some viewers drop a style sheet.
"""

import html
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from statekit._errors import Error
from statekit._native import (
    DataConverter,
    Device,
    ParamValue,
    Property,
    Scope,
    Tensor,
    Variable,
)
from statekit._tree import brief, counted, dtype_text, printable, size_text, type_name

MOST_ROWS = 40  # For each scope, and for a property bag.
MOST_SCOPES = 5
MOST_CHARACTERS = 80
EDGE = 4  # Rows and columns at each end of a tensor.
# NumPy needs ml_dtypes for the narrow floats, so up to this many elements are widened instead.
MOST_WIDENED = 1 << 16

_CELL = "padding:3px 10px;border:0;border-bottom:1px solid #8884;vertical-align:top;"
_CODE = "font-family:monospace;"
_LEFT = "text-align:left;overflow-wrap:anywhere;"
_RIGHT = "text-align:right;white-space:nowrap;"
_DIM = "opacity:.7;font-weight:normal;"
_COLUMNS = {
    "name": _LEFT,
    "type": _LEFT + "white-space:nowrap;",
    "dtype": _LEFT + "white-space:nowrap;",
    "shape": _LEFT + "white-space:nowrap;",
    "size": _RIGHT,
    "details": _LEFT,
}


def _text(text: object, most: int = MOST_CHARACTERS) -> str:
    whole = str(text)
    cut = printable(whole[:most]) + ("…" if len(whole) > most else "")
    # Notebooks would read what lies between two dollar signs in one text node as mathematics.
    return html.escape(cut).replace("$", "<span>$</span>")


def _cell(text: object, style: str, tag: str = "td", span: int = 1) -> str:
    columns = f' colspan="{span}"' if span > 1 else ""
    return f'<{tag}{columns} style="{_CELL}{style}">{_text(text)}</{tag}>'


def _table(title: str, summary: str, rows: Iterable[Iterable[str]]) -> str:
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    style = "border-collapse:collapse;margin:0;color:inherit;font-size:90%;table-layout:auto"
    return (
        f'<div style="overflow-x:auto"><div style="margin:4px 0"><b>{_text(title)}</b> '
        f'<span style="{_DIM}">{_text(summary, 400)}</span></div>'
        + (f'<table style="{style}">{body}</table>' if body else "")
        + "</div>"
    )


def _device_text(tensor: Tensor) -> str:
    return "" if tensor.device is Device.CPU else f"on GPU {tensor.device_id}"


def _summary(tensor: Tensor | None) -> str:
    if tensor is None or not tensor.defined:
        return "no value" if tensor is None else "undefined"
    parts = f"{dtype_text(tensor)} {list(tensor.shape)}", size_text(tensor.nbytes)
    return ", ".join(filter(None, (*parts, _device_text(tensor))))


def _ends(size: int) -> list[int | None]:
    """The indices to show, with None for the gap."""
    if size <= 2 * EDGE + 1:
        return list(range(size))
    return [*range(EDGE), None, *range(size - EDGE, size)]


def _number(element: Any) -> str:
    return format(element, ".5g") if isinstance(element, float | complex) else str(element)


def _elements(tensor: Tensor | None) -> Iterator[Sequence[str]]:
    """The corners of the tensor's first matrix. No other element is read."""
    if tensor is None or not tensor.defined or _device_text(tensor) or not tensor.numel():
        return
    is_narrow = tensor.dtype.name.startswith(("BFloat", "Float8"))
    try:
        array = (
            tensor.to("float32") if is_narrow and tensor.numel() <= MOST_WIDENED else tensor
        ).numpy()
    except (Error, ImportError) as error:
        yield [_cell(error, _LEFT + _DIM)]
        return
    if array.ndim == 0:
        yield [_cell(_number(array.item()), _CODE + _RIGHT)]
        return
    first = (0,) * (array.ndim - 2)
    matrix = array[first] if array.ndim > 1 else array[None]
    columns = _ends(matrix.shape[1])

    def label(index: object) -> str:
        return _cell("…" if index is None else index, _CODE + _RIGHT + _DIM, "th")

    corner = [label(f"[{'0, ' * len(first)}:, :]" if first else "")] if array.ndim > 1 else []
    yield [*corner, *map(label, columns)]
    for row in _ends(matrix.shape[0]):
        texts = (
            "…" if row is None or at is None else _number(matrix.item(row, at)) for at in columns
        )
        yield [label(row)] * len(corner) + [_cell(text, _CODE + _RIGHT) for text in texts]


def _flags(parameter: ParamValue) -> list[str]:
    flags = {
        "requires_grad": parameter.requires_grad,
        "frozen": not parameter.requires_grad,
        "layerwise_parallel": parameter.layerwise_parallel,
        "a clone": parameter.cloned,
        counted(len(parameter.be_cloned_index), "clone"): parameter.be_cloned,
    }
    return [name for name, holds in flags.items() if holds]


def _row(name: str, kind: str, tensor: Tensor | None, details: str, style: str = "") -> list[str]:
    facts = ["", "", ""]
    if tensor is not None and tensor.defined:
        facts = [dtype_text(tensor), str(list(tensor.shape)), size_text(tensor.nbytes)]
        details = ", ".join(filter(None, (_device_text(tensor), details)))
    texts = zip((name, kind, *facts, details), _COLUMNS.values(), strict=True)
    return [_cell(text, _CODE + column + style) for text, column in texts]


def _content_row(name: str, content: object, style: str = "") -> list[str]:
    if isinstance(content, Tensor):
        return _row(name, "Tensor", content, "" if content.defined else "undefined", style)
    if isinstance(content, ParamValue):
        return _row(name, "ParamValue", content.value, ", ".join(_flags(content)), style)
    if isinstance(content, Scope | Property):
        size = counted(content.size(), "variable" if isinstance(content, Scope) else "item")
        return _row(name, type_name(content), None, size, style)
    return _row(name, type_name(content).removeprefix("Frozen"), None, brief(content), style)


def _variable_row(name: str, variable: Variable, style: str) -> list[str]:
    if variable.empty():
        return _row(name, "", None, "empty", style)
    try:
        # `get` would commit loaded data to a class, and so change what is saved later.
        content = DataConverter().convert_deferred(variable).to_python().get()
    except Error:
        return _row(name, "", None, repr(variable), style)
    return _content_row(name, content, style)


def _heading() -> list[str]:
    return [_cell(name, style + "border-color:#888", "th") for name, style in _COLUMNS.items()]


def _note(text: str, style: str = _DIM) -> list[str]:
    return [_cell(text, _LEFT + style, span=len(_COLUMNS))]


def _scope_rows(scope: Scope) -> Iterator[list[str]]:
    yield _heading()
    level: Scope | None = scope
    for depth in range(MOST_SCOPES):
        if level is None:
            return
        names = level.local_var_names()
        if depth:
            title = "parent" if depth == 1 else f"ancestor {depth}"
            yield _note(f"{title}: {counted(len(names), 'variable')}", "background:#8882")
        for name in names[:MOST_ROWS]:
            if (variable := level.get_local_var(name)) is not None:
                shadowed = depth > 0 and scope.get_var(name) is not variable
                label = name if isinstance(name, str) else repr(name)
                yield _variable_row(
                    f"{label} (shadowed)" if shadowed else label, variable, _DIM * shadowed
                )
        if len(names) > MOST_ROWS:
            yield _note(f"… {len(names) - MOST_ROWS:,} more")
        level = level.parent
    if level is not None:
        yield _note("… more ancestors")


def _property_rows(bag: Property) -> Iterator[list[str]]:
    yield _heading()
    for name in itertools.islice(bag, MOST_ROWS):
        yield _content_row(name, bag[name])
    if len(bag) > MOST_ROWS:
        yield _note(f"… {len(bag) - MOST_ROWS:,} more")
    if unnamed := bag.size() - len(bag):
        yield _note(f"… {unnamed:,} without a name")


def render(obj: Tensor | ParamValue | Property | Scope) -> str:
    if isinstance(obj, Tensor):
        return _table("Tensor", _summary(obj), _elements(obj))
    if isinstance(obj, ParamValue):
        summary = ", ".join([_summary(obj.value), *_flags(obj)])
        return _table(f"ParamValue {obj.name!r}", summary, _elements(obj.value))
    if isinstance(obj, Property):
        rows = _property_rows(obj) if obj.size() else ()
        return _table("Property", counted(obj.size(), "item"), rows)
    rows = _scope_rows(obj) if obj.size() or obj.parent is not None else ()
    return _table("Scope", counted(obj.size(), "variable"), rows)
