"""The statekit command."""

import argparse
import json
import os
import pickle
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import statekit
from statekit._cli import main

DATA = Path(__file__).parents[1] / "formats" / "data"
REAL_FILES = sorted([*DATA.glob("paddle/*"), DATA / "mindspore" / "all_kinds.ckpt"])
WEIGHTS = {"fc.weight": np.arange(6, dtype="f4").reshape(3, 2), "fc.bias": np.zeros(3, "f4")}
HOSTILE = "[red]\x1b]0;x\x07\u202e\n:smile:"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    state = {"state_dict": WEIGHTS, "epoch": 3, "args": argparse.Namespace(lr=0.1)}
    Path("last.ckpt").write_bytes(pickle.dumps(state))

    def call(*args):
        status = main([str(arg) for arg in args])
        return (status, *capsys.readouterr())

    return call


def test_inspect_prints_a_plain_tree(run):
    assert run("inspect", "last.ckpt") == (
        0,
        "last.ckpt  pickle\n"
        "  state_dict  dict  2 tensors, 9 elements, 36 B\n"
        "    fc.weight  float32 [3, 2]  24 B\n"
        "    fc.bias  float32 [3]  12 B\n"
        "  epoch  3\n"
        "  args  argparse.Namespace\n"
        "    lr  0.1\n"
        "total: 2 tensors, 9 elements, 36 B\n",
        "",
    )


def test_inspect_lists_as_strict_json(run):
    state = {"net": WEIGHTS, "best": float("inf")}
    statekit.save("m.safetensors", state, metadata={"format": "pt"})
    listing = json.loads(run("inspect", "--json", "m.safetensors")[1])
    assert (listing["format"], listing["metadata"]) == ("safetensors", {"format": "pt"})
    assert listing["tensors"][0] == {
        "name": "net.fc.weight",
        "dtype": "float32",
        "shape": [3, 2],
        "elements": 6,
        "bytes": 24,
    }
    assert listing["values"] == [{"name": "best", "type": "float", "value": "inf"}]
    assert listing["totals"]["elements_by_dtype"] == {"float32": 9}


@pytest.mark.parametrize("path", REAL_FILES, ids=lambda path: path.name)
def test_the_frameworks_files_convert_without_loss(run, path):
    assert run("inspect", path)[0] == run("verify", path)[0] == run("convert", path, "m.sk")[0] == 0
    assert run("diff", path, "m.sk")[:2] == (0, "no differences\n")


@pytest.mark.parametrize("suffix", ["sk", "safetensors", "index.json", "pt", "pkl", "npz"])
def test_convert_selects_the_weights(run, suffix):
    assert run("convert", "last.ckpt", f"m.{suffix}", "--select", "state_dict.fc")[0] == 0
    loaded = statekit.load(f"m.{suffix}", tensors="numpy")
    assert list(loaded) == ["weight", "bias"]
    assert np.array_equal(loaded["weight"], WEIGHTS["fc.weight"])


def test_convert_says_what_it_leaves_out(run):
    status, _, err = run(
        "convert", "last.ckpt", "a.safetensors", "--tensors-only", "--metadata=k=v"
    )
    assert (status, err) == (0, "statekit: left out 2 values: ['epoch', 'args.lr']\n")
    assert run("convert", "a.safetensors", "b.index.json", "--max-shard-size=24B")[2] == ""
    assert statekit.load_document("b-00002-of-00002.safetensors").metadata == {"k": "v"}
    assert run("convert", "b.index.json", "c.sk")[2] == "statekit: left out the metadata ['k']\n"


def test_verify_goes_on_after_a_damaged_file(run):
    statekit.save("good.sk", {"w": np.ones(100)})
    damaged = bytearray(Path("good.sk").read_bytes())
    damaged[-100] ^= 1
    Path("bad.sk").write_bytes(damaged)
    status, out, err = run("verify", "bad.sk", "good.sk")
    assert (status, out) == (1, "good.sk: ok (statekit, 1 tensor; checksums match)\n")
    assert err.startswith("statekit: bad.sk: w: ")


def test_diff_names_each_difference(run):
    same = {"nan": float("nan"), "member": statekit.Int8, "t": np.array([np.nan, 1])}
    big = np.array([2**62, 0])
    statekit.save("a.sk", {**same, "w": np.zeros(4), "s": np.zeros(2), "i": big, "n": 1, "old": 0})
    changed = {
        "w": np.array([0, -0.0, 0.5, 0]),
        "s": np.zeros(3),
        "i": big + 1,
        "n": 1.0,
        "new": "",
    }
    statekit.save("b.safetensors", same | changed)
    assert run("diff", "a.sk", "b.safetensors")[:2] == (
        1,
        "~ w: 2 of 4 elements differ, by at most 0.5\n"
        "~ s: float64 [2] -> float64 [3]\n"
        "~ i: 2 of 2 elements differ, by at most 1\n"
        "~ n: 1 -> 1.0\n"
        "- old: 0\n"
        "+ new: ''\n"
        "6 differences\n",
    )
    assert "~ w" not in run("diff", "a.sk", "b.safetensors", "--atol=0.5")[1]


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        (["inspect", "gone"], 1, "gone: cannot open"),
        (["inspect", "page.pth"], 1, "an HTML page"),
        (["diff", "last.ckpt", "page.pth"], 2, "an HTML page"),
        (["convert", "last.ckpt", "m.pdparams"], 1, "m.pdparams: cannot write"),
        (["convert", "last.ckpt", "m.sk", "--select=model"], 1, "['state_dict', 'epoch', 'args']"),
        (["inspect", "--json", "laughs.sk"], 1, "laughs.sk: its shared containers expand"),
    ],
)
def test_a_fault_is_one_line(run, args, status, cause):
    Path("page.pth").write_text("<html>\n</html>")
    laughs = [0]
    for _ in range(60):
        laughs = [laughs, laughs]
    statekit.save("laughs.sk", laughs)
    assert "same as" in run("inspect", "laughs.sk")[1]
    found, out, err = run(*args)
    assert (found, out, err.count("\n")) == (status, "", 1)
    assert cause in err


def test_names_from_a_file_stay_text(run):
    statekit.save("a.sk", {HOSTILE: statekit.Record(HOSTILE, {"items": HOSTILE, "n": 10**5000})})
    escaped = r"[red]\x1b]0;x\x07\u202e\n:smile:"
    for args in ["inspect", "a.sk"], ["diff", "a.sk", "last.ckpt"]:
        out = run(*args)[1]
        assert escaped in out
        assert out.replace("\n", "").isprintable()

    ours, terminal = pty.openpty()
    command = [sys.executable, "-m", "statekit", "inspect", "a.sk"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "200", "PYTHONUTF8": "1"}
    subprocess.run(command, stdout=terminal, env=environment, check=True)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(terminal)
    assert "└──" in shown
    assert escaped in shown
    assert "\x07" not in shown


def test_a_closed_pipe_is_no_error_message(run):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "statekit", "inspect", "last.ckpt"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")
