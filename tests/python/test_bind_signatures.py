"""What tools learn of a bound class: its signature and its docstrings."""

import inspect
import os
import re
import subprocess
import sys
from collections.abc import Sequence

import pytest
from bind_probe import Dense, Holder, Item, Mode
from live_probe import Engine, Greedy, Ledger, Part, Reward


def test_a_class_has_the_signature_of_its_constructor():
    assert str(inspect.signature(Item)) == (
        "(size: int = 1, name: str = 'item', mode: bind_probe.Mode = <Mode.Eval: 1>)"
    )
    parameters = inspect.signature(Engine).parameters
    assert (parameters["tokens"].annotation, parameters["tokens"].default) == (Sequence[int], [])
    assert str(inspect.signature(Reward)) == "(scale: int = 1)"
    assert list(inspect.signature(Dense).parameters) == ["width", "weight"]


def test_the_defaults_make_the_default_object():
    for cls in (Item, Holder, Engine):
        for signature in (inspect.signature(cls), inspect.signature(cls.__init__)):
            defaults = {name: each.default for name, each in signature.parameters.items()}
            defaults.pop("self", None)
            assert cls(**defaults) == cls()
    assert inspect.signature(Item.__init__).parameters["mode"].default == Mode.Eval


def test_a_required_field_has_no_default():
    assert str(inspect.signature(Greedy)) == "(bias: int = 0, *, gain: int)"
    assert "bias: int = 0, *, gain: int) -> None" in Greedy.__init__.__doc__


def test_a_subclass_has_its_own_signature_if_it_has_a_constructor():
    class Same(Item):
        pass

    class Other(Item):
        def __init__(self, colour):
            super().__init__(name=colour)

    assert inspect.signature(Same) == inspect.signature(Item)
    assert str(inspect.signature(Other)) == "(colour)"


def test_fields_are_described_where_they_are_read_and_given():
    assert Part.size.__doc__ == "In tokens."
    assert "Args:\n    size: In tokens." in Part.__init__.__doc__


@pytest.mark.parametrize(
    ("field", "hint"),
    [
        (Engine.rows, "MutableSequence[MutableSequence[int]]"),
        (Engine.by_id, "MutableMapping[int, MutableSequence[int]]"),
        (Engine.tags, "MutableSet[str]"),
        (Engine.maybe, "MutableSequence[int] | None"),
        (Engine.choice, "int | MutableSequence[int] | live_probe.Part"),
        (Engine.owned, "MutableSequence[live_probe.Part | None]"),
        (Ledger.entries, "MutableSequence[tuple[int, Sequence[int]]]"),
        (Ledger.last, "live_probe.Posting | None"),
    ],
)
def test_only_what_is_live_is_annotated_as_mutable(field, hint):
    assert field.fget.__doc__.replace("collections.abc.", "").endswith(f"-> {hint}\n")
    assert "Mutable" not in field.fset.__doc__


def test_mypy_takes_the_stubs_of_live_containers(tmp_path):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "pybind11_stubgen", "live_probe", "-o", tmp_path]
    subprocess.run([*command, "--exit-code"], check=True, env=environment, capture_output=True)
    (tmp_path / "use.py").write_text(
        "from live_probe import Early, Engine\n"
        "Engine().parts[0].marks.append(1)\n"
        "Early().marks.append(1)\n"
    )
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "use.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert re.findall(r"^use.py:(\d+)", result.stdout, re.M) == ["3"], result.stdout
