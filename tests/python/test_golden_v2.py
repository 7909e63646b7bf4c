"""The files of format version 2 are read and written again, and an independent reader agrees."""

import collections
import pickle
import runpy
import struct
from pathlib import Path

import reference_reader as reference
from reference_reader import Dict, Member, Noted, Record

import statekit

GOLDEN = Path(__file__).parents[1] / "golden"
samples = runpy.run_path(str(GOLDEN / "samples_v2.py"))


def golden(name):
    return (GOLDEN / "v2" / name).read_bytes()


def as_dict(**items):
    return Dict(list(items.items()))


def test_notes_are_read_and_written_again():
    data, expected = golden("notes.sk"), samples["notes"]()
    assert statekit.dumps(expected) == data
    for found in statekit.loads(data), pickle.loads(golden("notes.pkl")):
        assert statekit.dumps(found) == data
        assert found["model"]._metadata == expected["model"]._metadata
        assert type(found["milestones"]) is collections.Counter
        assert found["run"].ema is found["again"]["weight"]
        assert found["known"] == expected["known"]
    hooked = samples["GoldenHooked"]
    typed = statekit.loads(data, type=dict[str, hooked | object])
    assert typed["hooked"] == hooked("a")


def test_the_reference_reader_finds_the_notes():
    found = dict(reference.read(golden("notes.sk")).items)
    ((_, weight),) = found["model"].value.items
    ordered = ("class", "collections.OrderedDict")
    metadata = Noted(Dict([("", as_dict(version=2))]), Dict([ordered]))
    assert found["model"].note == Dict([ordered, ("attributes", as_dict(_metadata=metadata))])
    assert found["again"] is found["model"]
    assert found["milestones"] == Noted(Dict([(30, 2)]), Dict([("class", "collections.Counter")]))
    assert found["members"].items == [
        (
            Noted(Member("GoldenPhase", "WARMUP"), as_dict(value=0, is_value=True)),
            Noted(Member("GoldenColour", "RED"), as_dict(value=(255, 0, 0))),
        )
    ]
    run, hooked = Record("GoldenRun", 0, {"step": 7}), {"__state__": ("a",)}
    assert found["run"] == Noted(run, as_dict(attributes=as_dict(ema=weight)))
    assert found["hooked"] == Noted(Record("GoldenHooked", 0, hooked), as_dict(is_state=True))
    decimal = Record("decimal.Decimal", 0, {"__args__": ("1.10",)})
    assert found["known"][1] == Noted(decimal, as_dict(rebuild=True))


def test_a_layout_is_kept_beside_data_in_c_order():
    data = golden("layouts.sk")
    weight, tied, plain = (tensor for _, tensor in reference.read(data).items)
    assert (weight.torch_strides, plain.torch_strides, tied) == ((6, 1, 3, 3), None, weight)
    assert data[weight.start :].startswith(struct.pack("<12h", *range(12)))
    assert statekit.loads(data, tensors="numpy")["weight"].flags.c_contiguous
    assert statekit.dumps(statekit.loads(data)) == data
