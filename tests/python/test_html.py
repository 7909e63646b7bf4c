"""The tables that notebooks show."""

import dataclasses
import mmap
from xml.etree import ElementTree

import dlpack_mock
import numpy as np
import pytest

import statekit
from statekit import ParamValue, Property, Scope, Tensor

HOSTILE = "<script>alert('&')</script>\"$a$\x1b\u202e"


def parse(obj):
    return ElementTree.fromstring(obj._repr_html_())


def title(obj):
    return "".join(parse(obj)[0].itertext())


def rows(obj):
    return [["".join(cell.itertext()) for cell in row] for row in parse(obj).iter("tr")]


def scope_of(variables, parent=None):
    scope = Scope(parent)
    for name, content in variables.items():
        scope.create_local_var(name).set(content)
    return scope


@pytest.mark.parametrize(
    ("tensor", "heading", "expected"),
    [
        (Tensor(np.eye(2) / 3), "float64 [2, 2], 32 B", "|0|1 0|0.3333|0.0000 1|0.0000|0.3333"),
        (Tensor([1.5, -2], "bfloat16"), "bfloat16 [2], 4 B", "0|1 1.5000|-2.0000"),
        (Tensor([1e-9, np.nan]), "float64 [2], 16 B", "0|1 1.0000e-09|nan"),
        (Tensor([2**62]), "int64 [1], 8 B", "0 4611686018427387904"),
        (Tensor(np.array(True)), "bool [], 1 B", "True"),
        (Tensor([1 - 2j]), "complex128 [1], 16 B", "0 1.0000-2.0000j"),
        (
            Tensor(np.arange(10, dtype="u1")[::-1]),
            "uint8 [10], 10 B",
            "0|1|2|3|…|6|7|8|9 9|8|7|6|…|3|2|1|0",
        ),
        (Tensor(np.zeros((0, 3))), "float64 [0, 3], 0 B", ""),
        (Tensor(), "undefined", ""),
    ],
)
def test_a_tensor_shows_its_elements(tensor, heading, expected):
    assert title(tensor) == f"Tensor {heading}"
    assert " ".join(map("|".join, rows(tensor))) == expected


def test_a_large_tensor_is_read_only_at_the_corners_of_its_first_matrix():
    shape, page = (2, 1024, 16 * mmap.PAGESIZE), mmap.PAGESIZE
    memory = mmap.mmap(-1, 2 * 1024 * 16 * page)
    tensor = Tensor(np.frombuffer(memory, np.uint8).reshape(shape))

    def resident_pages():
        with open("/proc/self/statm") as file:
            return int(file.read().split()[1])

    rows(Tensor([1]))
    before = resident_pages()
    shown, listed = rows(tensor), rows(scope_of({"big": tensor, "nested": [tensor]}))
    assert resident_pages() - before < 2048  # Of 32,768.
    assert [row[0] for row in shown] == ["[0, :, :]", *"0123…", "1020", "1021", "1022", "1023"]
    assert listed[1][-1] == f"uint8 {list(shape)}"


def test_a_gpu_tensor_is_not_read():
    producer = dlpack_mock.Producer(device_type=2, device_id=1, data=64)  # Reading would crash.
    tensor = Tensor(producer)
    assert (title(tensor), rows(tensor)) == ("Tensor float32 [3] on GPU 1, 12 B", [])
    assert rows(ParamValue(value=tensor)) == []
    for holder in (scope_of({"w": tensor, "all": [tensor]}), Property({"w": tensor})):
        assert rows(holder)[1 + isinstance(holder, Scope)][-1] == "float32 [3] on GPU 1"
    assert len(producer.exports) == 1


def test_a_scope_lists_its_variables_and_its_ancestors():
    weight = ParamValue("w", False, True, np.zeros((2, 3), "f4"))
    scope = scope_of({"step": 2, "bag": Property({"a": 1})}, scope_of({"step": 1, "w": weight}))
    scope.create_var("unset")
    assert title(scope) == "Scope 3 variables"
    assert rows(scope)[1:] == [
        ["bag", "Property", "", "1 item"],
        ["step", "int", "", "2"],
        ["unset", "", "", "empty"],
        ["parent: 2 variables"],
        ["step (shadowed)", "int", "", "1"],
        ["w", "ParamValue", "24 B", "float32 [2, 3], frozen, layerwise_parallel"],
    ]


def test_what_is_large_is_cut_and_says_so():
    many = {f"{number:04}": "x" * 10_000 for number in range(1000)}
    bag = Property(many)
    bag.set_float(1.0)
    assert rows(bag)[-2:] == [["… 960 more"], ["… 1 without a name"]]
    scope = scope_of(many)
    assert rows(scope)[-1] == ["… 960 more"]
    assert len(scope._repr_html_()) < 60_000
    for _ in range(1000):
        scope = scope.new_scope()
    assert rows(scope)[-1] == ["… more ancestors"]


def test_names_and_values_stay_text():
    contents = {
        HOSTILE: HOSTILE,
        "record": statekit.Record(HOSTILE),
        "object": type(HOSTILE, (), {})(),
    }
    for obj in (scope_of(contents), Property({HOSTILE: [HOSTILE]}), ParamValue(HOSTILE)):
        page = parse(obj)
        assert {node.tag for node in page.iter()} <= {"div", "b", "span", "table", "tr", "th", "td"}
        assert "<script>alert(" in "".join(page.itertext())
        assert all(text.isprintable() and text.count("$") < 2 for text in page.itertext())


def test_looking_at_a_scope_does_not_change_what_it_saves():
    stored = statekit.Record("test.Shown", {"kept": 1, "unknown": 2})
    data = statekit.dumps(scope_of({"r": stored}))
    statekit.register(dataclasses.make_dataclass("Shown", ["kept"]), "test.Shown")
    scope = statekit.loads(data)
    assert rows(scope)[1][0] == "r"
    assert statekit.dumps(scope) == data
