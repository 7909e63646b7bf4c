"""What the C++ headers ask about classes.

Users' extension modules have these names compiled in, so they stay here wherever they are defined.
"""

from statekit._classes.annotations import is_flat_dict, require_type
from statekit._classes.descriptions import describe, python_state, stored_names
from statekit._classes.misfits import Misfit
from statekit._classes.notes import cost_of_repeats, has_clashing_keys, rebuild, with_note
from statekit._classes.registry import (
    add_bound,
    bound,
    entry_for,
    entry_in,
    innermost_entry,
    require_layout,
    resolve,
    yields_to_namesakes,
)
from statekit._classes.signatures import (
    add_constructor,
    add_initialiser,
    initialiser_signature,
    python_name,
)
from statekit._classes.stand_ins import remedy, stand_in
from statekit._classes.type_check import TypeCheck
from statekit._errors import explain

__all__ = [
    "Misfit",
    "TypeCheck",
    "add_bound",
    "add_constructor",
    "add_initialiser",
    "bound",
    "cost_of_repeats",
    "describe",
    "entry_for",
    "entry_in",
    "explain",
    "has_clashing_keys",
    "initialiser_signature",
    "innermost_entry",
    "is_flat_dict",
    "python_name",
    "python_state",
    "rebuild",
    "remedy",
    "require_layout",
    "require_type",
    "resolve",
    "stand_in",
    "stored_names",
    "with_note",
    "yields_to_namesakes",
]
