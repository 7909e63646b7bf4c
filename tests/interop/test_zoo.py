"""Every value comes back the same, by a conversion that the manual lists, or with a report."""

import collections
import functools
import io
import random
import warnings

import pytest
import torch
from zoo import ARRAYS, EVERYTHING, Box, Comparison, child_path, extended, random_state

import statekit

SEEDS = range(300)
pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


def round_trip(path, state):
    """What loads, and the paths that the save reported. None if the save was refused."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            statekit.save(path, state, durable=False)
        except statekit.EncodeError:
            return None
    reports = [each.message for each in caught if each.category is statekit.LossWarning]
    assert len(reports) <= 1
    if reports:
        with pytest.raises(statekit.EncodeError, match="strict"):
            statekit.save(path, state, strict=True)
    reported = {where for report in reports for where, _ in report.losses}
    return statekit.load(path, tensors="torch", rebuild=True), reported


def is_within(path, outer):
    return path == outer or path.startswith((f"{outer}.", f"{outer}["))


def unreported(differences, reported):
    """A tie has two paths, of which either may be named."""
    return [
        paths
        for paths in differences
        if not any(is_within(path, outer) for path in paths for outer in reported)
    ]


@pytest.mark.parametrize(("suffix", "fewest"), [("sk", 300), ("pt", 200), ("pkl", 280)])
def test_a_tree_survives_or_is_reported(tmp_path, suffix, fewest):
    saved = 0
    for seed in SEEDS:
        state = random_state(random.Random(seed), EVERYTHING, 3)
        if result := round_trip(tmp_path / f"a.{suffix}", state):
            loaded, reported = result
            assert not unreported(Comparison(state, loaded).differences, reported), f"seed {seed}"
            saved += 1
    assert saved >= fewest


def test_only_attributes_without_a_place_are_lost_in_our_own_format(tmp_path):
    for seed in SEEDS:
        _, reported = round_trip(
            tmp_path / "a.sk", random_state(random.Random(seed), EVERYTHING, 3)
        )
        assert all(path.endswith((".remark", ".extra")) for path in reported), f"seed {seed}"


@pytest.mark.parametrize(
    ("suffix", "leaves"),
    [
        ("safetensors", EVERYTHING),
        ("index.json", EVERYTHING),
        ("npz", ARRAYS),
        ("meta", EVERYTHING),
    ],
)
def test_named_leaves_survive_or_are_reported(tmp_path, suffix, leaves):
    saved = 0
    for seed in SEEDS:
        state = random_state(random.Random(seed), leaves, 1)
        for part in state, *({name: leaf} for name, leaf in state.items()):
            if not (result := round_trip(tmp_path / f"a.{suffix}", part)):
                continue
            loaded, reported = result
            if suffix == "meta":  # A Property, whose tensors are statekit's.
                loaded = statekit.loads(statekit.dumps(dict(loaded.items())), tensors="torch")
            kept = {name: leaf for name, leaf in part.items() if name in loaded}
            assert part.keys() - kept.keys() <= reported, f"seed {seed}"
            found = Comparison(kept, {name: loaded[name] for name in kept}).differences
            assert not unreported(found, reported), f"seed {seed}"
            saved += 1
    assert saved >= 200


def test_a_lone_array_survives_or_is_reported(tmp_path):
    results = 0
    for seed in SEEDS:
        array = random.Random(seed).choice(ARRAYS)(random.Random(seed))
        if result := round_trip(tmp_path / "a.npy", array):
            assert {path for (path,) in Comparison(array, result[0]).differences} <= result[1]
            results += 1
    assert results >= 200


@pytest.mark.parametrize("tensors", ["torch", "statekit"])
@pytest.mark.parametrize("suffix", ["sk", "pt", "pkl", "safetensors"])
def test_the_attributes_of_a_tensor_from_torch_are_reported(tmp_path, tensors, suffix):
    torch.save({"w": extended(torch.ones(1), frozen=[1]), "b": torch.ones(1)}, tmp_path / "in.pt")
    state = statekit.load(tmp_path / "in.pt", tensors=tensors)
    assert tensors != "torch" or state["w"].frozen == [1]
    (path,) = round_trip(tmp_path / f"out.{suffix}", state)[1]
    assert is_within(path, "w")


@pytest.mark.parametrize("layout", [torch.sparse_csr, torch.sparse_csc])
def test_a_sparse_tensor_with_unsorted_indices_loads(layout):
    shape = (1, 3) if layout == torch.sparse_csr else (3, 1)
    make = functools.partial(torch.sparse_compressed_tensor, layout=layout, check_invariants=False)
    loaded = statekit.loads(statekit.dumps(make([0, 2], [2, 0], [1.0, 2.0], shape), strict=True))
    assert loaded.to_dense().flatten().tolist() == [2, 0, 1]
    with pytest.raises(statekit.DecodeError, match="cannot rebuild"):
        statekit.loads(statekit.dumps(make([0, 3], [2, 0, 3], [1.0, 2.0, 3.0], shape)))


def test_a_buffer_is_a_tensor_with_no_report(tmp_path):
    assert round_trip(tmp_path / "a.sk", torch.nn.Buffer(torch.ones(1))) == (1, set())


def test_a_tensor_as_a_key_is_reported(tmp_path):
    loaded, reported = round_trip(tmp_path / "a.sk", {"state": {torch.ones(1): 1}})
    assert (reported, [key.item() for key in loaded["state"]]) == ({"state"}, [1])


def test_torch_keeps_the_same_values_with_no_conversion():
    """So the comparison asks for nothing that `torch.save`, and with it pickle, does not give."""
    for seed in SEEDS:
        state, file = random_state(random.Random(seed), EVERYTHING, 3), io.BytesIO()
        torch.save(state, file, pickle_protocol=4)
        loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
        assert not Comparison(state, loaded, lambda value: value).differences, f"seed {seed}"


def test_the_comparison_sees_each_kind_of_change():
    tensor, shared = torch.rand(2, 3).t(), []
    pairs = {
        "type": (collections.OrderedDict(), {}),
        "value": (0.0, -0.0),
        "layout": (tensor, tensor.contiguous()),
        "tie": ([base := torch.ones(2), base[1:]], [torch.ones(2), torch.ones(1)]),
        "identity": ([shared, shared], [[], []]),
        "attribute": (extended(Box(1), extra=2), Box(1)),
    }
    for name, (saved, loaded) in pairs.items():
        ((path, *_),) = Comparison({name: saved}, {name: loaded}).differences
        assert is_within(path, child_path("", name))
