"""The short ways for plain values and for rows give what the general ways give."""

import dataclasses
import math
import random
import sys

import pytest
from bind_probe import Holder
from derived_probe import Gate
from reference_reader import checksum

import statekit


@pytest.mark.parametrize("number", [0, 1, -1, 2**30 - 1, 2**30, -(2**30), 2**63 - 1, -(2**63)])
def test_ints_of_each_size_arrive(number):
    assert Holder(numbers=[number]).numbers == statekit.loads(statekit.dumps([number])) == [number]


def test_a_plain_number_never_narrows():
    properties, gate = statekit.TensorProperties([2], device_id=-(2**31)), Gate(bias=0.5)
    writes = [
        (properties, "device_id", 2**31),
        (properties, "device_id", True),
        (properties, "shape", (3, True)),
        (gate, "bias", 1e39),
    ]
    for target, field, value in writes:
        with pytest.raises(statekit.ConversionError, match=field):
            setattr(target, field, value)
    assert (properties.shape, properties.device_id, gate.bias) == ((2,), -(2**31), 0.5)
    gate.bias = -math.inf
    assert gate.bias == -math.inf


def test_rows_keep_their_own_keys_order_and_values():
    keys = ["", "a", "aaaa", "aaaaa", "a" * 8, "a" * 9, "begins..X.ends..here", "é"]
    alike = [key.replace("X", "Y") for key in keys]
    orders = [keys, keys, keys, keys[::-1], alike, alike, keys[:6], [1, *keys[1:]]] * 10
    rows = [{key: [index] for key in order} for index, order in enumerate(orders)]
    for back in (statekit.loads(statekit.dumps(rows)), Holder(extra=rows).extra):
        assert [list(row.items()) for row in back] == [list(row.items()) for row in rows]


def test_rows_of_many_shapes_keep_their_keys():
    draw = random.Random(19)
    words = [
        f"{'k' * draw.randrange(12)}{number}{'é' * draw.randrange(9)}" for number in range(900)
    ]
    shapes = [draw.sample(words, draw.choice([5, 6, 6, 7, 40, 128, 129])) for _ in range(80)]
    chosen = [shape for shape in draw.choices(shapes, k=300) for _ in range(draw.randrange(1, 5))]
    rows = [{key: draw.choice([None, draw.random()]) for key in shape} for shape in chosen]
    back = statekit.loads(statekit.dumps(rows))
    assert [list(row.items()) for row in back] == [list(row.items()) for row in rows]


def edited(message, old, new):
    assert len(old) == len(new)
    assert old in message
    body = message[:-4].replace(old, new)
    return body + checksum(body)


def test_a_key_that_repeats_is_refused_after_any_number_of_rows():
    keys = [f"key{number}" for number in range(7)]
    rows = [dict.fromkeys(keys) for _ in range(21)]
    message = statekit.dumps([*rows, dict.fromkeys([*keys[:6], "last"])])
    with pytest.raises(statekit.ConversionError, match="stay distinct.*key0") as caught:
        statekit.loads(edited(message, b"last", b"key0"))
    assert caught.value.path == "[21]"


@pytest.mark.parametrize(
    "bad", [b"ab\xffd", b"a\xed\xa0\x80", b"ab\xc0\x80", b"\xf4\x90\x80\x80", b"abc\xc3"]
)
@pytest.mark.parametrize("rows", [0, 50])
@pytest.mark.parametrize("last", [["last"], {"last": 1}, {"last"}, ["x" * 300 + "last"]])
def test_text_that_is_not_utf8_is_refused_with_its_place(bad, rows, last):
    message = edited(statekit.dumps([*({"a": "é"} for _ in range(rows)), last]), b"last", bad)
    with pytest.raises(statekit.DecodeError, match="expected a str in UTF-8") as caught:
        statekit.loads(message)
    assert caught.value.path.startswith(f"[{rows}]")
    assert caught.value.offset is not None


def random_tree(draw, depth, make):
    """`make` gives each scalar, list and dict, from the exact built-in one."""
    scalars = [0, -1, 2**31, -(2**63), 2**64, 0.5, 0.1, "", "a" * 256, "b" * 257, "é", "模型"]
    if depth == 0:
        return make(draw.choice([*scalars, None, True, False]))
    children = [random_tree(draw, draw.randrange(depth), make) for _ in range(draw.randrange(14))]
    keys = [make(key) for key in draw.sample(scalars, min(len(children), len(scalars)))]
    return draw.choice([make(children), tuple(children), dict(zip(keys, children, strict=False))])


@pytest.mark.parametrize("seed", range(20))
def test_plain_objects_are_stored_as_those_of_subclasses_are(seed):
    subclasses = {cls: type("Sub", (cls,), {"__slots__": ()}) for cls in (int, float, str, list)}

    def derived(plain):
        return subclasses[type(plain)](plain) if type(plain) in subclasses else plain

    def copied(plain):  # A long str that recurs would be stored once.
        return plain.encode().decode() if type(plain) is str else plain

    plain, general = (random_tree(random.Random(seed), 4, make) for make in (copied, derived))
    assert statekit.dumps(plain) == statekit.dumps(general)
    assert statekit.loads(statekit.dumps(plain)) == plain
    converter = statekit.DataConverter()
    assert converter.convert_data([plain]) == converter.convert_data([general])


@pytest.mark.parametrize("change", [list.clear, lambda row: row.extend(range(1000))])
def test_a_list_that_changes_between_plain_elements_is_refused(change):
    class Meddler:
        def __fspath__(self):
            change(row)
            return "a"

    row = [1, "a", Meddler(), 2.5, *[[1]] * 20]
    with pytest.raises(statekit.EncodeError, match="changed while"):
        statekit.dumps([row])


def test_a_list_that_moves_while_it_is_read_is_followed():
    class Mover:
        def __fspath__(self):
            row.extend(range(1000))
            del row[3:]
            row[2] = "new"
            return "a"

    row = [1, Mover(), "old"]
    assert statekit.loads(statekit.dumps(row)) == [1, "a", "new"]


@pytest.mark.parametrize("options", [{}, {"frozen": True}, {"slots": True}])
def test_a_plain_dataclass_is_made_as_one_with_a_hook_is(options):
    fields = [("name", str), ("sizes", list), ("rate", float, 0.5)]
    plain = dataclasses.make_dataclass("Row", fields, **options)
    hook = {"__post_init__": lambda self: hooked.append(self.name)}
    general = dataclasses.make_dataclass("Row", fields, namespace=hook, **options)
    stored = [
        statekit.Record("Row", {"name": "a", "sizes": [1], "rate": 0.1}),
        statekit.Record("Row", {"rate": 0.1, "name": "b", "sizes": [1]}),
        statekit.Record("Row", {"name": "c", "sizes": [1]}),
        {"name": "d", "sizes": [1], "rate": 0.1},
    ]
    hooked = []
    ours, theirs = (
        statekit.loads(statekit.dumps(stored), type=list[cls]) for cls in (plain, general)
    )
    assert hooked == ["a", "b", "c", "d"]
    assert [type(row) for row in ours] == [plain] * 4
    assert list(map(dataclasses.astuple, ours)) == list(map(dataclasses.astuple, theirs))


def test_a_dataclass_is_filled_past_its_setattr_and_through_its_descriptors():
    @dataclasses.dataclass
    class Guarded:
        size: int

        def __setattr__(self, name, value):
            raise AssertionError("loading runs no __setattr__")

    assert statekit.loads(statekit.dumps({"size": 1}), type=Guarded).size == 1
    Guarded.size = property(lambda self: 0)
    with pytest.raises(statekit.ConversionError, match="AttributeError") as caught:
        statekit.loads(statekit.dumps([{"size": 1}]), type=list[Guarded])
    assert caught.value.path == "[0]"


def test_a_dataclass_keeps_the_content_of_its_built_in_base():
    @dataclasses.dataclass
    class Table(dict):
        """Python 3.10 fails to make up a docstring for it."""

        __new__ = object.__new__  # Python goes on using that of dict.
        size: int

    table = Table(1)
    table["a"] = 2
    back = statekit.loads(statekit.dumps(table), type=Table)
    assert (vars(back), dict(back)) == ({"size": 1}, {"a": 2})


def test_a_hook_that_a_dataclass_gains_between_loads_is_run():
    cls = dataclasses.make_dataclass("Row", [("size", int)])
    message, hooked = statekit.dumps({"size": 1}), []
    assert statekit.loads(message, type=cls) == cls(1)
    cls.__post_init__ = lambda self: hooked.append(self.size)
    statekit.loads(message, type=cls)
    assert hooked == [1]


def test_a_dataclass_that_cannot_be_filled_leaks_nothing():
    def keep(_, value):
        kept.append(value)

    cls = dataclasses.make_dataclass("Row", [("first", list), ("second", int)])
    cls.first, cls.second = property(fset=keep), property()
    kept = [[]]
    with pytest.raises(statekit.ConversionError, match="AttributeError"):
        statekit.loads(statekit.dumps({"first": [1], "second": 2}), type=cls)
    unshared, loaded = map(sys.getrefcount, kept)
    assert loaded == unshared


def test_a_call_by_position_makes_what_one_by_keyword_does():
    gpu, int8 = statekit.Device.GPU, statekit.DType.Int8
    for shape in ((), (1, 2), tuple(range(9))):
        made = statekit.TensorProperties(shape, gpu, int8, 1)
        assert made == statekit.TensorProperties(device_id=1, dtype=int8, device=gpu, shape=shape)
        assert made.shape == shape
        made.shape = (5,) * (9 - len(shape))
        assert made.shape == (5,) * (9 - len(shape))
    with pytest.raises(statekit.ConversionError, match="shape"):
        statekit.TensorProperties((1, "a"), gpu, int8, 1)
