"""How a save reports what its format changes, and how a strict one refuses it."""

import collections
import threading

import numpy as np
import pytest
from fidelity_helpers import Progress, losses_of, with_attributes

import statekit
from statekit import LossWarning

pytestmark = pytest.mark.filterwarnings("error::statekit.LossWarning")


def test_flat_formats_report_all_that_they_change(tmp_path):
    tied = np.ones(4)
    state = {
        "same": np.ones(2),
        "a": tied,
        "b": tied[1:],
        "wide": np.broadcast_to(np.ones(1), (3,)),
        "nested": {"list": [np.ones(1)]},
        7: np.ones(1),
    }
    for name in "a.safetensors", "a.npz", "a.safetensors.index.json":
        found = losses_of(statekit.save, tmp_path / name, state)
        assert found.keys() == {"a", "b", "wide", "nested", "nested.list", "[7]"}


def test_only_metadata_that_matters_to_torch_is_a_loss_in_safetensors(tmp_path):
    state = with_attributes(collections.OrderedDict(w=np.ones(1)), _metadata={"": {"version": 1}})
    statekit.save(tmp_path / "a.safetensors", state)
    assert statekit.load_document(tmp_path / "a.safetensors").metadata == {"format": "pt"}
    state["v"] = np.ones(1)
    statekit.save(tmp_path / "b.safetensors.index.json", state, max_shard_size=8)
    shards = [statekit.load_document(shard).metadata for shard in tmp_path.glob("b-*")]
    assert shards == [{"format": "pt"}] * 2
    state._metadata[""]["version"] = 2
    assert losses_of(statekit.save, tmp_path / "a.safetensors", state).keys() == {"_metadata"}


@pytest.mark.parametrize("suffix", ["sk", "pt", "pkl", "npz", "safetensors", "index.json"])
def test_a_strict_save_leaves_the_old_file(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    statekit.save(path, {"w": np.ones(1)}, strict=True)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    lossy = {"p": with_attributes(Progress(np.ones(1)), lock=threading.Lock())}
    with pytest.raises(statekit.EncodeError, match=r"p\.lock: the attribute is left out") as caught:
        statekit.save(path, lossy, strict=True)
    assert caught.value.path == "p.lock"
    with pytest.raises(LossWarning):  # Warnings are errors here.
        statekit.save(path, lossy)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_long_list_of_losses_is_cut_short_only_in_the_message(tmp_path):
    with pytest.warns(LossWarning, match="and 460 more") as caught:
        statekit.save(tmp_path / "a.npz", {at: np.ones(1) for at in range(500)})
    assert len(str(caught[0].message)) < 1000
    assert len(caught[0].message.losses) == 500
