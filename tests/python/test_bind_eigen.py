"""Python reads Eigen's matrices as copies, so a write to one must raise."""

import copy
import pickle

import numpy as np
import pytest

import statekit

eigen_probe = pytest.importorskip("eigen_probe", reason="built only where Eigen is found")


def in_a_variable():
    variable = statekit.Variable()
    eigen_probe.set_place(variable)
    return variable.get()


@pytest.mark.parametrize(
    "read",
    [
        lambda: eigen_probe.Probe().place,
        lambda: eigen_probe.Probe().speed,
        lambda: eigen_probe.Probe().trail[0],
        in_a_variable,
        lambda: eigen_probe.loaded_variable().get(),
    ],
)
def test_a_write_to_the_copy_of_a_matrix_raises(read):
    array = read().numpy()
    with pytest.raises(ValueError, match="read-only"):
        array[0] = 9
    assert array.tolist() == [1, 2]


def test_a_matrix_is_changed_by_assigning_it():
    probe = eigen_probe.Probe()
    place = probe.place.clone()
    place.numpy()[0] = 9
    probe.place = place
    probe.trail.append(probe.place)
    probe.speed = np.asarray(probe.place) + 1
    assert [each.tolist() for each in probe.trail] == [[1, 2], [9, 2]]
    assert probe.speed.tolist() == [10, 3]
    assert pickle.loads(pickle.dumps(probe)) == copy.deepcopy(probe) == probe


def test_tensor_fields_and_exported_state_stay_writable():
    probe = eigen_probe.Probe()
    probe.readings[0].numpy()[0] = 9
    assert probe.readings[0].tolist() == [9, 0]
    assert not statekit.asdict(probe)["place"].is_read_only()
