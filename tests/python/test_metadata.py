"""The metadata of safetensors files and of indexes of shards."""

import json

import numpy as np
import pytest

import statekit

STATE = {"a": np.ones(2, "f4"), "b": np.ones(1, "f4")}
HUB = {"total_parameters": 3, "total_size": 12}
NESTED = {"quantization": {"bits": [4, 8], "scale": 1.0, "on": True, "zero": None}, "é": '"'}


def hub_index(folder, metadata, encoding="utf-8"):
    statekit.save(folder / "é𝄞.safetensors", STATE, metadata={"format": "pt"})
    listing = {"metadata": metadata, "weight_map": dict.fromkeys(STATE, "é𝄞.safetensors")}
    text = json.dumps(listing, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    mark = "" if encoding == "utf-8" else "\ufeff"
    (folder / "hub.index.json").write_bytes((mark + text).encode(encoding.removesuffix("-sig")))
    return folder / "hub.index.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
def test_an_index_may_have_a_byte_order_mark(tmp_path, encoding):
    content, metadata, _ = statekit.load_document(hub_index(tmp_path, NESTED, encoding))
    assert (list(content), metadata) == (["a", "b"], {"format": "pt", **NESTED})


def test_both_writers_put_what_was_loaded_in_the_index(tmp_path):
    content, metadata, _ = statekit.load_document(hub_index(tmp_path, HUB | NESTED))
    saved, listed = tmp_path / "m.index.json", tmp_path / "listed.index.json"
    statekit.save(saved, content, metadata=metadata | {"total_size": 1}, max_shard_size=1)
    shards = sorted(tmp_path.glob("m-*"))
    statekit.save_index(listed, shards, metadata=metadata)
    assert saved.read_bytes() == listed.read_bytes()
    assert json.loads(saved.read_bytes())["metadata"] == metadata
    assert statekit.load_document(saved) == (content, metadata, "sharded")
    assert isinstance(statekit.load_document(saved).metadata["quantization"]["scale"], float)
    assert statekit.load_document(shards[1]).metadata == {"format": "pt", "é": '"'}


def test_one_file_does_without_the_counts_of_an_index(tmp_path):
    content, metadata, _ = statekit.load_document(hub_index(tmp_path, HUB))
    statekit.save(tmp_path / "m.safetensors", content, metadata=metadata)
    assert statekit.load_document(tmp_path / "m.safetensors").metadata == {"format": "pt"}
    with pytest.raises(statekit.EncodeError, match="no place for metadata"):
        statekit.save(tmp_path / "m.sk", content, metadata={"step": 1})


def test_an_index_of_nothing_keeps_its_metadata(tmp_path):
    statekit.save(tmp_path / "m.index.json", {}, metadata={"a": "b"})
    assert statekit.load_document(tmp_path / "m.index.json")[:2] == (
        {},
        {"a": "b", "total_size": 0},
    )


@pytest.mark.parametrize("value", [(1,), b"", float("nan"), 2**64, {1: 2}, [np.ones(1)]])
def test_what_json_would_change_is_refused_before_anything_is_written(tmp_path, value):
    with pytest.raises(statekit.EncodeError, match=r"metadata\.odd"):
        statekit.save(tmp_path / "m.index.json", STATE, metadata={"odd": value})
    assert not list(tmp_path.iterdir())
