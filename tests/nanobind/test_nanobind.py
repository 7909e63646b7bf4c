"""The nanobind adaptor, through the extension in plans.cpp."""

import copy
import enum
import gc
import pathlib
import pickle
import subprocess
import sys
import sysconfig
import weakref

import numpy as np
import plans
import pytest
from plans import Access, Dense, Holder, Item, Mode, Plan, Stage


class Labelled(Item):
    pass


def full_holder():
    return Holder(
        shared=Item(2),
        items=[Item(3), {"name": "other"}],
        masks={(1, 2): [True]},
        tags=["a"],
        lambda_=1,
        choice=2**40,
        units=[Dense(2, np.arange(3.0))],
        access=Access.Read | Access.Write,
        extra={"a": [Item(4), Mode.Train]},
    )


def test_the_manual():
    plan = Plan(stages=[Stage(10)])
    plan.warmup.extend()
    plan.stages += [{"steps": 5}]
    assert repr(plan) == "Plan(warmup=Stage(steps=1), stages=[Stage(steps=10), Stage(steps=5)])"


def test_it_needs_no_package_and_leaks_nothing():
    script = (
        "import sys; sys.modules['statekit'] = None\n"
        "import pickle, plans\n"
        "kept = plans.Holder(items=[{}], shared=plans.Item(), extra=object())\n"
        "print(kept.items[0].mode, pickle.loads(pickle.dumps(kept.items)))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "Mode.Eval [Item(size=1, name='item', mode=Mode.Eval)]\n"
    assert (done.returncode, "leak" in done.stderr) == (0, False)


@pytest.mark.skipif(
    not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded CPython"
)
def test_it_refuses_to_run_where_the_gil_is_forced_off():
    command = [sys.executable, "-X", "gil=0", "-c", "import plans"]
    assert (
        "statekit needs the GIL" in subprocess.run(command, capture_output=True, text=True).stderr
    )


def test_fields_read_as_plain_objects():
    holder = full_holder()
    assert holder.items == [Item(3), Item(name="other")]
    assert (holder.masks, holder.tags) == ({(1, 2): [True]}, {"a"})
    assert repr((holder.lambda_, holder.choice, Holder().lambda_)) == f"(1.0, {2**40}, None)"
    assert isinstance(holder.units[0], Dense) and holder.units[0].outputs() == 2
    assert holder.extra == {"a": [Item(4), Mode.Train]}
    assert holder.patience.count == 0
    assert "In bytes." in Item.size.__doc__


def test_each_field_takes_what_it_gives():
    source, holder = full_holder(), Holder()
    for name, attribute in vars(Holder).items():
        if isinstance(attribute, property):
            setattr(holder, name, getattr(source, name))
    assert holder == source != Holder()
    holder.shared = holder.lambda_ = None
    assert holder.shared is holder.lambda_ is None


def test_enums():
    assert issubclass(Mode, enum.Enum) and issubclass(Access, enum.Flag)
    assert Holder().access is Access.None_
    assert Holder(access=Access.None_) == Holder()
    assert Holder(access="Read|Write").access == Access.Read | Access.Write
    assert Item(mode="Train").mode is Mode.Train


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Item(300), r"^size: expected int8 \(-128 to 127\), found 300"),
        (lambda: Item(True), "^size: expected int8, found bool"),
        (lambda: Item(13), "size is unlucky"),
        (lambda: Item(mode=Access.Read), "^mode: expected a member of Mode"),
        (lambda: Item(sise=1), "unknown fields: sise"),
        (lambda: Item(1, size=1), "one value for size"),
        (lambda: Item(1, "a", Mode.Eval, 4), "at most 3 arguments, found 4"),
        (lambda: Dense(), "width"),
        (lambda: Holder(items=[Item(), Stage()]), r"^items\[1\]: expected Item, found .*Stage"),
        (lambda: Holder(items=[{"size": 13}]), r"^items\[0\]: .*size is unlucky"),
        (lambda: Holder(tags=["a", "a"]), "^tags"),
        (lambda: Holder(shared=iter([])), "^shared: expected Item, found list_iterator"),
        (lambda: Item(np.timedelta64(3, "ns")), "^size: expected int8, found .*timedelta64"),
        (lambda: Dense(1, np.ma.array([1.0], mask=[True])), "found a masked one"),
        (lambda: Holder(access=enum.IntFlag("Access", "Read")(8)), "^access: .*found int"),
        (lambda: Item.__getstate__(1), "whose C\\+\\+ state is known, found a int"),
    ],
)
def test_what_does_not_fit_is_refused_with_its_path(make, message):
    with pytest.raises(TypeError, match=message):
        make()


def test_a_constructor_of_ones_own_is_an_overload():
    assert Plan(2) == Plan(stages=[{}, {}])
    assert "def __init__(self, size = ..., name = ..." in Item.__init__.__nb_signature__[0][0]


def test_a_refused_assignment_changes_nothing():
    item, holder, dense = Item(2), Holder(items=[{}]), Dense(2)
    for owner, name, value, message in [
        (item, "size", 13, "size is unlucky"),
        (item, "size", 1.0, "^size: expected int8, found float"),
        (holder, "items", [{}, {"sise": 1}], r"items\[1\].sise"),
        (dense, "width", 0, "^width: .*no outputs"),
    ]:
        before = copy.deepcopy(owner)
        with pytest.raises(TypeError, match=message):
            setattr(owner, name, value)
        assert owner == before


def test_only_the_assigned_fields_setter_runs():
    dense = Dense(2)
    dense.weight = np.ones(1)
    assert dense.resizes == 1
    dense.width = np.int64(3)
    assert (dense.width, dense.resizes) == (3, 2)


@pytest.mark.parametrize(
    "write",
    [
        "holder.items.append(Item())",
        "holder.items[0] = Item()",
        "holder.items[0].size = 5",
        "holder.items[0].cache = 5",
        "holder.masks.clear()",
        "holder.masks[1, 2].pop()",
        "holder.masks[1, 2] += [False]",
        "holder.tags.add('b')",
        "holder.units[0].width = 5",
        "holder.extra['a'][0].size = 5",
        "holder.patience.count = 5",
        "plan.stages[0].extend()",
    ],
)
def test_a_write_to_a_copy_raises(write):
    holder, plan = full_holder(), Plan(1)
    with pytest.raises(TypeError, match="assign the field back"):
        exec(write, {"holder": holder, "plan": plan, "Item": Item})
    assert (holder, plan) == (full_holder(), Plan(1))


def test_an_adapters_tensor_is_read_only():
    holder = Holder()
    with pytest.raises(ValueError, match="read-only"):
        holder.scale[0] = 2
    holder.scale = holder.scale * 3
    assert holder.scale.tolist() == [3]


def test_a_field_may_be_assigned_while_it_is_being_read():
    holder = Holder(masks={(n, n): [True] for n in range(20)}, units=[Dense(2)] * 20)

    def assign(frame, event, argument):  # As another thread could, whenever Python runs.
        if event == "call":
            holder.masks, holder.units = {}, []

    def read(name):
        sys.setprofile(assign)
        try:
            return holder.masks if name == "masks" else holder.units
        finally:
            sys.setprofile(None)

    masks, units = copy.copy(holder.masks), holder.units
    assert read("masks") == masks and not holder.masks
    holder.units = units
    assert read("units") == units


def test_operators_assign_and_copies_thaw():
    holder = full_holder()
    holder.tags |= {"b"}
    holder.masks |= {(0, 0): []}
    items, first = copy.deepcopy(holder.items), copy.copy(holder.items[0])
    items[0].size = first.size = 9
    holder.items = [items[0], first]
    assert (holder.tags, len(holder.masks), holder.items) == ({"a", "b"}, 2, [Item(9)] * 2)


def test_members_shared_objects_and_tensors_are_live():
    warmup = Plan().warmup
    gc.collect()
    warmup.extend()
    assert warmup.steps == 1
    item, weight = Item(), np.zeros(2)
    holder = Holder(shared=item, units=[Dense(1, weight)])
    holder.shared.size = 7
    holder.units[0].weight[0] = 1
    assert holder.shared is item and (item.size, weight[0]) == (7, 1)
    holder.shared = Holder(items=[{}]).items[0]
    holder.shared.size = 8
    assert holder.shared.size == 8


def test_skipped_members_survive_assignment():
    item = Item()
    item.cache = 5
    holder = Holder(items=[item])
    holder.items += [{}]
    assert [each.cache for each in holder.items] == [5, 0]


def test_equality():
    assert Item() == Item() != Item(2)
    assert Item() != Stage() and Item() != None  # noqa: E711
    with pytest.raises(TypeError, match="unhashable"):
        hash(Item())


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickling(protocol):
    labelled = Labelled(2)
    labelled.label = "a"
    holder, again = pickle.loads(pickle.dumps([full_holder(), labelled], protocol))
    assert holder == full_holder()
    assert (type(again), again.size, again.label) == (Labelled, 2, "a")


def test_a_copy_shares_and_a_deep_copy_does_not():
    holder = full_holder()
    item = Labelled()
    item.label = "a"
    assert (type(copy.copy(item)), copy.copy(item).label) == (Labelled, "a")
    for make, shares in (copy.copy, True), (copy.deepcopy, False):
        made = make(holder)
        assert made == holder
        assert (made.shared is holder.shared) == shares
        assert np.shares_memory(made.units[0].weight, holder.units[0].weight) == shares


def test_the_state_is_that_of_the_pybind11_adaptor():
    import bind_probe

    import statekit

    twin = bind_probe.Item(2, "a", "Train")
    assert Item(2, "a", "Train").__getstate__() == twin.__getstate__()
    dense = bind_probe.Dense.__new__(bind_probe.Dense)
    dense.__setstate__(Dense(3, np.ones(2)).__getstate__())
    assert dense == bind_probe.Dense(width=3, weight=np.ones(2))
    ours = Dense.__new__(Dense)
    ours.__setstate__(dense.__getstate__())
    assert ours == Dense(3, np.ones(2))
    older = Item.__new__(Item)
    older.__setstate__(statekit.dumps(statekit.Record("Item", {"count": 5, "gone": 1})))
    assert older == Item(5)


@pytest.mark.parametrize("state", [None, b"", Item().__getstate__()[:-1], Stage().__getstate__()])
def test_bad_state_leaves_the_object_unusable(state):
    blank = Item.__new__(Item)
    with pytest.raises(ValueError, match=r"expected|cut short"):
        blank.__setstate__(state)
    with pytest.raises(TypeError, match="only __new__"):
        blank.__getstate__()


def test_a_class_that_statekit_does_not_know_is_never_cut_down():
    for use in pickle.dumps, copy.copy:
        with pytest.raises(TypeError, match="C\\+\\+ state is known"):
            use(plans.Gated())
    with pytest.raises(TypeError, match=r"units\[0\]"):
        Holder(units=[plans.Gated()])


def test_a_base_that_nanobind_would_misread_is_refused():
    with pytest.raises(ImportError, match="HintedStage: nanobind needs Stage to lie at its start"):
        plans.bind_second_base(plans)


VALUES = [None, True, -(2**63), 2**64 - 1, -(2**200), 0.5, 1j, "é", b"\xff", ..., slice(1, None)]
VALUES += [[1, (2, {3})], {(1, 2): {"a": []}}, Item(2), Access.Read | Access.Write, len]


@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_a_value_comes_back(value):
    found = plans.same_value(value)
    assert (type(found), found) == (type(value), value)


def test_values_of_other_classes():
    other = enum.Enum("Other", "One")
    given = [np.float32(0.5), pathlib.Path("a"), range(1), other.One]
    assert plans.show_value(given) == "[0.5, 'a', [0], Other.One]"
    assert plans.show_value(plans.same_value(other.One)) == "Other.One"
    nest = []
    nest.append(nest)
    with pytest.raises(TypeError, match="deeper than"):
        Holder(extra=nest)
    with pytest.raises(ValueError, match="expected state that can be stored"):
        pickle.dumps(Holder(extra=len))


def test_records_that_are_not_bound_keep_their_names():
    import statekit

    record = plans.decode(statekit.dumps(statekit.Record("Job", {"rate": 0.5}, 2)))
    assert (record.type_name, record.type_version, record.rate) == ("Job", 2, 0.5)
    assert plans.same_value(record) == record


def test_tensors_share_memory_and_keep_their_owner():
    grid = np.arange(6, dtype=np.int16).reshape(2, 3)
    alive = weakref.ref(grid)
    view = plans.same_tensor(grid[::-1].T)
    assert np.shares_memory(view, grid) and view.dtype == np.int16
    del grid
    assert view.tolist() == [[3, 0], [4, 1], [5, 2]]
    del view
    assert alive() is None


@pytest.mark.parametrize("array", [np.ones(()), np.ones(1, bool), np.ones(1, "c8")])
def test_tensors_of_any_shape_stay_read_only(array):
    array.flags.writeable = False
    found = plans.same_tensor(array)
    assert (found.shape, found.dtype, found.flags.writeable) == (array.shape, array.dtype, False)


def test_a_sign_that_torch_has_yet_to_apply_is_applied():
    class Pending(np.ndarray):  # As a tensor of torch's, which this suite does without.
        resolve_conj = np.ndarray.conj
        resolve_neg = np.ndarray.__neg__

    assert Dense(1, np.array([1 + 2j]).view(Pending)).weight.tolist() == [-1 + 2j]


def test_other_tensors_and_shapes():
    assert "bfloat16" in plans.show_value(plans.as_bfloat16(np.ones(1))).lower()
    assert plans.same_tensor(None) is Dense(1).weight is None
    assert plans.same_tensor(np.ones((0, 2))).shape == (0, 2)
    assert plans.reversed([2, 3]) == (3, 2)
    for call in lambda: plans.as_bfloat16([1.0]), lambda: plans.reversed([0.5, 1]):
        with pytest.raises(TypeError, match="incompatible function arguments"):
            call()
