"""The classes of attrs, pydantic and msgspec are records, as dataclasses are."""

import attrs
import msgspec
import numpy as np
import pydantic
import pytest
import torch
import transformers

import statekit
from statekit import Record


@attrs.define
class Slotted:
    size: int
    sizes: list = attrs.Factory(lambda self: [self.size], takes_self=True)


@attrs.define(slots=False)
class Unslotted:
    size: int
    sizes: list = attrs.Factory(lambda self: [self.size], takes_self=True)


class Model(pydantic.BaseModel, frozen=True, populate_by_name=True):
    size: int = pydantic.Field(alias="Size")
    sizes: list = pydantic.Field(default_factory=lambda: [2])


class Struct(msgspec.Struct, frozen=True, kw_only=True):
    sizes: list = msgspec.field(default_factory=lambda: [2])
    size: int


CLASSES = [Slotted, Unslotted, Model, Struct]


def reloaded(value, **options):
    return statekit.loads(statekit.dumps(value, strict=True), **options)


@pytest.mark.parametrize("cls", CLASSES)
def test_an_instance_is_a_record_and_loads_as_its_class(cls):
    instance = cls(size=1, sizes=[3])
    assert reloaded(instance) == Record(cls.__name__, {"size": 1, "sizes": [3]})
    first, again = reloaded([instance, instance], type=list[cls], strict=True)
    assert (first, again is first) == (instance, True)
    assert statekit.Variable(instance).get() is instance


@pytest.mark.parametrize("cls", CLASSES)
def test_fields_evolve_as_those_of_a_dataclass(cls):
    assert reloaded(Record(cls.__name__, {"size": 2, "gone": 0}), type=cls).sizes == [2]
    assert reloaded({"size": 2}, type=cls).sizes == [2]
    with pytest.raises(statekit.DecodeError, match="no default: size"):
        reloaded({"sizes": []}, type=cls)
    with pytest.raises(statekit.DecodeError, match="weight"):
        reloaded({"size": 2, "weight": np.ones(1)}, type=cls)


def test_a_model_keeps_what_pydantic_holds_beside_its_fields():
    class Outer(pydantic.BaseModel, extra="allow"):
        inner: Model
        unset: int = 0
        _count: int = 0

    outer = Outer(inner=Model(size=1), more=[1])
    outer._count = 4
    loaded = reloaded(outer, type=Outer)
    assert (loaded, loaded.more, loaded._count) == (outer, [1], 4)
    assert loaded.model_dump(exclude_unset=True) == {"inner": {"size": 1}, "more": [1]}


def test_a_hash_that_attrs_has_cached_is_not_stored():
    @attrs.frozen(cache_hash=True)
    class Key:
        name: str

    table = {Key("a"): 1}
    assert vars(reloaded(next(iter(table)))) == {"name": "a"}
    assert table[reloaded(Key("a"), type=Key)] == 1


def test_a_root_model_and_a_field_named_cls_load():
    class Numbers(pydantic.RootModel[list[int]]):
        pass

    class Labelled(pydantic.BaseModel):
        cls: int

    assert reloaded(Numbers([1]), type=Numbers) == Numbers([1])
    assert reloaded(Labelled(cls=1), type=Labelled) == Labelled(cls=1)


def test_a_field_that_is_annotated_as_a_torch_dtype_gets_one():
    config = transformers.LlamaConfig(dtype=torch.bfloat16)
    assert reloaded(config, type=transformers.LlamaConfig).dtype is torch.bfloat16
