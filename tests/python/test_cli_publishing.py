"""The command line's part in publishing a model: choosing, renaming, converting and checking."""

import collections
import gzip
import json
import random
from pathlib import Path

import numpy as np
import pytest

import statekit
from statekit import Record
from statekit._cli import main

TABLE = np.linspace(0, 1, 6, dtype="f4").reshape(3, 2)
LAYERS = {f"model.layers.{index}.{name}": TABLE + index for index in range(4) for name in "kq"}
MODEL = {"model.embed": TABLE, **LAYERS, "head": TABLE}
QUANTIZED = Record("gguf.Quantized", {"type": "Q8_0", "shape": (1, 32), "data": np.ones(34, "u1")})
MODELS = Path(__file__).parents[1] / "formats/data/models"


def blocks(scale, kind="Q8_0"):
    """The numbers 0 to 31, times ``scale``."""
    data = np.concatenate([np.array([scale], "f2").view("u1"), np.arange(32, dtype="u1")])
    return Record("gguf.Quantized", {"type": kind, "shape": (1, 32), "data": data})


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    optimizer = {"moments": [TABLE * 2, TABLE * 3], "step": np.array(7)}
    statekit.save("last.pt", {"state_dict": MODEL, "optimizer": optimizer, "epoch": 3})

    def call(*args):
        return (main([str(arg) for arg in args]), *capsys.readouterr())

    return call


def test_one_command_publishes_the_weights(run):
    options = "--select=state_dict", "--dtype=bf16", "--drop-tied", "--rename=model=", "--strict"
    status, out, err = run("convert", "last.pt", "m.safetensors", "--exclude=*.3.*", *options)
    assert (status, out) == (0, "m.safetensors: 7 tensors, 42 elements, 84 B\n")
    assert err == "statekit: dropped head, which is tied to model.embed\n"
    loaded = statekit.load("m.safetensors")
    assert list(loaded) == ["embed", *(f"layers.{i}.{name}" for i in range(3) for name in "kq")]
    assert (
        loaded["layers.2.q"]
        == statekit.load("last.pt", dtype="bf16")["state_dict"]["model.layers.2.q"]
    )


def test_dtype_converts_only_floats_and_keeps_ties(run):
    assert run("convert", "last.pt", "m.sk", "--dtype=float16", "--strict")[0] == 0
    loaded = statekit.load("m.sk", "numpy")
    assert loaded["optimizer"]["step"].dtype == np.int64
    np.testing.assert_array_equal(loaded["state_dict"]["head"], TABLE.astype("f2"), strict=True)
    assert np.shares_memory(loaded["state_dict"]["head"], loaded["state_dict"]["model.embed"])


@pytest.mark.parametrize(
    "option", ["--dtype=int8", "--dtype=soft", "--format=pdparams", "--rename=a"]
)
def test_a_wrong_option_is_refused(run, option):
    with pytest.raises(SystemExit, match="2"):
        run("convert", "last.pt", "m.sk", option)


def test_format_overrides_the_suffix(run):
    assert run("convert", "last.pt", "m.ckpt", "--format=torch")[::2] == (0, "")
    assert statekit.load_document("m.ckpt").format == "torch"
    run("convert", "last.pt", "m.dat", "--format=safetensors", "--select=state_dict")
    assert statekit.load_document("m.dat")[1:] == ({"format": "pt"}, "safetensors")


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["--include=optimizer", "--exclude=*.0"], ["optimizer.moments.1", "optimizer.step"]),
        (
            ["--include=epoch", "--include=*.[12].q"],
            [*(f"state_dict.model.layers.{i}.q" for i in (1, 2)), "epoch"],
        ),
        (["--exclude=state_dict", "--exclude=opt*"], ["epoch"]),
    ],
)
def test_patterns_choose_leaves_and_keep_their_names(run, options, names):
    assert run("convert", "last.pt", "m.sk", "--strict", *options)[::2] == (0, "")
    assert list(statekit.open("m.sk")) == names
    listing = json.loads(run("inspect", "--json", "last.pt", *options)[1])
    assert [leaf["name"] for leaf in listing["tensors"] + listing["values"]] == names


def test_what_is_not_filtered_keeps_its_form(run):
    state = collections.OrderedDict(a=TABLE, b=TABLE + 1)
    state._metadata = {"": {"version": 2}}
    statekit.save("a.sk", {"run": Record("Run", {"net": state, "betas": (1, 2), "rng": 5})})
    assert run("convert", "a.sk", "b.sk", "--exclude=*.b", "--exclude=*.rng")[0] == 0
    kept = statekit.load("b.sk")["run"]
    assert (kept.type_name, kept.betas, list(kept.net)) == ("Run", (1, 2), ["a"])
    assert kept.net._metadata == state._metadata
    assert run("convert", "a.sk", "c.pt", "--select=run", "--rename=net=model")[0] == 0
    assert statekit.load("c.pt")._metadata == {"model": {"version": 2}}


def test_a_pattern_or_a_rule_that_does_nothing_is_named(run):
    err = run("convert", "last.pt", "m.sk", "--exclude=optimiser", "--rename=modle=net")[2]
    assert "no name matches 'optimiser'" in err
    assert "no name has 'modle' to rename" in err
    status, _, err = run("convert", "last.pt", "n.sk", "--include=nothing")
    assert (status, Path("n.sk").exists()) == (1, False)
    assert "leave nothing" in err


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (["module.="], ["fc.gamma", "ema.fc.gamma", "modules.x"]),
        (["^module="], ["fc.gamma", "ema.module.fc.gamma", "modules.x"]),
        (["^=net"], ["net.module.fc.gamma", "net.ema.module.fc.gamma", "net.modules.x"]),
        (["fc.gamma=w", "w=weight"], ["module.weight", "ema.module.weight", "modules.x"]),
    ],
)
def test_rename_replaces_whole_parts(run, rules, expected):
    statekit.save("a.sk", {"module.fc.gamma": 1, "ema": {"module.fc.gamma": 2}, "modules.x": 3})
    assert run("convert", "a.sk", "b.sk", *(f"--rename={rule}" for rule in rules))[0] == 0
    assert statekit.load("b.sk") == dict(zip(expected, (1, 2, 3), strict=True))


def test_rename_overwrites_nothing(run):
    status, _, err = run("convert", "last.pt", "m.sk", "--rename=k=q")
    assert (status, Path("m.sk").exists()) == (1, False)
    assert "two tensors have the name 'state_dict.model.layers.0.q'" in err


def test_drop_tied_keeps_what_only_overlaps_or_is_equal(run):
    statekit.save(
        "a.sk", {"a": TABLE, "t": TABLE.T, "row": TABLE[0], "c": TABLE.copy(), "b": TABLE}
    )
    assert run("convert", "a.sk", "b.sk", "--drop-tied")[0] == 0
    assert list(statekit.load("b.sk")) == ["a", "t", "row", "c"]


def test_every_command_takes_a_folder(run):
    Path("hub").mkdir()
    Path("hub/config.json").write_text('{"width": 2, "torch_dtype": "float32"}')
    statekit.save("hub/part.bin", LAYERS)
    statekit.save_index("hub/pytorch_model.bin.index.json", ["hub/part.bin"])
    assert "metadata config: {'width': 2" in run("inspect", "hub")[1]
    assert run("verify", "hub")[1] == "hub: ok (sharded, 8 tensors; checksums match)\n"
    assert run("convert", "hub", "out/", "--strict", "--dtype=float64")[::2] == (0, "")
    with statekit.open("out") as published:
        assert published.metadata == {
            "format": "pt",
            "config": {"width": 2, "torch_dtype": "float64"},
        }
    assert run("diff", "hub", "out", "--atol=1e-30")[0] == 0
    assert "remove it" in run("convert", "hub", "out", "--max-shard-size=1")[2]
    assert "left out the metadata ['config']" in run("convert", "hub", "m.safetensors")[2]


@pytest.mark.parametrize("suffix", ["sk", "pt", "npz"])
def test_damage_stops_only_the_commands_that_need_the_tensor(run, suffix):
    statekit.save(path := Path(f"a.{suffix}"), LAYERS)
    content = bytearray(path.read_bytes())
    content[content.rfind(LAYERS["model.layers.3.q"].tobytes())] ^= 1
    path.write_bytes(content)
    for status, *args in (1, "verify", path), (1, "convert", path, "b.sk"), (2, "diff", path, path):
        assert run(*args)[0] == status
        assert run(*args)[2].startswith(f"statekit: {path}: model.layers.3.q: ")
    assert not Path("b.sk").exists()
    assert run("inspect", path)[0] == run("convert", path, "b.sk", "--exclude=*.3.q")[0] == 0


def test_inspect_folds_layers_and_shows_a_scalar(run):
    assert run("inspect", "last.pt")[1].splitlines()[1:-1] == [
        "  state_dict  dict  10 tensors, 60 elements, 240 B",
        "    model.embed  float32 [3, 2]  24 B",
        "    model.layers.{0..3}.k  float32 [3, 2]  24 B  x4",
        "    model.layers.{0..3}.q  float32 [3, 2]  24 B  x4",
        "    head  float32 [3, 2]  24 B",
        "  optimizer  dict  3 tensors, 13 elements, 56 B",
        "    moments  list  2 tensors, 12 elements, 48 B",
        "      0  float32 [3, 2]  24 B",
        "      1  float32 [3, 2]  24 B",
        "    step  int64 []  8 B  = 7",
        "  epoch  3",
    ]
    assert "model.layers.2.k  float32" in run("inspect", "last.pt", "--no-fold")[1]


def test_a_layer_that_differs_is_not_folded(run):
    layers = [{"w": TABLE + 0, "scale": np.array(0.1, "f4")} for _ in range(7)]
    layers[3]["w"], layers[5]["scale"] = TABLE.T + 0, np.array(2, "f4")
    statekit.save("a.sk", layers)
    rows = run("inspect", "a.sk")[1].splitlines()
    assert [row.split()[0] for row in rows[1:-1:3]] == ["{0..2,4,6}", "3", "5"]
    assert rows[3] == "    scale  float32 []  4 B  = 0.1"


def test_depth_counts_the_parts_of_names(run):
    assert run("inspect", "last.pt", "--depth=1")[1].splitlines()[1:-1] == [
        "  state_dict  dict  10 tensors, 60 elements, 240 B",
        "  optimizer  dict  3 tensors, 13 elements, 56 B",
        "  epoch  3",
    ]
    assert run("inspect", "last.pt", "--depth=4", "--filter=*.layers")[1].splitlines()[2:] == [
        "    model.layers.{0..3}  2 tensors, 12 elements, 48 B  x4",
        "total: 8 tensors, 48 elements, 192 B",
    ]


def test_a_quantized_tensor_is_one_leaf(run):
    statekit.save("a.sk", {"w": QUANTIZED})
    assert "  w  Q8_0 [1, 32]  34 B\ntotal: 1 tensor, 32 elements" in run("inspect", "a.sk")[1]
    assert json.loads(run("inspect", "--json", "a.sk")[1])["tensors"][0]["dtype"] == "Q8_0"
    assert "--dtype converts" in run("convert", "a.sk", "b.safetensors")[2]
    assert run("convert", "a.sk", "b.sk", "--tensors-only")[0] == 1
    assert run("verify", "--finite", "a.sk")[0] == 0
    statekit.save(
        "b.sk", {"w": Record(QUANTIZED.type_name, {**QUANTIZED, "data": np.zeros(34, "u1")})}
    )
    assert (run("diff", "a.sk", "a.sk")[0], run("diff", "a.sk", "b.sk")[0]) == (0, 1)
    checkpoint = statekit.open("a.sk")
    assert (checkpoint["w"].type, checkpoint.properties("w").shape) == ("Q8_0", (1, 32))


@pytest.mark.parametrize(
    ("old", "new", "options", "line"),
    [
        ("f4", "f8", [], "float32 [2] -> float64 [2]; the numbers are the same"),
        ("f4", "f2", [], "float32 [2] -> float16 [2]; 1 of 2 elements differ, by at most 1"),
        (
            "i4",
            "f2",
            ["--atol=0.5"],
            "int32 [2] -> float16 [2]; 1 of 2 elements differ, by at most 1",
        ),
        ("f4", "f2", ["--rtol=1e-3"], None),
        ("c8", "u2", ["--atol=1e-9"], None),
    ],
)
def test_diff_compares_across_dtypes(run, old, new, options, line):
    statekit.save("a.sk", {"w": np.array([1, 2049], old)})
    statekit.save("b.sk", {"w": np.array([1, 2049], new)})
    expected = (1, f"~ w: {line}\n1 difference\n") if line else (0, "no differences\n")
    assert run("diff", "a.sk", "b.sk", *options)[:2] == expected


def test_diff_tells_large_ints_apart_across_dtypes(run):
    statekit.save("a.sk", np.array([2**62 + 1], "i8"))
    statekit.save("b.sk", np.array([2**62], "u8"))
    assert "by at most 1\n" in run("diff", "a.sk", "b.sk")[1]


def random_tree(numbers, depth=0):
    kind = numbers.randrange(3) if depth < 3 else 2
    if kind == 2 and depth:
        return numbers.choice([0, 1, "a", "b" * 20, None])
    children = [random_tree(numbers, depth + 1) for _ in range(numbers.randint(1, 3))]
    return (
        children if kind else dict(zip(numbers.sample(["0", "1", "x"], 3), children, strict=False))
    )


def flat(tree, start=""):
    if not isinstance(tree, list | dict):
        return {start[1:]: tree}
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return {
        name: leaf for key, part in items for name, leaf in flat(part, f"{start}.{key}").items()
    }


def test_diff_finds_what_comparing_all_names_would(run):
    numbers = random.Random(0)
    for _ in range(200):
        trees = random_tree(numbers), random_tree(numbers)
        statekit.save("a.sk", trees[0], durable=False)
        statekit.save("b.sk", trees[1], durable=False)
        old, new = map(flat, trees)
        expected = [
            f"{'~' if name in new else '-'} {name}"
            for name in old
            if new.get(name, ...) != old[name]
        ]
        expected += [f"+ {name}" for name in new if name not in old]
        lines = run("diff", "a.sk", "b.sk")[1].splitlines()
        assert [line.partition(":")[0] for line in lines[:-1]] == expected


@pytest.mark.parametrize(
    ("file", "said"),
    [
        ("pickles/linear.pt", "checksums match"),
        ("pickles/no_crc.pt", "it has no checksums"),
        ("pickles/tree_legacy.pt", "it has no checksums"),
        ("pickles/protocol4.pkl", "the format has no checksums"),
        ("mindspore/sliced_crc.ckpt", "checksums match"),
        ("mindspore/all_kinds.ckpt", "it has no checksums"),
    ],
)
def test_verify_says_whether_there_were_checksums(run, file, said):
    assert run("verify", Path(__file__).parents[1] / "formats/data" / file)[1].endswith(
        f"; {said})\n"
    )


def test_finite_finds_nan_and_infinity(run):
    assert run("verify", "--finite", "last.pt")[1].endswith("checksums match; all are finite)\n")
    bad = np.array([1, np.nan, np.inf, -np.inf], "f4")
    statekit.save("a.sk", {"h": bad.astype("f2"), "c": bad[:2].astype("c8"), "best": float("inf")})
    assert run("verify", "a.sk")[0] == 0
    assert run("verify", "--finite", "a.sk") == (
        1,
        "",
        "statekit: a.sk: h: 1 NaN and 2 infinite elements\nstatekit: a.sk: c: 1 NaN\n",
    )


def test_finite_looks_at_each_tensor_beside_quantized_ones(run):
    state = {"odd": blocks(1, "IQ3_S"), "nan": blocks(np.nan), "wide": np.array([1e300])}
    statekit.save("a.sk", state | {"good": blocks(1)})
    assert run("verify", "--finite", "a.sk")[2].splitlines() == [
        "statekit: a.sk: odd: cannot look into the IQ3_S elements",
        "statekit: a.sk: nan: 32 NaNs",
    ]


def test_verify_counts_the_checksum_of_a_gzipped_file(run):
    statekit.save("a.pkl", MODEL)
    Path("a.pkl.gz").write_bytes(gzip.compress(Path("a.pkl").read_bytes()))
    assert run("verify", "a.pkl.gz")[1].endswith("; checksums match)\n")


RAMP = np.arange(32, dtype="f2").reshape(1, 32)


@pytest.mark.parametrize(
    ("new", "options", "line"),
    [
        (RAMP, [], "Q8_0 [1, 32] -> float16 [1, 32]; the numbers are the same"),
        (RAMP.astype("f4"), [], "Q8_0 [1, 32] -> float32 [1, 32]; the numbers are the same"),
        (RAMP + 0.25, ["--atol=0.3"], None),
        (blocks(2), ["--atol=29"], "2 of 32 elements differ, by at most 31"),
        (blocks(2), ["--atol=31"], None),
        (RAMP[0], ["--atol=1"], "Q8_0 [1, 32] -> float16 [32]"),
        (blocks(1, "IQ3_S"), ["--atol=1"], "Q8_0 [1, 32] -> IQ3_S [1, 32]"),
        (7, ["--atol=1"], "Q8_0 [1, 32] -> 7"),
    ],
)
def test_diff_compares_a_quantized_tensor_by_its_numbers(run, new, options, line):
    statekit.save("a.sk", {"w": blocks(1)})
    statekit.save("b.sk", {"w": new})
    expected = (1, f"~ w: {line}\n1 difference\n") if line else (0, "no differences\n")
    assert run("diff", "a.sk", "b.sk", *options)[:2] == expected
    assert run("diff", "b.sk", "a.sk", *options)[0] == expected[0]


@pytest.mark.parametrize("suffix", ["safetensors", "npz", "pt", "pkl"])
def test_a_whole_module_gives_its_state_dict_and_names_its_other_tensors(run, suffix):
    source, target = MODELS / "whole.pth", Path(f"m.{suffix}")
    assert (run("convert", source, target, "--strict")[0], target.exists()) == (1, False)
    loss = "left out 2 tensors that no state dict has: ['_buffers.mask', 'plain']"
    assert loss in run("convert", source, target)[2]
    assert list(statekit.load(target)) == list(statekit.state_dict(statekit.load(source)))
    assert run("diff", source, target)[0] == run("diff", target, source)[0] == 0


def test_diff_matches_a_whole_module_with_its_attributes_too(run):
    source = MODELS / "whole.pth"
    statekit.save("paths.sk", dict(statekit.open(source)))
    assert run("diff", source, "paths.sk")[:2] == (0, "no differences\n")
    changed = statekit.load(source)
    statekit.save("b.sk", Record(changed.type_name, {**changed, "training": False}))
    assert run("diff", source, "b.sk")[1] == "~ training: True -> False\n1 difference\n"


def test_a_module_whose_keys_cannot_be_told_keeps_its_attributes(run):
    child = Record("user.Custom", {"__state__": (TABLE,)})
    statekit.save("a.sk", Record("user.Net", {"_parameters": {}, "_modules": {"fc": child}}))
    status, _, err = run("convert", "a.sk", "m.safetensors", "--tensors-only")
    assert (status, list(statekit.load("m.safetensors"))) == (0, ["_modules.fc.__state__.0"])
    assert "kept the attributes of a whole module" in err


@pytest.mark.parametrize("dtype", ["float16", "float8_e4m3fn"])
def test_an_element_past_the_range_of_the_dtype_is_a_loss(run, dtype):
    mask, large = np.array([0, -np.inf], "f4"), np.array([1e6, np.inf], "f4")
    statekit.save("a.sk", {"net": {"mask": mask, "large": large, "small": TABLE}})
    command = "convert", "a.sk", "b.sk", f"--dtype={dtype}", "--rename=net="
    assert (run(*command, "--strict")[0], Path("b.sk").exists()) == (1, False)
    assert run(*command)[2].endswith("become infinite or NaN: ['large']\n")
    assert run(*command, "--strict", "--exclude=*.large")[::2] == (0, "")


@pytest.mark.parametrize("stem", ["model", "diffusion_pytorch_model", "adapter_model"])
def test_a_folder_keeps_the_name_that_its_library_reads(run, stem):
    Path("hub").mkdir()
    index = Path(f"hub/{stem}.safetensors.index.json")
    statekit.save(index, LAYERS, max_shard_size=100)
    listed = json.loads(index.read_text())
    listed["metadata"]["total_parameters"] = 48  # As transformers writes it.
    index.write_text(json.dumps(listed))
    assert run("convert", "hub", "out/", "--strict")[::2] == (0, "")
    assert [path.name for path in Path("out").iterdir()] == [f"{stem}.safetensors"]
