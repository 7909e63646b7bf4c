"""What is saved for the objects in checkpoints that have no stored form, and what to do otherwise.

Each stand-in is what `load` gives for the same object in a PyTorch file.
"""

import contextlib
import inspect
from collections.abc import Iterable, Mapping

from statekit._errors import ConversionError
from statekit._records import Record, noted
from statekit._registry import entry_for
from statekit._typing import qualified

_NAMESPACES = ("argparse.Namespace", "types.SimpleNamespace")

# By the name of a class or of a base, so that nothing has to be imported.
_REMEDIES = {
    "torch._C.Generator": "save its get_state()",
    "torch.dtype": "statekit has no such dtype; save its name",
    "numpy.dtype": "statekit has no such dtype; save its str or descr",
    "numpy.random._generator.Generator": "save its bit_generator.state",
    "numpy.random.mtrand.RandomState": "save its get_state()",
    "random.Random": "save its getstate()",
    "datetime.date": "save its isoformat()",
    "datetime.time": "save its isoformat()",
    "datetime.timedelta": "save its total_seconds()",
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
    if names[0] in _NAMESPACES:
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
    from statekit._well_known import record_of  # Here, as it imports the modules of those types.

    record = record_of(obj)
    return record and noted(record, {"rebuild": True})


def remedy(obj: object) -> str:
    """How to save what an object that is refused holds."""
    if known := next(filter(None, map(_REMEDIES.get, _base_names(obj))), None):
        return known
    if inspect.ismethod(obj):
        return f"call it: {obj.__name__}()"
    if isinstance(obj, type) or inspect.isroutine(obj):
        return "code is never stored; save its name, and look that up after loading"
    if hasattr(type(obj), "state_dict"):
        return "save its state_dict()"
    if isinstance(obj, Mapping):
        return "save dict() of it"
    if isinstance(obj, Iterable):
        return "save list() of it, or pass the class to statekit.register"
    return (
        "use built-in containers, arrays, dataclasses, named tuples or enums, or pass the class to "
        "statekit.register"
    )
