"""DataConverter and its host: functions, cells, the caches, and calls into Python."""

import concurrent.futures
import gc
import pathlib
import pickle
import types
import weakref

import numpy as np
import pytest
from converter_samples import Cell, Point, Primitive, Stub, double

import statekit
from statekit import ClassInstanceType, ConversionError, DataConverter, ResolveType, _converter


@pytest.fixture
def converter():
    return DataConverter(cell_types=Cell, primitive_types=[Primitive])


def test_use_signature_reaches_primitives_in_containers(converter):
    add = Primitive()
    assert converter.convert_data([add], use_signature=True) != converter.convert_data([add])
    assert converter.convert_data(double, use_signature=True) == converter.convert_data(double)
    signed = converter.convert_data(add, use_signature=True)
    assert (signed.name, signed(1), signed(y=1, x=2)) == ("Add", 11, 3)
    with pytest.raises(ConversionError, match=r"Add\(\): missing a required argument: 'x'"):
        signed()


def test_the_graph_builder_its_cache_and_its_options():
    built = []

    def build(obj, args):
        built.append((obj, args))
        return lambda x: ("graph", x)

    converter = DataConverter(cell_types=Cell, graph_builder=build)
    first = converter.convert_data(double, args=[1])
    assert first(3) == ("graph", 3)
    assert converter.convert_data(double) == first
    assert converter.convert_data([double], forbid_reuse=True) == [first]
    assert converter.convert_data(len) == converter.convert_data(len)
    assert built == [(double, ())]
    assert converter.convert_data(double, forbid_reuse=True) != first
    assert converter.convert_data(double) == first

    built.clear()
    cell, inner = Cell(), Cell()
    graph = converter.convert_data(cell, args=[1, "a"])
    assert converter.convert_data(cell, args=[2], forbid_reuse=True) == graph
    converter.convert_data([inner], args=[3])
    assert converter.convert_data(cell.construct) == converter.convert_data(cell.construct)
    assert built == [(cell, (1, "a")), (inner, ()), (cell.construct, ())]
    cell.__function_forbid_reuse__ = True
    assert converter.convert_data(cell) != graph

    with pytest.raises(ConversionError, match=r"^f: .*expected a callable, found int"):
        DataConverter(graph_builder=lambda obj, args: 3).convert_data({"f": double})


def test_functions_run_and_outlive_their_converter():
    cell = DataConverter(cell_types=Cell).convert_data(Cell(3))
    gc.collect()
    assert (cell.name, cell(2), cell(x=[1])) == ("Cell", 6, [1, 1, 1])
    with pytest.raises(ZeroDivisionError):
        DataConverter().convert_data(lambda: 1 / 0)()


def test_extra_converters():
    converter = DataConverter(
        converters={pathlib.PurePath: str, range: lambda r: (r.start, r.stop)}
    )
    assert converter.convert_data([pathlib.Path("a"), range(1, 4)]) == ["a", (1, 4)]
    converter.add_converter(pathlib.Path, lambda path: path.parts)
    assert converter.convert_data([pathlib.Path("a"), pathlib.PurePath("a")]) == [("a",), "a"]
    converter.add_converter(Cell, lambda cell: Cell())
    with pytest.raises(ConversionError, match="deeper than"):
        converter.convert_data(Cell())
    with pytest.raises(ConversionError, match="float is fixed"):
        converter.add_converter(float, int)


def test_marked_objects(converter):
    as_list = type(
        "CellList", (Cell,), {"__cell_as_list__": True, "__iter__": lambda _: iter("ab")}
    )
    as_dict = type("CellDict", (Cell,), {"__cell_as_dict__": True, "items": lambda _: [(1, 2)]})
    parsed = type("Parsed", (), {"__parse_method__": "run", "run": lambda _, x: -x})
    assert converter.convert_data([as_list(), as_dict()]) == [("a", "b"), {1: 2}]
    assert converter.convert_data(parsed())(4) == -4
    assert converter.obj_type(parsed()) is ResolveType.CLASS_INSTANCE

    jit_class = type("Jit", (), {"__ms_class__": True})
    assert converter.is_jit_class_instance(jit_class())
    assert converter.is_jit_class_instance(jit_class)
    assert not converter.is_jit_class_instance(Cell())


def test_forbidden_functions_and_classes():
    def marked():
        pass

    marked.__jit_forbidden__ = False
    converter = DataConverter(forbidden_modules=["concurrent", "path"])
    for obj in (marked, concurrent.futures.Future, concurrent.futures.wait):
        assert converter.is_jit_forbidden(obj)
        with pytest.raises(ConversionError, match=r"^\[0\]: .*forbidden"):
            converter.convert_data([obj])
    assert not converter.is_jit_forbidden(pathlib.Path)


def test_classification():
    converter = DataConverter(
        cell_types=Cell, primitive_types=Primitive, namespace_types=types.SimpleNamespace
    )
    samples = {
        ResolveType.NONE: [None],
        ResolveType.FUNCTION: [double],
        ResolveType.METHOD: [Cell().construct],
        ResolveType.CLASS_TYPE: [Cell, int],
        ResolveType.CLASS_INSTANCE: [Cell(), Primitive()],
        ResolveType.NAMESPACE_INSTANCE: [types.SimpleNamespace()],
        ResolveType.NUMPY_INT_NUMBER: [np.int8(1), np.int32(1), np.uint32(1), np.int64(1)],
        ResolveType.NUMPY_FLOAT_NUMBER: [np.float16(1), np.float64(1)],
        ResolveType.NUMPY_BOOL_NUMBER: [np.bool_(1)],
        ResolveType.TUPLE: [(), Point(1, 2)],
        ResolveType.LIST: [[]],
        ResolveType.INVALID: [1, "a", {}, len, np.ones(1), object()],
    }
    assert list(map(int, samples)) == [*range(11), 0xFF]
    for expected, objects in samples.items():
        assert {converter.obj_type(obj) for obj in objects} == {expected}
    objects = [Cell(), Primitive(), np.ones(1), Cell]
    assert list(map(converter.class_instance_type, objects)) == list(ClassInstanceType)
    assert list(map(converter.is_cell_instance, objects)) == [True, False, False, False]
    assert list(map(converter.is_numpy_array_instance, objects)) == [False, False, True, False]
    assert list(map(converter.is_class_type, objects)) == [False, False, False, True]


def test_keys_values_and_graphs(converter):
    assert converter.obj_key(double) == (f"functiondouble_ID{id(double)}", "")
    cells = [Cell(2), Cell(2), Cell(3)]
    ids, keys = zip(*map(converter.obj_key, cells), strict=True)
    assert len(set(ids)) == 3
    assert keys[0] == keys[1] == "converter_samples.Cell(2)_ID" != keys[2]
    assert converter.obj_key(cells[0].construct) != converter.obj_key(cells[1].construct)

    assert converter.get_object_value(ids[0]) is None
    converter.cache_object_value(ids[0], 1)
    converter.cache_object_value(cells[0], None)
    assert converter.get_object_value(ids[0]).kind == "none"
    converter.cache_object_value(converter.obj_key(cells[1]), 2)
    for key in (converter.obj_key(cells[1]), ids[1], cells[1]):
        assert converter.get_object_value(key) == 2

    graphs = [converter.convert_data(obj) for obj in (*cells, cells[0], double)]
    converter.add_obj_graph("mine", graphs[4])
    converter.add_obj_graph("mine", graphs[4])
    assert list(converter.obj_graphs().items()) == [
        (keys[0], graphs[:2]),
        (keys[2], graphs[2:3]),
        ("mine", [graphs[4]] * 2),
    ]
    assert DataConverter().obj_graphs() == {}
    converter.clear_object_cache()
    assert converter.obj_graphs() == {}
    assert converter.get_object_value(ids[0]) is None


def test_a_reused_address_finds_no_stale_entry(converter):
    for number in range(200):
        assert converter.convert_data(lambda number=number: number)() == number
        identity, _ = converter.obj_key(object())
        assert converter.get_object_value(identity) is None
        if number % 2:
            converter.clear_object_cache()
        converter.cache_object_value(identity, number)


@pytest.mark.parametrize("how", ["clear", "destroy"])
def test_the_caches_let_go(how):
    converter = DataConverter(cell_types=Cell)
    objects = [Cell(), Cell(), Primitive(), Primitive()]
    converter.convert_data(objects[0])
    converter.obj_key(objects[1])
    converter.cache_object_value("value", objects[2])
    converter.add_obj_graph("graph", objects[3])
    references = list(map(weakref.ref, objects))
    del objects
    assert all(reference() for reference in references)
    if how == "clear":
        converter.clear_object_cache()
    else:
        del converter
    assert not any(reference() for reference in references)


def test_create_python_object(converter):
    assert converter.create_python_object(Point, ({"y": 2}, 1, {})) == Point(1, 2)
    assert converter.create_python_object(Cell).width == 1
    with pytest.raises(ConversionError, match="expected a class, found function"):
        converter.create_python_object(double, (1,))
    with pytest.raises(ConversionError, match="y: it was given twice"):
        converter.create_python_object(Point, ({"y": 2}, {"y": 3}))


def test_call_python_script(converter):
    scope = {"a": 2}
    assert converter.call_python_script("[a * b for _ in 'x']", (scope, {"b": 3})) == [6]
    assert converter.call_python_script("a + b", scope, {"a": 1, "b": 3}) == 4
    assert converter.call_python_script("a + b", [scope, {"b": 3}]) == 5
    assert scope == {"a": 2}
    stub = Stub()
    stub.stub.set_result("tensor")
    assert converter.call_python_script("(1, {2: s})", ({}, {"s": stub})) == (1, {2: "tensor"})
    with pytest.raises(ValueError, match="globals, locals"):
        converter.call_python_script("1", ({},))
    with pytest.raises(NameError):
        converter.call_python_script("statekit")


@pytest.mark.parametrize(
    ("script", "names"),
    [
        ("np.sum(x)", "np np.sum x"),
        ("a.b.c", "a a.b a.b.c"),
        ("f(g(x).y, k=a.b).z", "f g x a a.b"),
        (" 'a.b' + exit(1 / 0)", "exit"),
    ],
)
def test_script_id_attrs(converter, script, names):
    assert converter.script_id_attrs(script) == set(names.split())


def test_no_file_can_run_a_script(tmp_path):
    witness = tmp_path / "witness"

    class Call:
        def __reduce__(self):
            return _converter.evaluate, (f"open({str(witness)!r}, 'w').close()", ({}, {}), callable)

    path = tmp_path / "call.pkl"
    path.write_bytes(pickle.dumps(Call()))
    assert isinstance(statekit.load(path), statekit.Record)
    assert not witness.exists()
    pickle.loads(path.read_bytes())
    assert witness.exists()


def test_make_proper_name(converter):
    function = converter.convert_data(double)
    renamed = converter.make_proper_name(function, "<lambda>_ID1")
    assert (renamed.name, renamed(2), function.name) == ("「lambda」_ID1", 4, "double")
    assert converter.make_proper_name("a<b>") == "a「b」"
    with pytest.raises(ConversionError, match="expected a function"):
        converter.make_proper_name(None, "name")


def test_bprop(converter):
    cell = Cell(3)
    with pytest.raises(ConversionError, match="with a bprop method"):
        converter.convert_to_bprop_cut(cell)
    cell.bprop = lambda dout: dout
    with pytest.raises(ConversionError, match=r"found bprop\(dout\)"):
        converter.convert_to_bprop_cut(cell)
    cell.bprop = lambda x, out, dout: (3 * dout,)
    cut = converter.convert_to_bprop_cut(cell)
    assert converter.obj_graphs() == {converter.obj_key(cell)[0]: [cut]}
    for function in (cut, converter.convert_data(cell), converter.make_proper_name(cut)):
        assert (function(2), function.backward(2, 6, 5)) == (6, (15,))
