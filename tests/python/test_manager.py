"""CheckpointManager from Python, in a folder and at a URL. tests/saving has its rules in full."""

import concurrent.futures
import dataclasses
import os
import shutil

import numpy as np
import pytest

import statekit


@pytest.fixture(params=["", "file://", "memory:/"])
def folder(request, tmp_path):
    if request.param:
        pytest.importorskip("fsspec")
    return f"{request.param}{tmp_path}/runs/a"


def opened(path, mode):
    return pytest.importorskip("fsspec").open(path, mode) if "://" in path else open(path, mode)


def state_at(step):
    return {"step": step, "weight": np.full(1000, step)}


def test_it_rotates_resumes_and_leaves_other_files(folder):
    with statekit.CheckpointManager(folder, keep=2, keep_every=4) as manager:
        assert (manager.steps(), manager.latest_step()) == ([], None)
        with pytest.raises(statekit.NotFoundError, match="runs/a: expected a checkpoint"):
            manager.load()
        with opened(f"{folder}/step-1.sk", "wb") as file:
            file.write(b"theirs")
        for step in np.arange(1, 8):
            manager.save(step, state_at(int(step)))
    manager = statekit.CheckpointManager(folder)
    assert (manager.steps(), manager.latest_step()) == ([4, 6, 7], 7)
    assert manager.load(tensors="numpy")["weight"].tolist() == [7] * 1000
    assert manager.load(4, select="step") == 4
    with pytest.raises(statekit.NotFoundError, match="of step 5"):
        manager.load(5)
    with opened(f"{folder}/step-1.sk", "rb") as file:
        assert file.read() == b"theirs"


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-9],
        lambda data: data[:-5] + b"x" + data[-4:],
        lambda data: bytes(len(data)),
        lambda data: b"garbage" + data[7:],
        lambda data: b"{}",
    ],
)
def test_it_passes_over_damage_and_nothing_else(folder, damage):
    @dataclasses.dataclass
    class Other:
        width: int

    manager = statekit.CheckpointManager(folder, keep=2)
    manager.save(1, state_at(1))
    manager.save(2, state_at(2))
    with pytest.raises(statekit.ConversionError):
        manager.load(type=Other)
    with opened(f"{folder}/step-00000002.sk", "wb") as file:
        file.write(damage(statekit.dumps(state_at(2))))
    with pytest.warns(UserWarning, match=r"damaged checkpoint step-00000002\.sk") as caught:
        assert manager.load()["step"] == 1
    assert caught[0].filename == __file__
    assert manager.latest_step() == 1
    manager.save(3, state_at(3))
    assert manager.steps() == [1, 3]

    for step in 1, 3:
        with opened(f"{folder}/step-0000000{step}.sk", "wb"):
            pass
    with pytest.warns(UserWarning), pytest.raises(statekit.DecodeError):
        manager.load()


def test_a_step_that_is_rotated_away_during_a_load_gives_way_to_the_next(folder, monkeypatch):
    writer = statekit.CheckpointManager(folder, keep=1)
    writer.save(1, 1).result()
    load = statekit.load

    def load_too_late(*arguments, **keywords):
        writer.save(2, 2).result()
        return load(*arguments, **keywords)

    monkeypatch.setattr("statekit._io.load", load_too_late)
    assert statekit.CheckpointManager(folder).load() == 2


def test_a_failure_is_raised_once_by_its_future_or_else_by_the_next_call(tmp_path):
    manager = statekit.CheckpointManager(tmp_path / "run")
    shutil.rmtree(tmp_path / "run")
    with pytest.raises(FileNotFoundError):
        manager.save(1, 0).result()
    concurrent.futures.wait([manager.save(2, 0)])
    statekit.CheckpointManager(tmp_path / "other").wait()
    with pytest.raises(FileNotFoundError, match="step-00000002"):
        manager.save(3, 0)
    with pytest.raises(FileNotFoundError, match="step-00000004"), manager:
        manager.save(4, 0)
    with pytest.raises(ZeroDivisionError), manager:
        manager.save(5, 0)
        raise ZeroDivisionError
    with pytest.raises(FileNotFoundError, match="step-00000005"):
        manager.steps()
    os.mkdir(tmp_path / "run")
    manager.save(6, 0)
    assert manager.steps() == [6]


@pytest.mark.parametrize("number", [-1, 1.5, "1", True, 2**63])
def test_a_number_that_makes_no_sense_is_refused(tmp_path, number):
    with pytest.raises(statekit.ConversionError, match="keep"):
        statekit.CheckpointManager(tmp_path, keep=number)
    with pytest.raises(statekit.ConversionError, match="step"):
        statekit.CheckpointManager(tmp_path).save(number, 0)
