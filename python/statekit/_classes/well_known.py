"""A fixed list of well-known types, to and from the inert records that their pickles load as.

Records come from strangers. A record's name only picks a function of the table below, and each of
those checks all that it is given.
"""

import argparse
import contextlib
import datetime
import decimal
import functools
import os
import pathlib
import pickle
import re
import sys
import types
import uuid
import zoneinfo
from collections.abc import Callable
from typing import Any

from statekit._classes import well_known_arrays as arrays
from statekit._classes.annotations import qualified
from statekit._classes.record_checks import arguments, fields, require
from statekit._classes.registry import entry_for, is_registered, resolve
from statekit._devices import rebuilt_on_host
from statekit._errors import ConversionError
from statekit._records import Record
from statekit._text import printable

# No ordinary number comes near these, and they bound what one record can cost.
_MOST_DIGITS = 100_000
_MOST_RANGE_BITS = 4096

_TIMES = (datetime.datetime, datetime.date, datetime.time, datetime.timedelta, datetime.timezone)


def record_of(obj: Any) -> Record | None:
    """The record that a pickle of ``obj`` loads as; None if its exact type is not on the list."""
    cls = type(obj)
    if cls in _TIMES:
        return _call(qualified(cls), *obj.__reduce_ex__(4)[1])  # Earlier protocols drop the fold.
    if cls is zoneinfo.ZoneInfo:
        with contextlib.suppress(pickle.PicklingError):  # One that was read from a file has no key.
            key, is_cached = obj.__reduce__()[1]
            return _call("zoneinfo.ZoneInfo._unpickle", key, int(is_cached))
    if cls is decimal.Decimal and len(text := str(obj)) <= _MOST_DIGITS:
        return _call("decimal.Decimal", text)
    if cls is uuid.UUID:
        return Record("uuid.UUID", obj.__getstate__())
    if cls is range and _are_modest(obj.start, obj.stop, obj.step):
        return _call("builtins.range", obj.start, obj.stop, obj.step)
    if isinstance(obj, type) and is_registered(obj) and (entry := entry_for(obj)):
        # A checkpoint of Lightning's holds the class of its hyperparameters.
        return Record("statekit.Class", {"name": entry.name, "is_enum": entry.form == "enum"})
    return arrays.numpy_record(obj) or arrays.torch_record(obj)


def rebuild(record: Record, implicit: bool = False) -> object:
    """The object that ``record`` stands for, or else ``record``. Its fields are rebuilt already.

    What needs torch stays a record if that is not installed or, with ``implicit``, not imported.
    """
    name = record.type_name
    if name in arrays.TORCH_MAKERS:
        if not _has_torch(may_import=not implicit):
            return record
        make = arrays.TORCH_MAKERS[name]
    elif name in _MAKERS and "__global__" not in record:  # That is the class, and no instance.
        make = _MAKERS[name]
    else:
        return record
    try:
        return rebuilt_on_host(make, record)
    except (ValueError, TypeError, IndexError, ArithmeticError, RuntimeError) as error:
        reason = printable(str(error).partition("\n")[0][:200])
        raise ConversionError(f"cannot rebuild a {name}: {reason}") from None


def _has_torch(may_import: bool) -> bool:
    if may_import:
        with contextlib.suppress(ImportError):
            import torch  # noqa: F401
    return sys.modules.get("torch") is not None


def _call(name: str, *args: object) -> Record:
    return Record(name, {"__args__": args})


def _are_modest(*numbers: int) -> bool:
    return all(number.bit_length() <= _MOST_RANGE_BITS for number in numbers)


def _packed(state: str | bytes, size: int) -> bytes:
    state = state.encode() if isinstance(state, str) else state  # From Python 2.
    require(len(state) == size, f"{size} bytes", state)
    return state


def _date(record: Record) -> object:
    state = _packed(arguments(record, (str, bytes))[0], 4)
    return datetime.date(state[0] << 8 | state[1], state[2], state[3])


def _zoned(make: Callable[[bytes, Any], object], size: int, record: Record) -> object:
    zones = (datetime.tzinfo, Record, type(None))
    state, zone = arguments(record, (str, bytes), zones, optional=1)
    # Without a zone that is not on the list, such as pytz's, it would be another moment.
    return record if isinstance(zone, Record) else make(_packed(state, size), zone)


# The constructors take these bytes too, but do not check them.
def _time(state: bytes, zone: Any) -> datetime.time:
    fold, hour = divmod(state[0], 128)
    microsecond = int.from_bytes(state[3:], "big")
    return datetime.time(hour, state[1], state[2], microsecond, zone, fold=fold)


def _datetime(state: bytes, zone: Any) -> datetime.datetime:
    fold, month = divmod(state[2], 128)
    hour, minute, second = state[4:7]
    time = datetime.time(hour, minute, second, int.from_bytes(state[7:], "big"), zone, fold=fold)
    return datetime.datetime.combine(datetime.date(state[0] << 8 | state[1], month, state[3]), time)


def _timedelta(record: Record) -> object:
    return datetime.timedelta(*arguments(record, int, int, int))


def _timezone(record: Record) -> object:
    offset, name = arguments(record, datetime.timedelta, str, optional=1)
    return datetime.timezone(offset) if name is None else datetime.timezone(offset, name)


_zone_keys = functools.cache(zoneinfo.available_timezones)


def _zone(record: Record) -> object:
    key, is_cached = arguments(record, str, (int, bool))
    # ZoneInfo would take any other key for the name of a file to open or a package to import.
    if re.sub("^(posix|right)/", "", key) in _zone_keys():
        with contextlib.suppress(zoneinfo.ZoneInfoNotFoundError):
            return zoneinfo.ZoneInfo(key) if is_cached else zoneinfo.ZoneInfo.no_cache(key)
    return record


def _decimal(record: Record) -> object:
    (text,) = arguments(record, str)
    require(len(text) <= _MOST_DIGITS, f"at most {_MOST_DIGITS} digits", len(text))
    context = decimal.Context(traps=[], flags=[])
    number = decimal.Decimal(text, context)
    require(not context.flags[decimal.InvalidOperation], "a number", text)
    return number


def _uuid(record: Record) -> object:
    number, is_safe = fields(record, {"int": int, "is_safe": (int, type(None))}, optional=1)
    return uuid.UUID(int=number, is_safe=uuid.SafeUUID(is_safe))


def _range(record: Record) -> object:
    numbers = arguments(record, int, int, int)
    require(_are_modest(*numbers), f"ints of at most {_MOST_RANGE_BITS} bits", numbers)
    return range(*numbers)


def _path(cls: type[pathlib.PurePath], record: Record) -> object:
    (parts,) = fields(record, {"__args__": tuple}, optional=1)
    # A str with a lone surrogate, as in a name that is not UTF-8, loads as bytes.
    texts = [p.decode(errors="surrogatepass") if type(p) is bytes else p for p in parts or ()]
    require(all(type(text) is str for text in texts), "parts that are str", parts)
    return cls(*texts)


def _namespace(cls: type, record: Record) -> object:
    namespace = cls()
    vars(namespace).update(vars(record))
    return namespace


def _registered_class(record: Record) -> object:
    name, is_enum = fields(record, {"name": str, "is_enum": bool})
    entry = resolve(name, is_enum, None)
    return entry.cls if entry else record


_PATHS = {
    "PurePosixPath": pathlib.PurePosixPath,
    "PureWindowsPath": pathlib.PureWindowsPath,
    "PosixPath": pathlib.PurePosixPath if os.name == "nt" else pathlib.PosixPath,
    "WindowsPath": pathlib.WindowsPath if os.name == "nt" else pathlib.PureWindowsPath,
}

_MAKERS: dict[str, Callable[[Record], object]] = {
    "datetime.date": _date,
    "datetime.time": functools.partial(_zoned, _time, 6),
    "datetime.datetime": functools.partial(_zoned, _datetime, 10),
    "datetime.timedelta": _timedelta,
    "datetime.timezone": _timezone,
    "zoneinfo.ZoneInfo._unpickle": _zone,
    "decimal.Decimal": _decimal,
    "uuid.UUID": _uuid,
    "builtins.range": _range,
    "builtins.xrange": _range,  # Its name up to protocol 2, which torch uses.
    "statekit.Class": _registered_class,
    "argparse.Namespace": functools.partial(_namespace, argparse.Namespace),
    "types.SimpleNamespace": functools.partial(_namespace, types.SimpleNamespace),
    **{
        f"{module}.{name}": functools.partial(_path, cls)
        for module in ("pathlib", "pathlib._local")  # The second is Python 3.13's.
        for name, cls in _PATHS.items()
    },
    **arrays.NUMPY_MAKERS,
}
