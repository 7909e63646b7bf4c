"""Models that the onnx package writes, and a real one, are read as it reads them."""

import huggingface_hub
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import statekit

NUMBERS = [name for name in TensorProto.DataType.keys() if name not in ("UNDEFINED", "STRING")]  # noqa: SIM118
BITS = {"UINT2": 2, "INT2": 2, "UINT4": 4, "INT4": 4, "FLOAT4E2M1": 4, "BOOL": 1}
BITS |= {"FLOAT6E2M3": 6, "FLOAT6E3M2": 6}


def random_array(numbers, name, shape=None):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
    shape = numbers.integers(1, 6, numbers.integers(4)) if shape is None else shape
    size = int(np.prod(shape)) * dtype.itemsize
    array = numbers.integers(0, 2 ** BITS.get(name, 8), size, "u1").view(dtype).reshape(shape)
    with np.errstate(invalid="ignore"):
        array[array != array] = 1  # A typed field does not keep a NaN's bits.
    return array


def assert_same(found, wanted):
    """Elements of under 8 bits are compared in the dtype that they are widened to."""
    name = wanted.dtype.name
    if name.startswith(("float4_", "float6_")):
        wanted = wanted.astype("f4").astype("float8_e4m3fn")
    elif name in ("int2", "int4", "uint2", "uint4"):
        wanted = wanted.astype(name[:-1] + "8")
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    assert found.tobytes() == wanted.tobytes()


def model_of(initializers=(), nodes=(), sparse=(), **parts):
    graph = helper.make_graph(nodes, "main", [], [], initializers, sparse_initializer=sparse)
    return helper.make_model(graph, **parts)


def assert_opens_as(path, wanted, **options):
    loaded = statekit.load(path, tensors="numpy", **options)
    with statekit.open(path, tensors="numpy", **options) as checkpoint:
        assert list(checkpoint) == list(loaded) == list(wanted)
        for name, array in wanted.items():
            assert tuple(checkpoint.properties(name).shape) == array.shape
            assert_same(loaded[name], array)
            assert_same(checkpoint[name], array)


def initializers_of(path):
    return {each.name: numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer}


@pytest.mark.parametrize("form", ["raw", "typed", "one file", "a file each"])
@pytest.mark.parametrize("seed", range(4))
def test_initializers_of_every_type_are_what_the_package_reads(tmp_path, seed, form):
    numbers, tensors = np.random.default_rng(seed), []
    for name in NUMBERS:
        array = random_array(numbers, name, (300,) if seed == 0 else None)
        tensors.append(
            helper.make_tensor(name, getattr(TensorProto, name), array.shape, array.flatten())
            if form == "typed"
            else numpy_helper.from_array(array, name)
        )
        assert tensors[-1].HasField("raw_data") == (form != "typed")
    path = tmp_path / "m.onnx"
    external = {"save_as_external_data": "file" in form, "size_threshold": 0}
    onnx.save(model_of(tensors), path, all_tensors_to_one_file=form == "one file", **external)
    assert_opens_as(path, initializers_of(path), mmap=bool(seed % 2))


def test_strings_are_lists(tmp_path):
    words = np.array([["a", ""], ["naïve", "語"]], object)
    onnx.save(model_of([numpy_helper.from_array(words, "words")]), tmp_path / "m.onnx")
    assert statekit.load(tmp_path / "m.onnx") == {"words": words.tolist()}


@pytest.mark.parametrize("is_flat", [True, False])
def test_a_sparse_initializer_is_dense(tmp_path, is_flat):
    numbers = np.random.default_rng(0)
    dense = np.where(numbers.random((4, 5, 6)) < 0.2, numbers.random((4, 5, 6), "f4"), 0)
    indices = np.flatnonzero(dense) if is_flat else np.argwhere(dense)
    parts = numpy_helper.from_array(dense[dense != 0], "w"), numpy_helper.from_array(indices)
    sparse = helper.make_sparse_tensor(*parts, dense.shape)
    onnx.checker.check_sparse_tensor(sparse)
    onnx.save(model_of(sparse=[sparse]), tmp_path / "m.onnx")
    assert_opens_as(tmp_path / "m.onnx", {"w": dense})


@pytest.mark.parametrize("is_external", [False, True])
def test_constants_subgraphs_and_functions_are_named_for_their_places(tmp_path, is_external):
    numbers = np.random.default_rng(0)
    arrays = [random_array(numbers, "FLOAT") for _ in range(6)]
    tensors = [numpy_helper.from_array(array, "w") for array in arrays]
    tensors[0].name = "first"

    def constant(**value):
        return helper.make_node("Constant", [], ["c"], **value)

    def branch(initializer, value):
        return helper.make_graph([constant(value=value)], "branch", [], [], [initializer])

    branches = {"else_branch": branch(*tensors[1:3]), "then_branch": branch(*tensors[3:5])}
    nodes = [constant(value_floats=[1.5, 2]), helper.make_node("If", ["x"], ["y"], **branches)]
    function = helper.make_function("my", "F", [], ["c"], [constant(value=tensors[5])], [])
    model = model_of(tensors[:1], nodes, functions=[function])
    external = {"save_as_external_data": is_external, "convert_attribute": True}
    onnx.save(model, tmp_path / "m.onnx", size_threshold=0, **external)
    wanted = {
        "first": arrays[0],
        "constants.c": np.array([1.5, 2], "f4"),
        "nodes.If_1.else_branch.w": arrays[1],
        "nodes.If_1.else_branch.constants.c": arrays[2],
        "nodes.If_1.then_branch.w": arrays[3],
        "nodes.If_1.then_branch.constants.c": arrays[4],
        "functions.my.F.constants.c": arrays[5],
    }
    assert_opens_as(tmp_path / "m.onnx", wanted)


def test_a_tiny_model_may_expand_by_the_size_of_its_external_data(tmp_path):
    tensor = numpy_helper.from_array(np.zeros(40 * 2**20, "float8_e5m2"), "w")
    onnx.save(model_of([tensor]), tmp_path / "m.onnx", save_as_external_data=True)
    with statekit.open(tmp_path / "m.onnx", dtype="float64", tensors="numpy") as checkpoint:
        assert_same(checkpoint.slice("w")[-3:], np.zeros(3))


@pytest.mark.parametrize("name", ["model.onnx", "model_quantized.onnx"])
def test_a_model_from_the_hub(name):
    path = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}")
    model, wanted = onnx.load(path), initializers_of(path)
    assert wanted
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.TENSOR:
                is_constant = node.op_type == "Constant"
                key = f"constants.{node.output[0]}" if is_constant else f"nodes.{node.name}.value"
                wanted[key] = numpy_helper.to_array(attribute.t)
    assert_opens_as(path, wanted)
    document = statekit.load_document(path)
    assert document.format == "onnx"
    assert document.metadata["producer_name"] == model.producer_name
    assert document.metadata["opset_import"] == {x.domain: x.version for x in model.opset_import}
