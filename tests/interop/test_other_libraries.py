"""The files of fsspec get the right format, and the remedies for pandas and flax lose nothing."""

import io
import pickle

import fsspec
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import statekit

pytestmark = pytest.mark.filterwarnings("error::statekit.LossWarning")

WEIGHTS = {"w": np.arange(3.0)}


def again(value):
    return statekit.loads(statekit.dumps(value), "numpy")


@pytest.mark.parametrize("protocol", ["memory", "file", "simplecache::memory"])
def test_a_file_of_fsspecs_gets_the_format_of_its_name(tmp_path, protocol):
    with fsspec.open(url := f"{protocol}://{tmp_path}/m.safetensors", "wb") as file:
        statekit.save(file, WEIGHTS)
    with fsspec.open(url) as file:
        assert safetensors.numpy.load(file.read())["w"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("protocol", ["memory", "file"])
def test_fsspec_may_compress_it(tmp_path, protocol):
    with fsspec.open(url := f"{protocol}://{tmp_path}/m.pkl.gz", "wb", compression="infer") as file:
        statekit.save(file, WEIGHTS)
    with fsspec.open(url, compression="infer") as file:
        assert pickle.load(file)["w"].tolist() == [0, 1, 2]


def test_a_transaction_of_fsspecs_commits_what_was_saved(tmp_path):
    system = fsspec.filesystem("file")
    with system.transaction, system.open(tmp_path / "m.sk", "wb") as file:
        statekit.save(file, 1)
    assert statekit.load(tmp_path / "m.sk") == 1


def test_the_remedy_for_a_table_keeps_its_index_and_dtypes():
    columns = {"loss": np.float32([0.1, 0.2]), "split": pd.Categorical(["train", "test"])}
    frame = pd.DataFrame(columns, pd.to_datetime(["2020-01-01", "2020-01-05"], utc=True))
    with pytest.raises(statekit.EncodeError, match=r"bytes of its to_parquet\(\)"):
        again(frame)
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(again(frame.to_parquet()))), frame)
    with pytest.raises(statekit.EncodeError, match=r"to_frame\(\).to_parquet\(\)"):
        again(frame["loss"])
    loaded = pd.read_parquet(io.BytesIO(again(frame["loss"].to_frame().to_parquet())))
    pd.testing.assert_series_equal(loaded["loss"], frame["loss"])


def test_the_remedy_for_a_train_state_resumes_it():
    import jax
    import optax
    from flax import core, linen, serialization
    from flax.training.train_state import TrainState

    params = {"params": {"kernel": np.ones((2, 1), "f4")}}
    blank = TrainState.create(apply_fn=linen.Dense(1).apply, params=params, tx=optax.adam(0.1))
    state = blank.apply_gradients(grads=params)
    with pytest.raises(statekit.EncodeError, match=r"^apply_fn: .*serialization.to_state_dict"):
        again(state)
    loaded = serialization.from_state_dict(blank, again(serialization.to_state_dict(state)))
    ahead = (each.apply_gradients(grads=params) for each in (loaded, state))
    assert jax.tree.all(jax.tree.map(np.array_equal, *ahead))

    with pytest.raises(statekit.EncodeError, match=r"unfreeze\(\)"):
        again(core.freeze(params))
    assert again(core.freeze(params).unfreeze())["params"]["kernel"].tolist() == [[1], [1]]
