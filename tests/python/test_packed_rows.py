"""Packed rows are an ordinary list of records to Python and to the command line."""

import dataclasses
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import reference_reader as reference

import statekit

GOLDEN = Path(__file__).parents[1] / "golden"
samples = runpy.run_path(str(GOLDEN / "samples_v2.py"))
DATA = (GOLDEN / "v2" / "rows.sk").read_bytes()


@dataclasses.dataclass
class Step:
    index: int
    loss: float


def steps(count=200):
    return [Step(index, 1 / (index + 1)) for index in range(count)]


def test_the_golden_rows_are_read_and_written_again():
    assert statekit.dumps(samples["rows"]()) == DATA
    assert statekit.dumps(statekit.loads(DATA)) == DATA
    loose = samples["Loose"]
    assert statekit.loads(DATA, type=list[loose]) == samples["rows"]()


def test_the_reference_reader_finds_the_rows():
    def plain(node):
        if isinstance(node, reference.Record):
            return {name: plain(field) for name, field in node.fields.items()}
        return list(map(plain, node)) if isinstance(node, list) else node

    assert repr(plain(reference.read(DATA))) == repr(
        list(map(dataclasses.asdict, samples["rows"]()))
    )


def test_only_many_records_of_one_layout_need_the_second_version():
    held = steps()
    assert statekit.dumps(held) == statekit.dumps(list(held))
    assert statekit.dumps(held)[4] == 2
    for state in steps(127), [*steps(), Step(0, 0)], tuple(steps()), list(map(vars, steps())):
        assert statekit.dumps(state)[4] == 1


def test_a_row_that_is_shared_stays_so():
    rows = steps()
    found, first = statekit.loads(statekit.dumps([rows, rows[0]]))
    assert found[0] is first
    found, again = statekit.loads(statekit.dumps([rows, rows]))
    assert found is again and found[199].loss == 1 / 200


def test_rows_evolve_by_name():
    fields = [("loss", float), ("rate", float, 0.5)]
    newer = dataclasses.make_dataclass("Step", fields)
    assert statekit.loads(statekit.dumps(steps()), type=list[newer])[3] == newer(0.25, 0.5)
    with pytest.raises(statekit.DecodeError, match=r"unknown fields: \[0\]\.index"):
        statekit.loads(statekit.dumps(steps()), type=list[newer], strict=True)


def test_rows_are_selected_and_compared(tmp_path):
    old, new = tmp_path / "old.sk", tmp_path / "new.sk"
    statekit.save(old, {"steps": steps(), "epoch": 1})
    statekit.save(new, {"steps": [*steps(199), Step(199, 7.5)], "epoch": 1})
    assert statekit.load(old, select="epoch") == 1
    assert statekit.load(old, select="steps.3.loss") == 0.25
    command = [sys.executable, "-m", "statekit", "diff", old, new]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "199" in result.stdout and "7.5" in result.stdout
