"""Dates, decimals and their like save and load, and their inert records are rebuilt with care."""

import argparse
import datetime
import decimal
import io
import pathlib
import pickle
import sys
import types
import uuid
import zoneinfo

import numpy as np
import pytest
from fidelity_helpers import reloaded

import statekit
from statekit import Record
from statekit._records import noted

pytestmark = pytest.mark.filterwarnings("error::statekit.LossWarning")

DIGITS = "1" * 50_000
HOUR = datetime.timedelta(hours=1)
SCALARS = [
    datetime.datetime(2021, 10, 31, 2, 30, 5, 999_999, fold=1),
    datetime.datetime(1, 1, 1, tzinfo=datetime.timezone.utc),
    datetime.datetime(2020, 2, 29, tzinfo=datetime.timezone(-HOUR, "west")),
    datetime.date.max,
    datetime.time(23, 59, 59, 1, datetime.timezone(HOUR), fold=1),
    datetime.timedelta.max,
    datetime.timedelta(microseconds=-1),
    decimal.Decimal("-1.50"),
    decimal.Decimal("1e999999"),
    decimal.Decimal("NaN12"),
    uuid.UUID(int=2**128 - 1),
    uuid.UUID(int=1, is_safe=uuid.SafeUUID.unsafe),
    range(2**70, -5, -3),
]
if "Europe/Paris" in zoneinfo.available_timezones():
    SCALARS += [
        SCALARS[0].replace(tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
        zoneinfo.ZoneInfo.no_cache("Europe/Paris"),
    ]
OTHERS = [
    pathlib.Path("/data/\udcff/a b"),
    pathlib.Path(),
    pathlib.PureWindowsPath("C:/data/x"),
    argparse.Namespace(lr=0.1, items=[range(3)], root=pathlib.PurePosixPath("a")),
    types.SimpleNamespace(day=datetime.date(2020, 1, 2)),
]
MOMENTS = [np.array([["2020-01-02", "NaT"]], "M8[ms]"), np.timedelta64(3, "5s")]
STRINGS = [
    np.array([["cat", ""], ["é", "a\0b"]]).T,
    np.array([b"\xff", b""], "S7"),
    np.array("alone", ">U9"),
    np.empty((0, 3), "U4"),
    np.array(["a", "b"], "U100000"),
]


def rebuilt(data):
    return statekit.load(io.BytesIO(data), rebuild=True)


def call(name, *args):
    return Record(name, {"__args__": args})


def strings(dtype, shape, values):
    return Record("numpy.str_array", {"dtype": dtype, "shape": shape, "values": values})


@pytest.mark.parametrize("obj", SCALARS + MOMENTS + STRINGS, ids=repr)
def test_it_loads_as_it_was_saved(obj):
    assert repr(statekit.loads(statekit.dumps([obj], strict=True))) == repr([obj])


def test_they_are_keys_and_elements():
    hashable = [obj for obj in SCALARS if obj == obj and not isinstance(obj, zoneinfo.ZoneInfo)]
    state = [dict.fromkeys(hashable, 1), set(hashable)]
    assert statekit.loads(statekit.dumps(state)) == state


@pytest.mark.parametrize("obj", SCALARS + OTHERS + MOMENTS, ids=repr)
def test_a_pickle_gives_a_record_unless_it_is_rebuilt(obj):
    assert type(statekit.load(io.BytesIO(pickle.dumps(obj)))) is Record
    for protocol in 2, 4:
        data = pickle.dumps(obj, protocol)
        assert repr(rebuilt(data)) == repr(pickle.loads(data))


@pytest.mark.parametrize("obj", SCALARS + OTHERS, ids=repr)
def test_a_pickle_survives_load_and_save(obj, tmp_path):
    state = statekit.load(io.BytesIO(pickle.dumps({"it": obj})))
    for suffix in "sk", "pt", "pkl":
        statekit.save(tmp_path / f"a.{suffix}", state)
        assert repr(statekit.load(tmp_path / f"a.{suffix}", rebuild=True)["it"]) == repr(obj)
    assert repr(pickle.loads((tmp_path / "a.pkl").read_bytes())["it"]) == repr(obj)


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (call("pathlib._local.PosixPath", "/a/b"), pathlib.Path("/a/b")),
        (call("pathlib.WindowsPath", "C:\\", "a"), pathlib.PureWindowsPath("C:/a")),
        (call("builtins.xrange", 0, 3, 1), range(3)),
    ],
)
def test_other_pythons_and_systems_name_them_otherwise(record, expected):
    assert statekit.loads(statekit.dumps(record), rebuild=True) == expected


@pytest.mark.parametrize(
    "record",
    [
        call("this.main"),
        call("fractions.Fraction", 1, 2),
        Record("datetime.date", {"__global__": True}),
        call("datetime.datetime", b"\7\xe4\1\2\0\0\0\0\0\0", call("pytz._UTC")),
        call("zoneinfo.ZoneInfo._unpickle", "this/s", 1),
        call("zoneinfo.ZoneInfo._unpickle", "../UTC", 1),
    ],
    ids=repr,
)
def test_what_is_not_on_the_list_stays_a_record(record):
    assert statekit.loads(statekit.dumps(record), rebuild=True) == record
    assert "this" not in sys.modules


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (call("datetime.date", b"\7\xe4\2\x1e"), "day"),
        (call("datetime.datetime", b"\7\xe4\1\2\x19\0\0\0\0\0"), "hour"),
        (call("datetime.time", b"\0\0\0\xff\xff\xff"), "microsecond"),
        (call("datetime.time", b"\0"), "expected 6 bytes"),
        (call("datetime.time", bytes(6), "UTC"), "to be tzinfo"),
        (call("datetime.timedelta", 2**40, 0, 0), "timedelta: "),
        (call("datetime.timedelta", 1, 2), "expected 3 arguments"),
        (call("datetime.timezone", 24 * HOUR), "offset"),
        (call("decimal.Decimal", "ten"), "expected a number"),
        (call("decimal.Decimal", "1" * 10**6), "digits"),
        (call("builtins.range", 0, True, 1), "to be int"),
        (call("builtins.range", 0, 1 << 10**5, 3), "bits"),
        (call("pathlib.PosixPath", 1), "parts that are str"),
        (Record("uuid.UUID", {"int": -1}), "out of range"),
        (Record("uuid.UUID", {"int": 1, "extra": 2}), "expected the fields"),
        (strings("O", (1,), ["a"]), "a dtype of strings"),
        (strings("<U1", (1,), ["ab"]), "values that fit"),
        (strings("<U1", (2**40, 2**40), ["a"]), "values, found 1"),
        (strings("<U1", (-1, -1), ["a"]), "a shape"),
        (strings("<U500000000", (100,), [""] * 100), "in proportion"),
        (Record("numpy.datetime64", {"unit": "s],O", "values": np.ones(1, "i8")}), "a unit"),
        (Record("numpy.datetime64", {"unit": "s", "values": np.ones(1)}), "int64"),
    ],
    ids=lambda it: getattr(it, "type_name", it),
)
def test_a_malformed_record_is_refused(record, cause):
    with pytest.raises(statekit.ConversionError, match=f"^it: .*{cause}") as caught:
        statekit.loads(statekit.dumps({"it": record}), rebuild=True)
    assert len(str(caught.value)) < 400


def test_a_class_is_stored_by_name_only_if_it_is_registered():
    class Hyperparameters:
        pass

    with pytest.raises(statekit.EncodeError, match="code is never stored"):
        statekit.dumps(Hyperparameters)
    statekit.register(Hyperparameters)
    assert statekit.loads(statekit.dumps(Hyperparameters)) is Hyperparameters
    other = Record("statekit.Class", {"name": "builtins.int", "is_enum": False})
    assert statekit.loads(statekit.dumps(other), rebuild=True) == other


@pytest.mark.parametrize(
    "record",
    [
        lambda: Record("decimal.Decimal", {"__args__": (DIGITS,)}),
        lambda: Record("numpy.str_array", {"dtype": "<U50000", "shape": (1,), "values": [DIGITS]}),
    ],
)
def test_text_that_recurs_is_charged_each_time_that_it_is_rebuilt(record):
    records = [record() for _ in range(4000)]
    with pytest.raises(statekit.DecodeError, match="limit"):
        reloaded(records, rebuild=True)
    with pytest.raises(statekit.DecodeError, match="limit"):
        reloaded([noted(each, {"rebuild": True}) for each in records])
