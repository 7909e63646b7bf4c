"""JSON, against Python's own `json`."""

import dataclasses
import enum
import io
import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import statekit
from statekit._cli import main

SCALARS = st.none() | st.booleans() | st.integers(-(2**200), 2**200) | st.floats() | st.text()
TREES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


class Activation(enum.Enum):
    RELU = 1
    GELU = 2


@dataclasses.dataclass
class Config:
    width: int = 0
    activation: Activation = Activation.RELU
    id2label: dict[int, str] = dataclasses.field(default_factory=dict)
    frozen: dict[str, list[int]] = dataclasses.field(default_factory=dict)


def written(state, **options):
    statekit.save(file := io.BytesIO(), state, format="json", **options)
    return file.getvalue()


def read(data, **options):
    return statekit.load(io.BytesIO(data), **options)


@settings(deadline=None)
@given(
    st.lists(TREES),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([None, 2, "\t"]),
    st.booleans(),
)
def test_it_reads_what_python_writes(tree, encoding, indent, ensure_ascii):
    text = json.dumps(tree, indent=indent, ensure_ascii=ensure_ascii).replace("\n", "\r\n")
    assert repr(read(text.encode(encoding))) == repr(tree)


@settings(deadline=None)
@given(TREES)
def test_it_writes_what_python_writes(tree):
    text = json.dumps(tree, indent=2, ensure_ascii=False)
    assert written(json.loads(text), strict=True).decode() == text + "\n"


@settings(deadline=None, max_examples=500)
@given(
    st.lists(st.sampled_from([*'[]{},:"\\ \n-01.e', "NaN", "Infinity", "9" * 20, "null", '"a"']))
)
def test_it_refuses_what_python_refuses(pieces):
    text = "[" + "".join(pieces) + "]"
    try:
        wanted = json.loads(text)
    except ValueError:
        with pytest.raises(statekit.DecodeError, match=r"at line \d+, column \d+"):
            read(text.encode())
    else:
        if "e" not in pieces:  # A float that overflows is refused.
            assert repr(read(text.encode())) == repr(wanted)


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"a": "\udc80"}, "lone surrogate at line 2"),
        ({1: 0, "1": 1}, "'1' again.*line 3, column 3"),
    ],
)
def test_it_names_what_it_cannot_read(state, cause):
    with pytest.raises(statekit.DecodeError, match=cause):
        read(json.dumps(state, indent=2).encode())


def test_a_class_goes_to_json_and_back(tmp_path):
    config = Config(8, Activation.GELU, {0: "cat", -1: "none"}, {"layer.0": [1]})
    with pytest.warns(statekit.LossWarning, match=r"id2label\[0\].*the key becomes a str"):
        statekit.save(path := tmp_path / "config.json", config)
    assert json.loads(path.read_text()) == {
        "width": 8,
        "activation": "GELU",
        "id2label": {"0": "cat", "-1": "none"},
        "frozen": {"layer.0": [1]},
    }
    assert statekit.load(path, type=Config) == config
    with pytest.raises(statekit.EncodeError, match="strict"):
        statekit.save(path, config, strict=True)
    with pytest.raises(statekit.DecodeError, match="unknown fields: .*width.max"):
        read(b'{"width": 1, "width.max": 2}', type=Config, strict=True)


def test_digits_fit_int_keys_wherever_they_are_annotated():
    hint = list[dict[str, dict[int, Config | None]]]
    assert read(b'[{"1": {"2": {"width": 3}, "4": null}}]', type=hint) == [
        {"1": {2: Config(3), 4: None}}
    ]
    with pytest.raises(statekit.DecodeError, match="id2label: expected an integer key.*'07'"):
        read(b'{"id2label": {"07": "cat"}}', type=Config)


@pytest.mark.parametrize("unfit", [np.ones(2), b"x", 1j, {(1, 2): 0}, 2**600])
def test_what_json_cannot_hold(tmp_path, unfit):
    state = {"a": [unfit]}
    with pytest.raises(statekit.EncodeError, match=r"a\[0\].*: expected"):
        written(state)
    with pytest.raises(statekit.EncodeError, match="statekit's own format"):
        statekit.save(path := tmp_path / "x.json", state, strict=True)
    assert not path.exists()
    with pytest.warns(statekit.LossWarning, match=r"\.json stands for \(a\[0\]"):
        statekit.save(path, state)
    assert path.read_bytes() == statekit.dumps(state)
    assert statekit.load_document(path).format == "statekit"


def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    state = {"lr": 0.5, "layer.0": {"sizes": [1, 2]}}
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(state))
    assert main(["convert", "a.pkl", "a.json", "--strict"]) == 0
    assert json.loads((tmp_path / "a.json").read_text()) == state
    assert main(["diff", "a.pkl", "a.json"]) == main(["inspect", "a.json"]) == 0
    assert "a.json  json" in capsys.readouterr().out
    (tmp_path / "a.json").write_text('{\n  "lr": 0.5,\n}')
    assert main(["verify", "a.json"]) == 1
    assert "line 3, column 1" in "".join(capsys.readouterr())
