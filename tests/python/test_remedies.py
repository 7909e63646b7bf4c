"""Messages are short and speak Python, and the remedies that they give work."""

import array
import collections
import datetime
import fractions
import io
import pickle
import random

import numpy as np
import pytest

import statekit

LARGE = {"text": "secret" * 10**5, "rows": collections.OrderedDict(a=list(range(10**5)))}
KEYWORDS = {
    "save": ["path", "durable", "strict", "limits", "max_shard_size", "format", "progress"],
    "dumps": ["strict", "limits"],
    "load": ["path", "tensors", "type", "strict", "mmap", "limits", "rebuild", "progress"],
}


def again(value):
    return statekit.loads(statekit.dumps(value, strict=True), "numpy")


def message_of(call, *args, **keywords):
    with pytest.raises((statekit.Error, ValueError)) as caught:
        call(*args, **keywords)
    return str(caught.value)


def test_loads_sends_other_formats_to_load():
    data = pickle.dumps([1])
    assert message_of(statekit.loads, data).endswith(
        "; statekit.load reads other checkpoint formats, and takes bytes as io.BytesIO(data)"
    )
    assert statekit.load(io.BytesIO(data)) == [1]


@pytest.mark.parametrize("limit", ["max_depth", "max_bytes"])
def test_a_limit_says_how_to_raise_it(limit):
    data = statekit.dumps([[[1]]])
    message = message_of(statekit.loads, data, limits={limit: 2})
    assert message.endswith(f"limits=statekit.Limits({limit}=...)")
    assert statekit.loads(data, limits=statekit.Limits(**{limit: 10**6})) == [[[1]]]


def test_a_ckpt_may_be_lightnings(tmp_path):
    message = message_of(statekit.save, tmp_path / "last.ckpt", {})
    assert "Lightning" in message and message.endswith('pass format="torch"')
    statekit.save(tmp_path / "last.ckpt", {}, format="torch")
    assert statekit.load_document(tmp_path / "last.ckpt").format == "torch"


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
@pytest.mark.parametrize("name", ["statekit", "torch", "pickle", "safetensors"])
def test_data_is_no_path(name, kind):
    statekit.save(file := io.BytesIO(), {"secret": 1}, format=name)
    message = message_of(statekit.load, kind(file.getvalue()))
    assert "io.BytesIO" in message and "secret" not in message


def test_a_format_in_the_place_of_durable(tmp_path):
    message = message_of(statekit.save, tmp_path / "a", LARGE, "torch")
    assert message.endswith("pass a format as format=") and "secret" not in message


@pytest.mark.parametrize("wrong", [LARGE, LARGE["text"], LARGE["text"].encode()], ids=type)
@pytest.mark.parametrize(
    ("function", "keyword"), [(name, keyword) for name in KEYWORDS for keyword in KEYWORDS[name]]
)
def test_no_message_repeats_an_argument(tmp_path, function, keyword, wrong):
    statekit.save(path := tmp_path / "a.sk", 1)
    given = {"save": {"path": path, "obj": LARGE}, "dumps": {"obj": LARGE}, "load": {"path": path}}
    assert len(message_of(getattr(statekit, function), **given[function] | {keyword: wrong})) < 400


def test_metadata_that_is_no_text_is_not_repeated(tmp_path):
    for metadata in LARGE, LARGE["text"]:
        assert (
            len(message_of(statekit.save, tmp_path / "a.safetensors", {}, metadata=metadata)) < 400
        )


class Offset(datetime.tzinfo):
    def utcoffset(self, moment):
        return datetime.timedelta(hours=1)


@pytest.mark.parametrize(
    ("obj", "remedy", "apply", "is_whole"),
    [
        (
            random.Random(1),
            "save its getstate()",
            lambda it: it.getstate(),
            lambda it, state: state == it.getstate(),
        ),
        (
            np.random.default_rng(1),
            "save its bit_generator.state",
            lambda it: it.bit_generator.state,
            lambda it, state: state == it.bit_generator.state,
        ),
        (
            np.random.RandomState(1),
            "save its get_state()",
            lambda it: it.get_state(),
            lambda it, state: all(map(np.array_equal, state, it.get_state())),
        ),
        (
            fractions.Fraction(1, 3),
            "save str() of it",
            str,
            lambda it, text: fractions.Fraction(text) == it,
        ),
        (
            array.array("h", [1, -2]),
            "save numpy.asarray() of it",
            np.asarray,
            lambda it, values: array.array(values.dtype.char, values) == it,
        ),
        (
            datetime.datetime(2020, 1, 1, tzinfo=Offset()),
            "astimezone()",
            lambda it: it.astimezone(datetime.timezone.utc),
            lambda it, moment: moment == it,
        ),
        (collections.UserDict({1: 2}), "save dict() of it", dict, lambda it, items: items == it),
        (io.BytesIO(b"a\nb"), "getvalue()", io.BytesIO.getvalue, lambda it, data: data == b"a\nb"),
        (collections.UserList([1]), "save list() of it", list, lambda it, items: items == it),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_a_remedy_for_an_object_keeps_all_of_it(obj, remedy, apply, is_whole):
    assert remedy in message_of(statekit.dumps, obj)
    assert is_whole(obj, again(apply(obj)))


def test_what_merely_iterates_is_not_sent_to_list():
    class Sheet:
        def __init__(self, **columns):
            self.columns = columns

        def __iter__(self):
            return iter(self.columns)

    message = message_of(statekit.dumps, Sheet(a=[1]))
    assert "list()" not in message and "statekit.register" in message
    statekit.register(Sheet)
    assert again(Sheet(a=[1])).columns == {"a": [1]}
