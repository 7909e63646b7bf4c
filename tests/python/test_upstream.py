"""What programs written for the frameworks that statekit descends from expect."""

import copy
import pickle

import numpy as np
import pytest

import statekit
from statekit import DecodeError, ParamValue, Property, TensorProperties

STATES = {
    ParamValue: {"name": "w", "requires_grad": False, "layerwise_parallel": True},
    TensorProperties: {
        "shape": (2, 3),
        "device": statekit.Device.GPU,
        "dtype": statekit.Int8,
        "device_id": 1,
    },
}
each_class = pytest.mark.parametrize("cls", STATES)


@each_class
def test_the_upstream_tuple_is_a_state(cls):
    state, expected = tuple(STATES[cls].values()), cls(**STATES[cls])
    for target in (cls(), cls.__new__(cls), type("Subclass", (cls,), {})()):
        target.__setstate__(state)
        assert target == expected

    class Upstream:
        def __reduce__(self):
            return cls, (), state

    assert pickle.loads(pickle.dumps(Upstream())) == expected


@each_class
def test_a_tuple_that_does_not_fit_changes_nothing(cls):
    state, target = tuple(STATES[cls].values()), cls()
    for wrong in ((), state[:-1], (*state, 0)):
        with pytest.raises(DecodeError, match=f"found a tuple of length {len(wrong)}"):
            target.__setstate__(wrong)
    with pytest.raises(DecodeError, match=f"{list(STATES[cls])[-1]}: expected"):
        target.__setstate__((*state[:-1], "text"))
    assert target == cls()


def test_a_parameter_still_pickles_with_its_tensor_and_attributes():
    parameter = ParamValue("w", value=np.ones(2))
    parameter.me = parameter
    back = pickle.loads(pickle.dumps(parameter))
    assert (back == parameter, back.me is back) == (True, True)


@pytest.mark.parametrize(
    ("number", "dtype", "plain"),
    [
        (3, statekit.Int32, 3),
        (3.7, statekit.Int8, 3),
        (2**63, statekit.UInt64, 2**63),
        (1, statekit.Float32, 1.0),
        (0.1, statekit.Float16, float(np.float16(0.1))),
    ],
)
def test_a_number_remembers_its_dtype(number, dtype, plain):
    converter = statekit.DataConverter()
    value = converter.convert_data(number, dtype=dtype)
    for kept in (value, converter.convert_data(value), pickle.loads(pickle.dumps(value))):
        assert kept.dtype is dtype
        assert kept == plain == kept.to_python()
        assert type(kept.to_python()) is type(plain)
    assert copy.deepcopy(value).dtype is dtype
    assert converter.convert_data(value, dtype="float64").dtype is statekit.Float64
    assert statekit.dumps([value]) == statekit.dumps([plain])


def test_only_numbers_under_a_dtype_and_tensors_have_one():
    convert = statekit.DataConverter().convert_data
    for obj in (True, [1], "fourteen bytes", None):
        assert convert(obj, dtype="int32").dtype is None
    assert convert(3).dtype is convert(2**70).dtype is None
    assert convert(np.ones(1, np.int8)).dtype is statekit.Int8


@pytest.mark.parametrize(
    ("fill", "digits"),
    [
        (lambda bag: None, ""),
        (lambda bag: bag.set_float("a", 1.5), "0a0a 0a0161 1001 1d0000c03f"),
        (lambda bag: bag.set_ints("n", [1, -1]), "0a12 0a016e 1007 4001 40ffffffffffffffffff01"),
        (lambda bag: bag.set_int(0), "0a04 1002 2000"),
    ],
)
def test_a_property_has_the_bytes_that_protoc_gives(fill, digits):
    fill(bag := Property())
    assert bag.serialize_to_string() == bytes.fromhex(digits)
    other = Property({"old": 1})
    ids = other.id(), other.original_id()
    assert other.parse_from_string(bytearray.fromhex(digits)) is None
    assert (other, other.id(), other.original_id()) == (bag, *ids)


def test_those_are_the_bytes_of_a_meta_file(tmp_path):
    bag = Property({"lr": 0.5, "words": ["a", "é"], "mean": np.arange(3.0)})
    statekit.save(tmp_path / "a.meta", bag)
    data = bag.serialize_to_string()
    assert data == (tmp_path / "a.meta").read_bytes()
    (parsed := Property()).parse_from_string(data)
    assert parsed == bag
    for wrong in (data[:-1], b"not protobuf", statekit.dumps(bag)):
        with pytest.raises(DecodeError):
            parsed.parse_from_string(wrong)
    for wrong in ("text", 3, None):
        with pytest.raises(statekit.ConversionError, match="expected bytes"):
            parsed.parse_from_string(wrong)
    assert parsed == bag
