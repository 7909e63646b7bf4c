"""The command line on URLs."""

import json

import numpy as np
import pytest
from stores import MIB, same, weights

import statekit
from statekit._cli import main


@pytest.fixture
def run(capsys):
    def call(store, *arguments):
        options = [f"--storage-option={key}={value}" for key, value in store.options.items()]
        return main([*map(str, arguments), *options]), *capsys.readouterr()

    return call


@pytest.mark.parametrize("name", ["m.sk", "m.pt"])
def test_each_command_says_what_it_does_of_a_path(store, run, tmp_path, name):
    statekit.save(path := tmp_path / name, state := weights(0))
    url = f"{store.url}/{name}"
    assert run(store, "convert", path, url)[0] == 0
    for command in ["inspect"], ["inspect", "--json"], ["verify", "--finite"]:
        status, out, err = run(store, *command, path)
        assert run(store, *command, url) == (status, out.replace(str(path), url), err)
    assert run(store, "diff", url, path) == (0, "no differences\n", "")
    state["w1"][7] ^= 1
    store.save("new.safetensors", state)
    status, out, _ = run(store, "diff", url, f"{store.url}/new.safetensors")
    assert (status, out[:5]) == (1, "~ w1:")
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    store.write(name, bytes(damaged))
    status, _, err = run(store, "verify", url, f"{store.url}/gone.sk")
    assert status == 1
    assert err.startswith(f"statekit: {url}: w1: ")
    assert f"statekit: {store.url}/gone.sk: cannot open" in err
    status, _, err = run(store, "convert", url, f"{store.url}/new.safetensors")
    assert status == 1
    assert err.startswith(f"statekit: {url}: w1: ")
    assert same(store.load("new.safetensors"), state)


def test_a_models_folder_converts_to_another(store, run):
    state = {name: array.astype("f4") for name, array in weights(0, size=100_000).items()}
    store.write("old/config.json", b'{"dtype": "float32"}')
    store.save("old/model.safetensors.index.json", state, max_shard_size=MIB)
    arguments = "convert", f"{store.url}/old", f"{store.url}/new/", "--dtype=float64"
    assert run(store, *arguments, "--max-shard-size=1MB")[::2] == (0, "")
    assert same(store.load("new"), {name: array.astype("f8") for name, array in state.items()})
    assert json.loads(store.read("new/config.json")) == {"dtype": "float64"}
    status, _, err = run(store, *arguments)
    assert status == 1
    assert f"{store.url}/new/model.safetensors.index.json: it would be read" in err


def test_inspect_and_a_selection_fetch_little(bucket, run, tmp_path):
    bucket.save("m.sk", state := weights(0, count=8))
    with bucket.traffic() as calls:
        assert run(bucket, "inspect", f"{bucket.url}/m.sk")[0] == 0
    assert 0 < sum(size for _, size in calls) < MIB / 2
    with bucket.traffic() as calls:
        assert (
            run(bucket, "convert", f"{bucket.url}/m.sk", tmp_path / "w.npy", "--select=w3")[0] == 0
        )
    assert MIB < sum(size for _, size in calls) < 1.5 * MIB
    assert np.array_equal(np.load(tmp_path / "w.npy"), state["w3"])
