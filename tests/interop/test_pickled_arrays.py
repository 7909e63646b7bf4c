"""Tensors and containers that are pickled in some other way load as what they are."""

import array
import collections
import enum
import pickle
import types

import cloudpickle
import dill
import easydict
import jax
import numpy as np
import pytest
import torch
from lightning.fabric.utilities.data import AttributeDict

import statekit

PROTOCOLS = pytest.mark.parametrize("protocol", range(6))
GRID = np.arange(6.0).reshape(2, 3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.pkl"


@pytest.fixture
def reloaded(path):
    def run(value, protocol=4, pickler=pickle):
        path.write_bytes(pickler.dumps(value, protocol))
        return statekit.load(path, tensors="numpy")

    return run


def same(found, wanted):
    is_array = type(found) is np.ndarray and found.dtype == wanted.dtype
    return is_array and found.tolist() == wanted.tolist()


@PROTOCOLS
def test_jax_arrays(reloaded, protocol):
    state = {"w": jax.numpy.asarray(GRID), "h": jax.numpy.ones(2, "bfloat16")}
    found = reloaded({**state, "key": jax.random.key(7)}, protocol)
    assert all(same(found[name], np.asarray(state[name])) for name in state)
    assert found["key"]._base_array.tolist() == [0, 7]


@pytest.mark.parametrize("pickler", [dill, cloudpickle])
@pytest.mark.parametrize("protocol", [2, 4])
def test_other_picklers_give_what_pickle_gives(reloaded, pickler, protocol):
    plain = [{1}, frozenset([2]), slice(1, 2), ..., 1j, bytearray(b"a")]
    plain += [collections.deque([1]), types.SimpleNamespace(a=1), collections.Counter("aa")]
    assert reloaded(plain, protocol, pickler) == reloaded(plain)
    spans = reloaded([range(3), range(9, 0, -2)], protocol, pickler)
    assert [span["__args__"] for span in spans] == [(0, 3, 1), (9, 0, -2)]
    state = [GRID, GRID, GRID.T, torch.from_numpy(GRID), types.MappingProxyType({"w": GRID})]
    first, second, turned, from_torch, proxy = reloaded(state, protocol, pickler)
    assert all(same(found, GRID) for found in (first, turned.T, from_torch, proxy["w"]))
    assert first is second


def test_a_checkpoint_that_torch_saved_with_dill(path):
    state = torch.nn.Linear(3, 2).state_dict()
    torch.save({"model": state, "grid": GRID, "seen": {1}}, path, pickle_module=dill)
    found = statekit.load(path, tensors="numpy")
    assert same(found["model"]["weight"], state["weight"].numpy())
    assert same(found["grid"], GRID)
    assert found["seen"] == {1}


@PROTOCOLS
@pytest.mark.parametrize("order", "CF")
def test_a_masked_array_has_its_data_and_its_mask(reloaded, protocol, order):
    masked = np.ma.array(GRID.copy(order), mask=GRID % 4 == 1, fill_value=-1)
    found = reloaded(masked, protocol)
    assert found.type_name == "numpy.ma.MaskedArray"
    assert same(found.data, GRID)
    assert same(found.mask, masked.mask)
    assert found.fill_value == -1


class Measured(np.ndarray):
    def __reduce__(self):
        make, arguments, state = super().__reduce__()
        return make, arguments, self.wrap(state)


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize(
    ("wrap", "at"),
    [
        (lambda state: (*state, "m"), 0),
        (lambda state: ("m", *state), 1),
        (lambda state: (state, {"unit": "m"}), 0),
    ],
)
def test_a_subclass_with_its_own_state_shows_its_array(reloaded, protocol, wrap, at):
    measured = GRID.view(Measured)
    measured.wrap = wrap
    state = reloaded(measured, protocol)["__state__"]
    assert same(state[at], GRID)
    assert state[1 - at] in ("m", {"unit": "m"})


def test_the_array_module_shows_its_numbers(reloaded):
    for code in "bBhHiIqQfd":
        found_code, found = reloaded(array.array(code, [1, 2]))["__args__"]
        assert found_code == code
        assert same(found, np.array([1, 2], code))


class Reduced:
    """Pickles as a tensor or a storage of torch 0.1 to 0.3 did."""

    def __init__(self, *recipe):
        self.recipe = recipe

    def __reduce__(self):
        return self.recipe


def test_early_torch_listed_its_numbers(reloaded):
    storage = Reduced(torch.DoubleStorage, (GRID.ravel().tolist(),))
    rebuild = torch._utils._rebuild_tensor
    grid = Reduced(rebuild, (storage, 0, (2, 3), (3, 1)))
    row = Reduced(rebuild, (storage, 3, (3,), (1,)))
    listed = Reduced(torch.ShortTensor, ([[1, -2]],))
    found = reloaded([grid, row, listed, Reduced(torch.nn.Parameter, (grid,))], 2)
    assert same(found[0], GRID)
    assert same(found[3], GRID)
    assert np.shares_memory(found[0], found[1])
    assert same(found[2], np.array([[1, -2]], "i2"))
    for numbers, message in ([[1], [2, 3]], "lists of one length"), ([256], "element of UInt8"):
        with pytest.raises(statekit.DecodeError, match=message):
            reloaded(Reduced(torch.ByteTensor, (numbers,)))


@PROTOCOLS
def test_statekits_own_objects(reloaded, protocol):
    tensor = statekit.Tensor(GRID)
    record = statekit.Record("Run", {"w": tensor, "dtype": statekit.DType.Int8}, 3)
    held = statekit.Variable({"w": tensor, "step": 3})
    member = statekit.loads(statekit.dumps(enum.IntEnum("Pace", ["Fast"]).Fast))
    found = reloaded([tensor, record, held, statekit.Variable(5), member], protocol)
    assert same(found[0], GRID)
    assert (found[1].type_name, found[1].type_version) == ("Run", 3)
    assert found[1].dtype is statekit.DType.Int8
    assert found[1].w is found[0]
    assert np.shares_memory(found[2].get()["w"], found[0])
    assert (found[2].get()["step"], found[3].get()) == (3, 5)
    assert (found[4], found[4].value) == (member, 1)


@PROTOCOLS
@pytest.mark.parametrize("cls", [AttributeDict, easydict.EasyDict])
def test_a_dict_subclass_holds_each_tensor_once_and_is_written_as_a_dict(
    reloaded, path, cls, protocol
):
    found = reloaded(cls(w=GRID, lr=0.5), protocol)
    entries = vars(found)["__entries__"]
    assert vars(found).get("w", entries["w"]) is entries["w"]
    with pytest.warns(statekit.LossWarning, match=f"{cls.__name__} becomes a dict"):
        statekit.save(path, found, durable=False)
    again = pickle.loads(path.read_bytes())
    assert list(again) == ["w", "lr"]
    assert same(again["w"], GRID)
