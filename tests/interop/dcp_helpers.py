"""What the tests of statekit.torch's plug-ins in one process share."""

import pytest
import torch
import torch.distributed.checkpoint as dcp

from statekit.torch import LoadPlanner, SavePlanner, StorageReader, StorageWriter

INDEX = "distributed.index.sk"
QUIET = pytest.mark.filterwarnings("ignore:torch.distributed is", "ignore::FutureWarning")


def save(folder, state, planner=None, **options):
    writer = StorageWriter(folder, durable=False, **options)
    return dcp.save(state, storage_writer=writer, planner=planner or SavePlanner())


def load(folder, state, planner=None, **options):
    reader = StorageReader(folder, **options)
    dcp.load(state, storage_reader=reader, planner=planner or LoadPlanner())
    return state


def refusal(call, *args, **keywords):
    """The error that torch has wrapped."""
    with pytest.raises(dcp.CheckpointException) as raised:
        call(*args, **keywords)
    return raised.value.failures[0][0]


def check_refusal(kind, text, call, *args, **keywords):
    error = refusal(call, *args, **keywords)
    assert isinstance(error, kind), error
    assert text in str(error)


def check_bad_index(text, folder):
    """torch repeats an error of read_metadata in one of its own."""
    assert text in str(refusal(load, folder, {}))


def weights(value):
    return {"w": torch.full([64], float(value)), "step": value}


def rank_file(folder):
    (file,) = folder.glob("rank-*")
    return file
