"""A user's script: defines a class, then saves and loads it in each file named."""

import dataclasses
import sys

import numpy as np

import statekit


@dataclasses.dataclass
class Run:
    step: int
    weight: np.ndarray


weight = np.arange(3, dtype=np.float32)
statekit.save("run.sk", Run(7, weight))
run = statekit.load("run.sk", type=Run, tensors="numpy")
assert run.weight.tolist() == [0, 1, 2]
for name in sys.argv[1:]:
    statekit.save(name, {"weight": weight})
    assert statekit.load(name, tensors="numpy")["weight"].tolist() == [0, 1, 2]
print(statekit.__version__, "step", run.step)
