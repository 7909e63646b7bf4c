"""DataConverter and the example operators with torch as the host framework."""

import importlib
import os
import pathlib
import sys

import pytest
import torch

import statekit

sys.path.append(str(pathlib.Path(os.environ["STATEKIT_BUILD_DIR"], "examples")))
operators = importlib.import_module("operators")


@pytest.fixture
def converter():
    return statekit.DataConverter(cell_types=torch.nn.Module, tensors="torch")


def test_tensors_are_not_copied(converter):
    weight = torch.nn.Parameter(torch.ones(2, 3, dtype=torch.bfloat16))
    back = converter.to_python(converter.convert_data({"w": weight, "t": weight.T}))
    assert back["w"].data_ptr() == back["t"].data_ptr() == weight.data_ptr()
    assert (back["t"].shape, back["t"].dtype) == ((3, 2), torch.bfloat16)


def test_other_torch_objects(converter):
    assert converter.convert_data([torch.float16, torch.Size([2])]) == [statekit.Float16, (2,)]
    for obj in (torch.device("cpu"), torch.qint8, torch.nn.Linear, torch.eye(2).to_sparse()):
        value = converter.convert_data(obj)
        assert value.kind == "opaque"
        assert value.to_python() is obj


def test_a_module_is_a_cell_that_cpp_threads_run(converter):
    net = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Tanh())
    x = torch.rand(4, 3)
    assert converter.is_cell_instance(net)
    assert converter.obj_type(net) is statekit.ResolveType.CLASS_INSTANCE
    function = converter.convert_data(net)
    assert function.to_python() is net
    assert torch.equal(operators.launch(function, x).wait().torch(), net(x))
    assert statekit.DataConverter().convert_data(net).kind == "opaque"


def test_a_graph_builder_that_traces():
    graphs = []

    def trace(module, args):
        graphs.append((torch.fx.symbolic_trace(module), args))
        return graphs[-1][0]

    converter = statekit.DataConverter(
        cell_types=torch.nn.Module, graph_builder=trace, tensors="torch"
    )
    net = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.ReLU())
    x = torch.rand(4, 3)
    function = converter.convert_data(net, args=[x])
    assert converter.convert_data({"net": net}) == {"net": function}
    [(graph, (known,))] = graphs
    assert function.to_python() is graph
    assert known.data_ptr() == x.data_ptr()
    assert torch.equal(function(x), net(x))


def test_a_bprop_agrees_with_autograd_and_finite_differences(converter):
    class Cube(torch.nn.Module):
        def forward(self, x):
            return x**3

        def bprop(self, x, out, dout):
            return (3 * x**2 * dout,)

    x = torch.linspace(-1, 2, 5, dtype=torch.float64, requires_grad=True)
    [expected] = torch.autograd.grad(Cube()(x).sum(), x)
    for found in operators.gradients(converter.convert_to_bprop_cut(Cube()), x):
        assert torch.allclose(found.torch(), expected, atol=1e-6)


@pytest.mark.parametrize("axis", [torch.tensor(1), torch.tensor([-1], dtype=torch.int8)])
def test_operators_take_torch_arguments(axis):
    x = torch.arange(6).reshape(2, 3).to(torch.bfloat16)
    result = operators.sum(x, axis, keepdim=True, dtype=torch.bfloat16)
    assert torch.equal(result.torch(), x.sum(1, keepdim=True))
