"""statekit.torch's reader refuses a folder that is damaged, or mixed from several saves."""

import itertools
import os
import pickle
import shutil

import numpy as np
import pytest
import torch
import torch.distributed.checkpoint as dcp
from dcp_helpers import INDEX, QUIET, check_refusal, load, rank_file, refusal, save, weights

import statekit
from statekit.torch import StorageReader
from statekit.torch._layout import misfit_in

pytestmark = QUIET


def test_a_pickle_in_the_place_of_a_leaf_is_not_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    save(tmp_path, {"step": 1})
    content = statekit.load(file := rank_file(tmp_path))
    content["boxes"]["step@"] = np.frombuffer(pickle.dumps(Payload()), np.uint8)
    statekit.save(file, content)
    assert isinstance(refusal(load, tmp_path, {"step": 0}), statekit.DecodeError)
    assert not (tmp_path / "ran").exists()


def test_a_file_of_another_save_is_refused(tmp_path):
    save(tmp_path / "a", weights(1))
    save(tmp_path / "b", weights(2))
    shutil.copy(rank_file(tmp_path / "b"), rank_file(tmp_path / "a"))
    check_refusal(statekit.DecodeError, "another rank or save", load, tmp_path / "a", weights(0))


def test_a_flipped_bit_anywhere_is_found(tmp_path):
    save(tmp_path, weights(1))
    for file in list(tmp_path.iterdir()):
        whole = file.read_bytes()
        for at in range(0, len(whole), 7):
            file.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
            assert file.name in str(refusal(load, tmp_path, weights(0)))
        file.write_bytes(whole)


def test_only_the_boxes_that_are_wanted_are_read(tmp_path):
    save(tmp_path, {"a": torch.full([64], 3.0), "b": torch.ones(2)})
    data = bytearray((file := rank_file(tmp_path)).read_bytes())
    data[data.index(np.full(64, 3, "f4").tobytes())] ^= 1
    file.write_bytes(data)
    assert load(tmp_path, {"b": torch.zeros(2)})["b"].tolist() == [1, 1]
    check_refusal(statekit.DecodeError, "a@0", load, tmp_path, state := {"a": torch.zeros(64)})
    assert not state["a"].any()


@pytest.mark.parametrize(
    ("edit", "text"),
    [
        (lambda index: index.update(version=2), "newer statekit"),
        (lambda index: index.update(save="../x"), "hexadecimal"),
        (lambda index: index.pop("items"), "it has no 'items'"),
        (lambda index: index["items"]["w"][3].clear(), "w: expected boxes with the 64 elements"),
        (lambda index: index["items"].update(w=5), "expected the index of"),
        (
            lambda index: index["items"].update(
                w=(("w",), statekit.Int32, *index["items"]["w"][2:])
            ),
            "expected the box 'w@0' as the index lists it",
        ),
    ],
)
def test_a_wrong_index_is_refused(tmp_path, edit, text):
    save(tmp_path, weights(1))
    edit(index := statekit.load(tmp_path / INDEX))
    statekit.save(tmp_path / INDEX, index)
    assert text in str(refusal(load, tmp_path, weights(0)))


@pytest.mark.parametrize("second", [0, 64], ids=["overlap", "outside"])
def test_boxes_that_have_enough_elements_and_leave_a_gap_are_refused(tmp_path, second):
    save(tmp_path, {"w": torch.ones(32)})
    index = statekit.load(tmp_path / INDEX)
    index["items"]["w"] = ("w",), statekit.Float32, (64,), [(0, (at,), (32,)) for at in (0, second)]
    statekit.save(tmp_path / INDEX, index)
    error = refusal(load, tmp_path, {"w": torch.zeros(64)})
    assert "w: expected boxes that lie apart within the shape (64,)" in str(error)


def test_boxes_fit_only_if_each_element_lies_in_one():
    runs = [(at, size) for at in range(4) for size in range(1, 4)]
    boxes = [
        (0, *zip(row, column, strict=True)) for row in runs for column in [(0, 2), (0, 1), (1, 1)]
    ]
    for chosen in itertools.combinations_with_replacement(boxes, 3):
        counts = np.zeros((6, 2), int)
        for _, (row, column), (rows, columns) in chosen:
            counts[row : row + rows, column : column + columns] += 1
        fits = (counts[:4] == 1).all() and not counts[4:].any()
        assert (misfit_in((4, 2), chosen) is None) == fits, chosen


def test_ranks_that_found_different_saves_do_not_load(tmp_path):
    plans = []
    for step in 1, 2:
        save(tmp_path, weights(step))
        reader = StorageReader(tmp_path)
        reader.set_up_storage_reader(reader.read_metadata(), step == 1)
        plans.append(reader.prepare_local_plan(dcp.LoadPlan([])))
    with pytest.raises(statekit.IoError, match="expected the ranks to find one save, found 2"):
        reader.prepare_global_plan(plans)
