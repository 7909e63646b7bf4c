"""What is saved for the objects in checkpoints that have no stored form, and what to do otherwise.

Each stand-in is what `load` gives for the same object in a PyTorch file.
"""

import contextlib
import functools
import inspect
import sys
import types
from collections.abc import Iterator, Mapping, MappingView, Sequence, Set

from statekit._classes.annotations import qualified
from statekit._classes.registry import entry_for
from statekit._errors import ConversionError
from statekit._records import Record, noted

NAMESPACES = ("argparse.Namespace", "types.SimpleNamespace")

_FRAME = "save the bytes of its to_parquet(), which keep its index and dtypes"
_SERIES = "save the bytes of its to_frame().to_parquet(), which keep its index and dtype"
_REGISTER = (
    "pass the class to statekit.register, with the functions get_state= and from_state= unless its "
    "attributes are all that it holds"
)
_CODE = "code is never stored; leave it out, or save its name and look that up after loading"
_FLAX = (
    "; of a flax TrainState, save flax.serialization.to_state_dict(), and restore that with "
    "from_state_dict()"
)
_STATE_GETTERS = ("state_dict", "get_state", "getstate")

# By the name of a class or of a base, so that nothing has to be imported.
_REMEDIES = {
    "torch._C.Generator": "save its get_state()",
    "torch.dtype": "statekit has no such dtype; save its name",
    "numpy.dtype": "statekit has no such dtype; save its str or descr",
    "numpy.random._generator.Generator": "save its bit_generator.state",
    "numpy.random.mtrand.RandomState": "save its get_state()",
    "random.Random": "save its getstate()",
    "datetime.tzinfo": "use a zoneinfo.ZoneInfo or a datetime.timezone, as with astimezone()",
    "_io.BytesIO": "save its getvalue()",
    "_io.StringIO": "save its getvalue()",
    "_io._IOBase": "a file is never stored; save its name, or what it holds",
    "array.array": "save numpy.asarray() of it",
    "omegaconf.basecontainer.BaseContainer": (
        "pass the class to statekit.register with get_state=OmegaConf.to_container and "
        "from_state=OmegaConf.create"
    ),
    "flax.core.frozen_dict.FrozenDict": "save its unfreeze()",
    "pandas.DataFrame": _FRAME,
    "pandas.core.frame.DataFrame": _FRAME,
    "pandas.Series": _SERIES,
    "pandas.core.series.Series": _SERIES,
    "decimal.Decimal": "save str() of it",
    "fractions.Fraction": "save str() of it",
    "uuid.UUID": "save str() of it",
}


def _base_names(obj: object) -> list[str]:
    return [qualified(base) for base in type(obj).__mro__]


def stand_in(obj: object) -> object:
    """The object to save in the place of ``obj``; None if there is none."""
    from statekit._native import Tensor  # It imports this module.

    names = _base_names(obj)
    if names[0] in NAMESPACES:
        return Record(names[0], vars(obj))
    if names[0] in ("torch.device", "torch.layout"):
        return str(obj)
    if "torch.dtype" in names or "numpy.dtype" in names:
        if not getattr(obj, "isnative", True) or getattr(obj, "fields", None):
            return None  # A DType has no byte order and no fields.
        with contextlib.suppress(ConversionError):
            return Tensor([], obj).dtype
    if entry := entry_for(type(obj)):
        return entry.as_record(obj)
    from statekit._classes.well_known import (
        record_of,  # Here, as it imports the modules of those types.
    )

    record = record_of(obj)
    return record and noted(record, {"rebuild": True})


def remedy(obj: object) -> str:
    """How to save all that an object that is refused holds."""
    if known := next(filter(None, map(_REMEDIES.get, _base_names(obj))), None):
        return known
    if inspect.isroutine(obj) and getattr(obj, "__name__", "") in _STATE_GETTERS:
        return f"call it: {obj.__name__}()"
    if isinstance(obj, type | functools.partial | types.ModuleType) or inspect.isroutine(obj):
        return _CODE + (_FLAX if "flax.training.train_state" in sys.modules else "")
    if hasattr(type(obj), "state_dict"):
        return "save its state_dict()"
    if isinstance(obj, Iterator | MappingView):
        return "save list() of it, if it has an end"
    # What merely iterates, as a table does over its columns' names, holds more than it yields.
    for kind, plain in (Mapping, "dict"), (Sequence, "list"), (Set, "set"):
        if isinstance(obj, kind):
            return f"save {plain}() of it if its items are all that it holds, or {_REGISTER}"
    return _REGISTER
