"""Classes that bind<T> generates: attributes, construction and use from other modules."""

import ast
import copy
import enum
import gc
import os
import pprint
import subprocess
import sys
from pathlib import Path

import bind_probe
import derived_probe
import numpy as np
import pytest
from bind_probe import Access, Dense, Holder, Item, Mode, Unit

import statekit


def test_tensor_properties_takes_its_five_forms():
    make, gpu, int8 = statekit.TensorProperties, statekit.GPU, statekit.Int8
    forms = [(), (gpu,), (gpu, 1), (gpu, int8), (gpu, int8, 1)]
    made = [make([2, 3], *rest) for rest in forms]
    assert [(each.device.name, each.dtype.name, each.device_id) for each in made] == [
        ("CPU", "Float32", 0),
        ("GPU", "Float32", 0),
        ("GPU", "Float32", 1),
        ("GPU", "Int8", 0),
        ("GPU", "Int8", 1),
    ]
    assert isinstance(made[4].dtype, enum.Enum)
    assert made[4].dtype is statekit.dtype_t.Int8
    assert made[4].shape == make(np.array([2, 3])).shape == make(range(2, 4)).shape == (2, 3)
    with pytest.raises(statekit.ConversionError, match=r"shape\[1\]: expected int64, found float"):
        make([2, 3.0])


def test_the_constructor_takes_positions_and_keywords():
    assert Item(2, mode="Train") == Item(size=2, name="item", mode=Mode.Train) != Item()
    assert repr(Item(2)) == "Item(size=2, name='item', mode=Mode.Eval)"
    assert Holder(inner={"size": 3}).inner == Item(3)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((1, "a", Mode.Eval, 4), {}, "at most 3 arguments, found 4"),
        ((), {"sise": 1}, "size, name, mode.*'sise'"),
        ((1,), {"size": 1}, "one value for 'size'"),
        ((13,), {}, "unlucky"),
    ],
)
def test_the_constructor_refuses_bad_calls(args, kwargs, message):
    with pytest.raises(statekit.ConversionError, match=message):
        Item(*args, **kwargs)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("inner", {"size": 128}, r"inner\.size: expected int8 \(-128 to 127\), found 128"),
        ("inner", {"size": True}, "found bool"),
        ("inner", {"size": 1.0}, "found float"),
        ("inner", {"sise": 1}, r"unknown fields: inner\.sise"),
        ("inner", {"mode": statekit.CPU}, "member of Mode, found a member of Device"),
        ("inner", None, "found None"),
        ("numbers", [1, 2, "3"], r"numbers\[2\]"),
        ("numbers", [2**63], "9223372036854775808"),
        ("numbers", "123", "found str"),
        ("tensors", {"w": [1.0]}, r"tensors\.w: expected a tensor, found list"),
        ("shared", Dense(), "expected Item"),
    ],
)
def test_a_write_that_does_not_fit_changes_nothing(field, value, message):
    holder = Holder(inner=Item(5), numbers=[7])
    with pytest.raises(statekit.ConversionError, match=message):
        setattr(holder, field, value)
    assert holder == Holder(inner=Item(5), numbers=[7])


def test_a_write_that_validate_refuses_is_undone():
    item = Item(5)
    with pytest.raises(statekit.ConversionError, match="unlucky"):
        item.size = 13
    assert item.size == 5
    with pytest.raises(AttributeError):
        item.sise = 1


@pytest.mark.parametrize(
    ("field", "value", "read"),
    [
        ("numbers", (np.int32(1), 2**40), [1, 2**40]),
        ("tags", frozenset("ab"), {"a", "b"}),
        ("choice", [1], [1]),
        ("choice", [0.5], [0.5]),
        ("choice", 3, 3),
        ("access", "Read|Write", Access.Read | Access.Write),
        ("extra", {"a": [1, Item(2)]}, {"a": [1, Item(2)]}),
        ("extra", len, len),
        ("owned", [Item(2), None, {"size": 3}], [Item(2), None, Item(3)]),
    ],
)
def test_a_write_takes_effect(field, value, read):
    holder = Holder()
    setattr(holder, field, value)
    assert getattr(holder, field) == read


def test_direct_members_and_shared_pointers_are_live():
    item = Item()
    holder = Holder(shared=item)
    inner = holder.inner
    inner.size = item.size = 9
    assert holder.shared is item
    assert holder.inner is inner
    holder.inner = Item(4)
    del holder
    gc.collect()
    assert (inner.size, item.size) == (4, 9)


@pytest.mark.parametrize(
    "write",
    [
        lambda holder: holder.numbers.append(4),
        lambda holder: holder.numbers.__setitem__(0, 4),
        lambda holder: holder.tensors.update(a=1),
        lambda holder: holder.tags.add("a"),
        lambda holder: setattr(holder.items[0], "size", 4),
        lambda holder: setattr(holder.owned[0], "size", 4),
        lambda holder: setattr(holder.fixed, "size", 4),
        lambda holder: holder.items[0].__setstate__(Item(4).__getstate__()),
        lambda holder: holder.extra["list"].append(4),
        lambda holder: setattr(holder.extra["item"], "size", 4),
        lambda holder: setattr(holder.extra["record"], "a", 4),
    ],
)
def test_a_write_to_a_copy_raises(write):
    extra = {"list": [], "item": Item(), "record": statekit.Record("R", {"a": 1})}
    holder = Holder(numbers=[1], items=[Item()], owned=[Item()], fixed=Item(), extra=extra)
    with pytest.raises(statekit.Error, match="assign the field back"):
        write(holder)


def test_a_frozen_copy_outlives_its_source_and_can_be_copied_and_assigned_back():
    holder = Holder(items=[Item(2)])
    element, items = holder.items[0], copy.deepcopy(holder.items)
    holder.items = []
    assert element.size == 2
    items[0].size = 3
    holder.items = [*items, element]
    holder.shared = element
    holder.shared.size = 4
    assert [item.size for item in (*holder.items, element, holder.shared)] == [3, 2, 2, 4]


def test_tensors_are_shared_not_copied():
    array = np.zeros(2)
    holder = Holder(tensors={"w": array})
    holder.tensors["w"].numpy()[0] = 5
    assert array[0] == 5


def test_an_object_made_by_new_alone_exposes_nothing():
    uses = [lambda x: x.size, repr, copy.copy, statekit.dumps, Item.doubled, lambda x: x.label]
    # Only pybind11's internals can guard a plain function.
    for use in uses + [bind_probe.grow] * bind_probe.uses_internals:
        with pytest.raises(TypeError, match="__new__ alone"):
            use(Item.__new__(Item))
    with pytest.raises(TypeError):
        Item.size.fget(Dense())


def test_classes_can_be_extended_and_passed_to_other_functions():
    item = Item(2)
    bind_probe.grow(item)
    assert (item.size, item.doubled()) == (3, 6)
    assert bind_probe.same(item) is item
    assert bind_probe.mode_number(Mode.Eval) == 1
    assert issubclass(Access, enum.Flag)
    assert Holder().access is Access.None_ is Access["None"]
    assert (Dense("abc").width, Dense(width=2).width) == (3, 2)
    assert derived_probe.sizes([item, Item(5)]) == [3, 5]


def test_a_subtype_comes_back_as_itself_from_another_extension():
    gate = derived_probe.make_gate()
    assert type(gate) is derived_probe.Gate
    assert isinstance(gate, Unit)
    assert bind_probe.width_of(gate) == 1
    holder = copy.deepcopy(Holder(unit=gate))
    del gate
    assert type(holder.unit) is derived_probe.Gate
    with pytest.raises(statekit.EncodeError, match="subtypes"):
        statekit.dumps(holder)


def test_a_python_subclass_survives_in_a_cpp_field():
    class Tagged(Item):
        pass

    tagged = Tagged()
    tagged.tag = "kept"
    holder = Holder(shared=tagged)
    del tagged
    gc.collect()
    assert holder.shared.tag == "kept"


def test_bound_objects_save_as_cpp_does_and_keep_their_identities():
    item = Item(2)
    holder = Holder(shared=item, unit=Dense(3, np.ones(2)), choice=[0.5], access=Access(3))
    assert statekit.dumps(holder) == bind_probe.encode_holder(holder)
    loaded_item, loaded, again = statekit.loads(statekit.dumps([item, holder, holder]))
    assert loaded == holder
    assert loaded is again
    assert loaded.shared is loaded_item
    assert statekit.loads(statekit.dumps({"count": 4}), type=Item) == Item(4)


def test_python_attributes_are_not_dropped_by_save():
    class Tagged(Item):
        pass

    tagged = Tagged()
    assert statekit.loads(statekit.dumps(tagged)) == Item()
    tagged.tag = 1
    with pytest.raises(statekit.EncodeError, match="Python attributes"):
        statekit.dumps(tagged)


def test_values_cross_into_cpp_and_back():
    shared, thing = [1], object()
    result = bind_probe.through_value([shared, shared, thing, Item(2), 2**70])
    assert result == [[1], [1], thing, Item(2), 2**70]
    assert result[0] is result[1]
    assert bind_probe.show_value({"a": (True, 1)}) == "{'a': (True, 1)}"


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ([("a", []), ("a", [])], "two bindings are named 'a'"),
        ([("a", ["b"])], "'a' comes after 'b', which does not exist"),
        ([("a", ["b"]), ("b", ["a"])], "cycle: 'a' after 'b' after 'a'"),
    ],
)
def test_a_bad_registry_is_an_error_that_names_the_binding(listed, message):
    with pytest.raises(ImportError, match=message):
        bind_probe.definition_order(listed)


def test_definitions_run_by_name_after_their_predecessors():
    assert bind_probe.definition_order([("c", []), ("b", []), ("a", ["c"])]) == ["c", "a", "b"]


def test_stubgen_writes_usable_stubs(tmp_path):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "pybind11_stubgen", "bind_probe", "-o", tmp_path]
    subprocess.run([*command, "--exit-code"], check=True, env=environment, capture_output=True)
    stub = ast.unparse(ast.parse((tmp_path / "bind_probe.pyi").read_text()))
    assert "def __init__(self, size: int=1, name: str='item', mode: Mode=Mode.Eval)" in stub
    assert "By default, mode = bind_probe.Mode.Eval." in stub
    assert "shared: Item | None\n" in stub
    assert "def __eq__(self, other: typing.Any) -> bool" in stub


def test_a_member_that_could_share_itself_keeps_its_owner_alive():
    sharer = bind_probe.Owner().sharer
    scopes = [bind_probe.Owner().scope, bind_probe.Owner().shared_scope()]
    gc.collect()
    sharer.count = 3
    assert sharer.count == 3
    for scope in scopes:
        scope.create_var("step").set(1)
        assert scope.get_var("step").get() == 1


def test_the_packages_own_stubs_match_it():
    environment = {**os.environ, "MYPYPATH": os.path.dirname(statekit.__path__[0])}
    command = [sys.executable, "-m", "mypy.stubtest", "statekit", "--concise"]
    command += ["--allowlist", Path(__file__).with_name("stubtest_allowlist.txt")]
    command += ["--ignore-unused-allowlist"]
    command += ["--mypy-config-file", Path(__file__).parents[2] / "pyproject.toml"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


def test_pprint_shows_what_is_too_long_for_a_line():
    class Subclass(Item):
        __str__ = Item.__repr__

    value = statekit.DataConverter().convert_data([1, 2])
    for each in Item(), Subclass(), statekit.Scope(), statekit.ParamValue(), value:
        assert pprint.pformat([each], width=1) == f"[{each!r}]"
    assert str(Subclass()) == repr(Item())
