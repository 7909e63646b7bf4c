"""Uses exchange.cpp, which is built in another way than the package."""

import copy
import gc
import pickle

import exchange
import numpy as np
import pytest

import statekit
from statekit import DType

assert exchange.wider(DType.Int8) is DType.Int16
assert exchange.device_of(np.ones(2)) is statekit.Device.CPU
assert exchange.halved(np.ones(2)).dtype is DType.Float16

scope, weight = statekit.Scope(), statekit.ParamValue("w")
exchange.fill(scope, weight)
assert scope.get_var("w").get() is weight
assert exchange.same(scope) is scope
assert exchange.same_const(scope) is scope
assert exchange.child_of(scope).parent is scope
assert (exchange.is_null(None), exchange.is_null(scope)) == (True, False)
assert type(exchange.bag()) is statekit.Property
assert exchange.bag()["step"] == 7
assert exchange.owned("b").name == "b"
with pytest.raises(TypeError):
    exchange.fill(weight, scope)
with pytest.raises(statekit.NotFoundError, match="rate"):
    exchange.missing(exchange.bag())

with pytest.raises(exchange.Overheated):
    exchange.overheat()
with pytest.raises(FileNotFoundError, match="gone"):
    exchange.lose_file()
cycle = []
cycle.append(cycle)
assert exchange.caught(cycle) == "[0]"

array = np.zeros((2, 3), np.float32)
scope.create_var("weight").set(statekit.Tensor(array))
assert exchange.copy_weight(scope) == "1.5 (2, 3)"
assert np.shares_memory(scope.get_var("view").get().numpy(), scope.get_var("weight").get().numpy())

value, kind = exchange.converted((1, 2))
assert (value.to_python(), kind) == ((1, 2), statekit.ResolveType.TUPLE)

inner = exchange.Engine().scope  # It keeps its engine alive.
gc.collect()
inner.create_var("x").set(1)
assert inner.get_var("x").get() == 1

exchange.bind()
layer = exchange.Layer(statekit.TensorProperties([2, 3]), weight=weight, next=exchange.Layer())
assert type(layer.properties) is statekit.TensorProperties
assert (layer.dtype, layer.weight) == (DType.Float16, weight)
layer.widen()
for again in (
    pickle.loads(pickle.dumps(layer)),
    copy.deepcopy(layer),
    statekit.loads(statekit.dumps(layer)),
):
    assert (again, again.dtype) == (layer, DType.Float64)
with pytest.raises(IndexError, match="no such layer"):
    layer.fail()
with pytest.raises(statekit.ConversionError, match="dtype"):
    layer.dtype = 3.5
# With two C++ runtimes, each would count its own throws and catches, and never come back to none.
assert exchange.in_flight() == 0
print(f"exchanged with pybind11 3.{exchange.minor}")
