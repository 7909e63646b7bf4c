"""Tensors, parameters, property bags and scopes as tables for notebooks.

The colours are the page's own, or translucent grey, so the tables suit light and dark themes. The
styles are inline, as some viewers drop a style sheet.
"""

import enum
import html
import inspect
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from statekit._display.summary import counted, describe, size_text, type_name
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
from statekit._records import Record
from statekit._text import brief, printable

MOST_ROWS = 40  # For each scope, and for a property bag.
MOST_SCOPES = 5
MOST_CHARACTERS = 80
EDGE = 4  # Rows and columns at each end of a tensor.
# NumPy needs ml_dtypes for the narrow floats, so up to this many elements are widened instead.
MOST_WIDENED = 1 << 16

_CELL = "padding:3px 10px;border:0;border-bottom:1px solid #8884;vertical-align:top;"
_CODE = "font-family:monospace;"
_LEFT = "text-align:left;white-space:nowrap;"
_WRAPPED = "text-align:left;overflow-wrap:break-word;"
_RIGHT = "text-align:right;white-space:nowrap;"
_DIM = "opacity:.7;font-weight:normal;"
_COLUMNS = {"name": _LEFT, "type": _LEFT, "size": _RIGHT, "content": _WRAPPED}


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


def _summary(tensor: Tensor | None) -> str:
    if tensor is None or not tensor.defined:
        return "no value" if tensor is None else "undefined"
    place = "" if tensor.device is Device.CPU else f" on GPU {tensor.device_id}"
    return f"{describe(tensor)}{place}"


def _size(tensor: Tensor | None) -> str:
    return size_text(tensor.nbytes) if tensor is not None and tensor.defined else ""


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def _ends(size: int) -> list[int | None]:
    """The indices to show, with None for the gap."""
    if size <= 2 * EDGE + 1:
        return list(range(size))
    return [*range(EDGE), None, *range(size - EDGE, size)]


def _number_format(numbers: Iterable[Any]) -> str:
    """One format for all, so that the decimal points line up."""
    sizes = [abs(each) for each in numbers if isinstance(each, float | complex)]
    if not sizes:
        return ""
    largest = max(filter(math.isfinite, sizes), default=0)
    return ".4f" if largest == 0 or 0.01 <= largest < 1e5 else ".4e"


def _elements(tensor: Tensor | None) -> Iterator[Sequence[str]]:
    """The corners of the tensor's first matrix. No other element is read."""
    if (
        tensor is None
        or not tensor.defined
        or tensor.device is not Device.CPU
        or not tensor.numel()
    ):
        return
    if tensor.dtype.name.startswith(("BFloat", "Float8")) and tensor.numel() <= MOST_WIDENED:
        tensor = tensor.to("float32")
    try:
        array: Any = tensor.numpy()
    except (Error, ImportError) as error:
        yield [_cell(error, _WRAPPED + _DIM)]
        return
    first = (0,) * (array.ndim - 2)
    matrix = array[first] if array.ndim > 1 else array[(None,) * (2 - array.ndim)]
    rows, columns = map(_ends, matrix.shape)
    numbers = {at: matrix.item(at) for at in itertools.product(rows, columns) if None not in at}
    spec = _number_format(numbers.values())

    def label(index: object) -> str:
        return _cell("…" if index is None else index, _CODE + _RIGHT + _DIM, "th")

    corner = [label(f"[{'0, ' * len(first)}:, :]" if first else "")] if array.ndim > 1 else []
    if array.ndim:
        yield [*corner, *map(label, columns)]
    for row in rows:
        texts = (format(numbers[row, at], spec) if (row, at) in numbers else "…" for at in columns)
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


def _facts(content: object) -> tuple[str, str, str]:
    """The type, the size and the gist of what a variable or an entry holds."""
    kind = "function" if inspect.isroutine(content) else type_name(content)
    match content:
        case Tensor():
            return kind, _size(content), _summary(content)
        case ParamValue():
            return kind, _size(content.value), _joined(_summary(content.value), *_flags(content))
        case Scope() | Property():
            return kind, "", _count(content)
        case Record():
            fields = itertools.islice(vars(content).items(), 16)
            return kind, "", _joined(*(f"{name}={brief(field)}" for name, field in fields))
        case enum.Enum():
            return kind, "", str(content.name)
        case float():
            return kind, "", repr(float(f"{content:.7g}"))
        case list():
            return "list", counted(len(content), "item"), brief(content[:16])
    return kind, "", brief(content)


def _variable_facts(variable: Variable) -> tuple[str, str, str]:
    if variable.empty():
        return "", "", "empty"
    try:
        # On the variable itself, `get` would commit loaded data to a class, and so change what is
        # saved later.
        return _facts(DataConverter().convert_deferred(variable).to_python().get())
    except Error:
        return "", "", repr(variable)


def _count(holder: Scope | Property) -> str:
    return counted(holder.size(), "variable" if isinstance(holder, Scope) else "item")


def _row(name: object, facts: tuple[str, str, str], style: str = "") -> list[str]:
    texts = zip((name, *facts), _COLUMNS.values(), strict=True)
    return [_cell(text, _CODE + column + style) for text, column in texts]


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
            yield _note(f"{title}: {_count(level)}", "background:#8882")
        for name in names[:MOST_ROWS]:
            if (variable := level.get_local_var(name)) is not None:
                if depth and scope.get_var(name) is not variable:
                    yield _row(f"{name} (shadowed)", _variable_facts(variable), _DIM)
                else:
                    yield _row(name, _variable_facts(variable))
        if len(names) > MOST_ROWS:
            yield _note(f"… {len(names) - MOST_ROWS:,} more")
        level = level.parent
    if level is not None:
        yield _note("… more ancestors")


def _property_rows(bag: Property) -> Iterator[list[str]]:
    yield _heading()
    for name in itertools.islice(bag, MOST_ROWS):
        yield _row(name, _facts(bag[name]))
    if len(bag) > MOST_ROWS:
        yield _note(f"… {len(bag) - MOST_ROWS:,} more")
    if unnamed := bag.size() - len(bag):
        yield _note(f"… {unnamed:,} without a name")


def render(obj: Tensor | ParamValue | Property | Scope) -> str:
    if isinstance(obj, Tensor):
        return _table("Tensor", _joined(_summary(obj), _size(obj)), _elements(obj))
    if isinstance(obj, ParamValue):
        summary = _joined(_summary(obj.value), _size(obj.value), *_flags(obj))
        return _table(f"ParamValue {obj.name!r}", summary, _elements(obj.value))
    if isinstance(obj, Property):
        return _table("Property", _count(obj), _property_rows(obj) if obj.size() else ())
    is_empty = not obj.size() and obj.parent is None
    return _table("Scope", _count(obj), () if is_empty else _scope_rows(obj))
