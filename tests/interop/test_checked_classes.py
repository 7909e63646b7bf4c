"""``check_types`` and `asdict` with the classes of attrs, pydantic and msgspec, and with torch."""

import dataclasses
from typing import Generic, TypeVar

import attrs
import msgspec
import pydantic
import pytest
import torch
import typing_extensions

import statekit


@attrs.define
class Defined:
    rates: tuple[float, ...]


@attrs.define
class Declared:
    rates = attrs.field(type=tuple[float, ...])


class Model(pydantic.BaseModel):
    rates: tuple[float, ...]


class Struct(msgspec.Struct):
    rates: "tuple[float, ...]"


@pytest.mark.parametrize("cls", [Defined, Declared, Model, Struct])
def test_other_libraries_classes(cls):
    made = statekit.loads(statekit.dumps({"rates": [1]}), type=cls, check_types=True)
    assert type(made) is cls
    assert repr(statekit.asdict(made)) == "{'rates': (1.0,)}"
    with pytest.raises(statekit.ConversionError, match=r"^rates\[0\]: expected float, found bool"):
        statekit.loads(statekit.dumps({"rates": [True]}), type=cls, check_types=True)


T = TypeVar("T")


@attrs.frozen
class GenericDefined(Generic[T]):
    rate: T


class GenericModel(pydantic.BaseModel, Generic[T]):
    rate: T


class GenericStruct(msgspec.Struct, Generic[T], frozen=True):
    rate: T


class GenericDict(typing_extensions.TypedDict, Generic[T]):
    rate: T


@pytest.mark.parametrize("cls", [GenericDefined, GenericModel, GenericStruct, GenericDict])
def test_other_libraries_generics(cls):
    made = statekit.loads(statekit.dumps([{"rate": 1}]), type=list[cls[float]], check_types=True)
    assert repr(statekit.asdict(statekit.Record("All", {"all": made}))["all"]) == "[{'rate': 1.0}]"
    with pytest.raises(statekit.ConversionError, match=r"^rate: expected float, found str"):
        statekit.loads(statekit.dumps({"rate": "a"}), type=cls[float], check_types=True)


@dataclasses.dataclass
class Layer:
    weight: torch.nn.Parameter
    size: torch.Size
    dtypes: list[torch.dtype]
    device: torch.device
    layout: torch.layout


def load(layer):
    return statekit.loads(statekit.dumps(layer), "torch", Layer, check_types=True)


def test_torchs_types():
    weight = torch.nn.Parameter(torch.ones(1))
    layer = Layer(weight, weight.shape, [torch.bfloat16], weight.device, weight.layout)
    assert statekit.asdict(layer)["weight"] is weight
    assert load(layer) == layer
    assert type(load(layer).size) is torch.Size
    for field in "weight", "size", "device", "layout":
        with pytest.raises(statekit.ConversionError, match=f"^{field}: "):
            load(dataclasses.replace(layer, **{field: "wrong"}))
