"""The weights of a module that a file holds whole."""

from __future__ import annotations

from typing import Any

from statekit import _native
from statekit._errors import ConversionError
from statekit._records import Record
from statekit._text import name_text


def state_dict(module: object, /) -> dict[str, Any]:
    """What torch's ``state_dict()`` gives for a module that was pickled whole or is TorchScript.

    ``module`` is the record that ``load`` gave for it. The keys are torch's, in its order, and the
    tensors share their memory with the record's. Nothing is run, so neither a hook nor a class's
    own ``state_dict`` or ``get_extra_state`` has any effect.
    """
    state = _native._state_dict(module)
    if state is not None:
        return state
    found = module.type_name if isinstance(module, Record) else type(module).__name__
    hint = ""
    if isinstance(module, dict):
        hint = "; pass the module that it holds, unless it is a state dict already"
    elif not isinstance(module, Record) and hasattr(module, "state_dict"):
        hint = "; call its own state_dict()"
    raise ConversionError(f"expected the record of a module, found {name_text(found)}{hint}")
