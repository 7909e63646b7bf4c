"""The example extension, which is built apart from the package and shares its types."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import trainer

import statekit


def scope_with_weight(weight):
    scope, parameter = trainer.globals().new_scope(), statekit.ParamValue()
    parameter.value = weight
    scope.create_local_var("w").set(parameter)
    return scope


def test_it_updates_a_tensor_in_a_scope_that_python_made():
    weight = np.ones(2, np.float32)
    scope, optimizer = scope_with_weight(weight), trainer.Optimizer()
    assert isinstance(scope, statekit.Scope)
    result = optimizer.update(scope, "w", np.array([1, 2], np.float32))
    assert weight.tolist() == result.tolist() == [0.5, 0]
    with pytest.raises(statekit.NotFoundError, match="'b'"):
        optimizer.update(scope, "b", weight)


@pytest.mark.parametrize("module", [statekit, pickle])
def test_its_struct_resumes_beside_a_scope(module):
    gradient = np.ones(2, np.float32)
    scope = scope_with_weight(np.zeros(2, np.float32))
    optimizer = trainer.Optimizer(schedule=trainer.Schedule.Inverse)
    optimizer.update(scope, "w", gradient)
    loaded_optimizer, loaded_scope = module.loads(module.dumps((optimizer, scope)))
    resumed = loaded_optimizer.update(loaded_scope, "w", gradient)
    assert resumed.tolist() == optimizer.update(scope, "w", gradient).tolist() == [-0.875] * 2


def test_a_static_scope_that_holds_python_objects_exits_cleanly():
    script = (
        "import numpy, trainer\n"
        "trainer.globals().create_var('x').set([1, object(), numpy.ones(2), trainer.Optimizer()])"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
