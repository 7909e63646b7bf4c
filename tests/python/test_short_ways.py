"""The short ways for plain values and for rows give what the general ways give."""

import math

import pytest
from bind_probe import Holder
from derived_probe import Gate

import statekit


@pytest.mark.parametrize("number", [0, 1, -1, 2**30 - 1, 2**30, -(2**30), 2**63 - 1, -(2**63)])
def test_ints_of_each_size_arrive(number):
    assert Holder(numbers=[number]).numbers == statekit.loads(statekit.dumps([number])) == [number]


def test_a_plain_number_never_narrows():
    properties, gate = statekit.TensorProperties([2], device_id=-(2**31)), Gate(bias=0.5)
    writes = [
        (properties, "device_id", 2**31),
        (properties, "device_id", True),
        (properties, "shape", (3, True)),
        (gate, "bias", 1e39),
    ]
    for target, field, value in writes:
        with pytest.raises(statekit.ConversionError, match=field):
            setattr(target, field, value)
    assert (properties.shape, properties.device_id, gate.bias) == ((2,), -(2**31), 0.5)
    gate.bias = -math.inf
    assert gate.bias == -math.inf


def test_rows_keep_their_own_keys_order_and_values():
    keys = ["", "a", "aaaa", "aaaaa", "a" * 8, "a" * 9, "begins..X.ends..here", "é"]
    alike = [key.replace("X", "Y") for key in keys]
    orders = [keys, keys, keys, keys[::-1], alike, alike, keys[:6], [1, *keys[1:]]] * 10
    rows = [{key: [index] for key in order} for index, order in enumerate(orders)]
    for back in (statekit.loads(statekit.dumps(rows)), Holder(extra=rows).extra):
        assert [list(row.items()) for row in back] == [list(row.items()) for row in rows]
