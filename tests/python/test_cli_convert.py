"""`statekit convert` keeps what it can, and says or refuses the rest."""

import array
import collections
import datetime
import enum
import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import statekit
from statekit import Record
from statekit._cli import main

ROW = np.arange(3, dtype="f4")
VERSIONS = {"": {"version": 1}, "norm": {"version": 2}, "norm.inner": {"version": 3}}


class Mirrored(dict):
    """Keeps each item as an attribute too, as EasyDict does."""

    def __init__(self, **items):
        super().__init__(items)
        vars(self).update(items)


class Stage(enum.IntEnum):
    WARMUP = 0


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*args):
        return (main(args), *capsys.readouterr())

    return call


def state_dict(**attributes):
    state = collections.OrderedDict({"norm.weight": ROW.copy(), "fc.weight": ROW.copy()})
    vars(state).update(attributes)
    return state


def test_it_prints_the_losses_of_the_save(run):
    state = {"a": ROW, "b": ROW, "pair": (1, 2), "stage": Stage.WARMUP, Stage.WARMUP: 1}
    statekit.save("a.sk", state)
    with pytest.warns(statekit.LossWarning) as caught:
        statekit.save("direct.safetensors", state)
    status, _, err = run("convert", "a.sk", "a.safetensors")
    assert status == 0
    for path, change in caught[0].message.losses:
        assert any(path in line and line.endswith(change) for line in err.splitlines())
    assert run("diff", "a.sk", "a.safetensors")[:2] == (0, "no differences\n")


@pytest.mark.parametrize(
    ("state", "metadata", "target", "options", "loss"),
    [
        ({"a": ROW, "b": ROW}, None, "m.npz", [], "b: what it shares"),
        ({"a": ROW}, None, "m.gguf", [], "not in the one that .gguf stands for"),
        ({"a": ROW, "epoch": 1}, None, "m.pt", ["--tensors-only"], "left out 1 value"),
        ({"a": ROW}, {"k": "v"}, "m.sk", [], "left out the metadata ['k']"),
    ],
)
def test_strict_leaves_the_target_untouched(run, state, metadata, target, options, loss):
    source = "a.safetensors" if metadata else "a.sk"
    statekit.save(source, state, metadata=metadata)
    Path(target).write_text("old")
    status, out, err = run("convert", source, target, "--strict", *options)
    assert (status, out, Path(target).read_text()) == (1, "", "old")
    assert loss in err
    status, _, err = run("convert", source, target, *options)
    assert (status, err.count("\n")) == (0, 1)
    assert loss in err


@pytest.mark.parametrize("source", ["a.sk", "a.pt"])
@pytest.mark.parametrize("target", ["b.sk", "b.pt"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--select=model"], VERSIONS),
        (["--select=model", "--tensors-only"], VERSIONS),
        (["--select=model.norm"], {"": {"version": 2}, "inner": {"version": 3}}),
        (["--tensors-only"], {f"model.{k}".rstrip("."): v for k, v in VERSIONS.items()}),
    ],
)
def test_a_state_dict_keeps_its_versions(run, source, target, options, expected):
    statekit.save(source, {"model": state_dict(_metadata=VERSIONS)})
    assert run("convert", source, target, "--strict", *options)[::2] == (0, "")
    assert statekit.load(target)._metadata == expected


@pytest.mark.parametrize("source", ["a.bin", "a.bin.index.json", "a.sk"])
def test_torchs_weights_are_marked_as_such(run, source):
    statekit.save("a.bin", {"w": ROW})
    Path("a.bin.index.json").write_text(json.dumps({"weight_map": {"w": "a.bin"}}))
    statekit.save("a.sk", state_dict(_metadata={"": {"version": 1}}))
    assert run("convert", source, "b.safetensors", "--strict")[0] == 0
    assert statekit.load_document("b.safetensors").metadata == {"format": "pt"}
    assert run("convert", "b.safetensors", "c.pt", "--strict")[0] == 0
    assert run("convert", source, "b.safetensors", "--metadata=format=np")[0] == 0
    assert statekit.load_document("b.safetensors").metadata == {"format": "np"}


def test_a_subclass_of_dict_goes_by_its_keys(run):
    state = Mirrored(net=Mirrored(w=ROW, pair=(ROW + 1, float("nan"))), epoch=3)
    Path("a.pkl").write_bytes(pickle.dumps(state))
    listing = json.loads(run("inspect", "--json", "a.pkl")[1])
    assert [tensor["name"] for tensor in listing["tensors"]] == ["net.w", "net.pair.0"]
    assert run("convert", "a.pkl", "b.safetensors")[1].startswith("b.safetensors: 2 tensors")
    assert run("diff", "a.pkl", "b.safetensors")[0] == 0
    assert run("convert", "a.pkl", "b.npz", "--select=net", "--tensors-only")[0] == 0
    assert list(statekit.load("b.npz")) == ["w", "pair.0"]


@pytest.mark.parametrize("source", ["a.sk", "a.pkl"])
def test_tensors_only_keeps_those_in_attributes(run, source):
    state = {"model": state_dict(ema=ROW + 1), "day": datetime.date(2020, 1, 2), "hash": bytes(99)}
    statekit.save(source, state)
    assert run("convert", source, "b.npz", "--tensors-only")[0] == 0
    assert statekit.load("b.npz")["model.ema"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "hidden",
    [
        array.array("f", [1]),
        Record("lib.Array", {"__state__": (1, [ROW.tobytes()])}),
        Record("lib.Array", {"dtype": "f4", "data": ROW.tobytes()}),
        Record("lib.Layer", {"blob": bytes(400)}),
        Record("statekit.PersistentId", {"id": "0"}),
        Record("torch.quantized_tensor", {"values": ROW.astype("i1"), "scale": 0.1}),
        state_dict(_metadata={"": {"scale": ROW}}),
    ],
    ids=lambda it: getattr(it, "type_name", type(it).__name__),
)
def test_tensors_only_drops_no_weights(run, hidden):
    state = {"w": ROW, "other": hidden}
    Path("a").write_bytes((pickle if isinstance(hidden, array.array) else statekit).dumps(state))
    status, _, err = run("convert", "a", "b.npz", "--tensors-only")
    assert (status, Path("b.npz").exists()) == (1, False)
    assert "other: --tensors-only would drop" in err
    assert run("convert", "a", "b.sk", "--strict")[0] == 0
    assert run("convert", "a", "b.npz", "--tensors-only", "--select=w")[0] == 0
