"""The forms that C++ sorts Python objects into."""

import enum
import types

# The numbers of the C++ enum of the same name.
Form = enum.IntEnum(
    "Form",
    "NONE BOOL INT FLOAT COMPLEX STR BYTES LIST TUPLE SET DICT SLICE ELLIPSIS ENUM TENSOR "
    "FIELDS OPEN BOUND CONVERTED OTHER",
    start=0,
)

BUILT_IN: tuple[tuple[type, Form], ...] = (
    (int, Form.INT),
    (float, Form.FLOAT),
    (complex, Form.COMPLEX),
    (str, Form.STR),
    (bytes, Form.BYTES),
    (bytearray, Form.BYTES),
    (list, Form.LIST),
    (tuple, Form.TUPLE),
    (set, Form.SET),
    (frozenset, Form.SET),
    (dict, Form.DICT),
    (types.MappingProxyType, Form.DICT),
    (slice, Form.SLICE),
    (types.EllipsisType, Form.ELLIPSIS),
)
