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


def test_convert_says_what_the_target_does_not_keep(run):
    assert "args: a record keeps its fields" in run("convert", "last.ckpt", "m.safetensors")[2]
    assert run("convert", "last.ckpt", "m.sk")[2] == run("convert", "last.ckpt", "m.pt")[2] == ""
    assert "wrote statekit's own format" in run("convert", "last.ckpt", "m.safetensor")[2]


@pytest.mark.parametrize("suffix", ["safetensors", "index.json", "npz"])
def test_convert_names_a_lone_tensor(run, suffix):
    np.save("table.npy", np.ones(2))
    for options in [], ["--tensors-only"]:
        assert "named the tensor 'table'" in run("convert", "table.npy", f"m.{suffix}", *options)[2]
        assert list(statekit.load(f"m.{suffix}")) == ["table"]
    assert run("diff", "table.npy", f"m.{suffix}")[0] == 0
    np.save("table.npy", np.zeros(2))
    assert run("diff", f"m.{suffix}", "table.npy")[1].startswith("~ table: 2 of 2 elements")
    assert run("convert", "last.ckpt", f"m.{suffix}", "--select=state_dict.fc.bias")[0] == 0
    assert list(statekit.load(f"m.{suffix}")) == ["state_dict.fc.bias"]


def test_a_second_pickle_in_a_file_is_not_passed_over_in_silence(run):
    second = pickle.dumps(WEIGHTS)
    Path("two.pkl").write_bytes(pickle.dumps({}) + second)
    for args in ["verify"], ["diff", "last.ckpt"]:
        assert f"not the {len(second)} bytes after it" in run(*args, "two.pkl")[2]


def test_inspect_shows_the_type_of_the_root_and_an_empty_key(run):
    statekit.save("a.sk", statekit.Record("nn.Linear", {"d": {"": 1}}))
    assert run("inspect", "a.sk")[1].startswith("a.sk  statekit  nn.Linear\n  d  dict\n    ''  1\n")


@pytest.mark.parametrize(
    ("old", "new", "ending"),
    [
        (np.array([2**62]), np.array([2**62 + 1]), "by at most 1"),
        (np.array([-(2**63)]), np.array([2**63 - 1]), "by at most 1.84467e+19"),
        (np.array([-128], "i1"), np.array([127], "i1"), "by at most 255"),
        (np.array([2**64 - 1], "u8"), np.array([2**64 - 3], "u8"), "by at most 2"),
        (np.array([1.0, 2]), np.array([np.nan, 5]), "differ, 1 with a NaN, the rest by at most 3"),
        (np.array([1.0, 2]), np.array([np.nan, 2]), "differ, 1 with a NaN"),
        ("a" * 199, "a" * 99 + "b" + "a" * 99, "differs in a part not shown"),
    ],
)
@pytest.mark.parametrize("atol", [0, 0.5])
def test_diff_measures_each_difference(run, old, new, ending, atol):
    statekit.save("a.sk", {"x": old})
    statekit.save("b.sk", {"x": new})
    status, out, _ = run("diff", "a.sk", "b.sk", "--atol", atol)
    assert status == 1
    assert out.endswith(f"{ending}\n1 difference\n")


def test_diff_equates_a_record_with_the_dict_it_was_written_as(run):
    statekit.save("a.sk", {"empty": statekit.Record("Hook", {})})
    assert run("convert", "a.sk", "a.pt")[0] == run("diff", "a.sk", "a.pt")[0] == 0


@pytest.mark.parametrize("tolerance", ["-1", "nan", "much"])
def test_diff_refuses_a_senseless_tolerance(run, tolerance):
    with pytest.raises(SystemExit, match="2"):
        run("diff", "last.ckpt", "last.ckpt", f"--atol={tolerance}")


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
        (["convert", "last.ckpt", "m.ckpt"], 1, "pass --format torch"),
        (["convert", "last.ckpt", "m.pt", "--metadata=k=v"], 1, "leave out --metadata"),
        (["verify", "last.ckpt", "--max-bytes=100"], 1, "raise --max-bytes"),
        (["convert", "last.ckpt", "m.sk", "--select=model"], 1, "['state_dict', 'epoch', 'args']"),
        (["convert", "last.ckpt", "m.sk", "--select=state_dcit"], 1, "did you mean 'state_dict'?"),
        (["convert", "last.ckpt", "m.npz"], 1, "or pass --tensors-only"),
        (["inspect", "--json", "laughs.sk"], 1, "laughs.sk: its names expand past the limit"),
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


def test_max_bytes_bounds_the_names_in_a_listing(run):
    shared = [0]
    for _ in range(14):
        shared = [shared, shared]
    statekit.save("shared.sk", shared)
    status, _, err = run("diff", "shared.sk", "shared.sk", "--max-bytes=1MiB")
    assert (status, "raise --max-bytes" in err) == (2, True)
    assert run("diff", "shared.sk", "shared.sk", "--max-bytes=8MiB")[0] == 0


@pytest.mark.parametrize("kind", ["slice", "long key"])
def test_no_listing_is_endless(run, kind):
    laughs = [0]
    for _ in range(60):
        laughs = [laughs, laughs]
    statekit.save("a.sk", slice(laughs) if kind == "slice" else {"k" * 10**5: [0] * 20_000})
    assert run("inspect", "a.sk")[0] == 0
    for args in ("inspect", "--json", "a.sk"), ("diff", "a.sk", "a.sk"):
        assert "raise --max-bytes" in run(*args)[2]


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


def test_output_that_cannot_be_written_is_one_line(run):
    command = [sys.executable, "-m", "statekit", "inspect", "last.ckpt"]
    with Path("last.ckpt").open("rb") as read_only:
        result = subprocess.run(command, stdout=read_only, stderr=subprocess.PIPE, check=False)
    assert (result.returncode, result.stderr.count(b"\n")) == (1, 1)
    assert b"cannot write the output" in result.stderr


def test_a_closed_pipe_is_no_error_message(run):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "statekit", "inspect", "last.ckpt"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_a_new_users_slips_get_a_hint(run, capsys):
    for args, hint in ([], "show names, dtypes"), (["last.ckpt"], "statekit inspect last.ckpt"):
        with pytest.raises(SystemExit, match="2"):
            run(*args)
        assert hint in capsys.readouterr().err
    assert "did you mean .safetensors?" in run("convert", "last.ckpt", "m.safetensor")[2]


def test_the_depth_limit_can_be_raised(run):
    Path("deep.pkl").write_bytes(b"\x80\x04" + b"]" * 260 + b"a" * 259 + b".")
    status, _, error = run("verify", "deep.pkl")
    assert status == 1 and error.endswith("raise --max-depth\n")
    assert run("verify", "deep.pkl", "--max-depth", 260)[0] == 0


@pytest.mark.parametrize("in_set", [False, True])
def test_every_command_takes_what_nests_deeper_than_pythons_calls(run, in_set):
    deep = 1 if in_set else WEIGHTS
    for _ in range(1500):
        deep = (deep,) if in_set else {"a": deep}
    statekit.save("deep.sk", [{deep} if in_set else deep, WEIGHTS], limits={"max_depth": 2000})
    for args in (
        ["verify"],
        ["inspect"],
        ["inspect", "--json"],
        ["diff", "deep.sk"],
    ):
        assert run(*args, "deep.sk", "--max-depth=2000")[::2] == (0, "")
    for options in [], ["--tensors-only"], ["--select", "0" + ".a" * (0 if in_set else 1400)]:
        assert run("convert", "deep.sk", "m.sk", "--max-depth=2000", *options)[0] == 0


def test_a_stack_that_is_too_small_has_a_remedy(run):
    levels = 100_000
    Path("deep.pkl").write_bytes(b"\x80\x04" + b"]" * levels + b"a" * (levels - 1) + b".")
    command = f'ulimit -s 4096 && exec "$0" -m statekit verify deep.pkl --max-depth {levels}'
    result = subprocess.run(["sh", "-c", command, sys.executable], capture_output=True, check=False)
    assert result.returncode == 1
    assert result.stderr.endswith(b"give it a larger stack with ulimit -s\n")


def test_verify_refuses_what_python_cannot_load(run):
    Path("keys.pkl").write_bytes(b"\x80\x02}(K\x01N\x88Nu.")
    status, _, errors = run("verify", "keys.pkl")
    assert status == 1
    assert "keys.pkl" in errors and "distinct in Python" in errors


def test_verify_does_not_pass_a_file_of_which_it_read_a_part(tmp_path, capsys):
    (tmp_path / "two.pkl").write_bytes(pickle.dumps([1]) * 2)
    assert main(["verify", str(tmp_path / "two.pkl")]) == 1
    assert "read only its first object" in capsys.readouterr().err
