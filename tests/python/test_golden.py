"""The files and pickles that the first release wrote are read, also by an independent reader."""

import errno
import io
import pickle
import pickletools
import runpy
from pathlib import Path

import pytest
import reference_reader as reference

import statekit
from statekit._channels import source
from statekit._native import _load

GOLDEN = Path(__file__).parents[1] / "golden"
samples = runpy.run_path(str(GOLDEN / "samples.py"))
PICKLES = [*(f"protocol{protocol}" for protocol in samples["PROTOCOLS"]), "out_of_band"]


def golden(name):
    return (GOLDEN / "v1" / name).read_bytes()


def buffers_of(name):
    buffers = pickle.loads(golden("out_of_band_buffers.pkl")) if name == "out_of_band" else []
    return list(map(bytearray, buffers))


def check_ties(runtime):
    left, right = runtime["scopes"]
    assert left.parent is right.parent
    assert left.get_var("head").get() is right.get_var("embedding").get() is runtime["source"]
    assert right.get_var("step") is runtime["step"] is not left.get_var("step")
    assert right.get_var("settings").get() is runtime["property"]
    assert runtime["property"]["mean"].shares_storage(runtime["source"].value)
    assert not runtime["clone"].value.shares_storage(runtime["source"].value)
    assert runtime["clone"].cloned_index == runtime["source"].be_cloned_index[0] == 2**40


def check_objects(found):
    expected = samples["stored"]()
    assert found == expected
    assert comparable(found["kinds"]) == comparable(expected["kinds"])
    check_ties(found["runtime"])


def test_the_file_of_objects_is_read_and_written_again():
    data = golden("objects.sk")
    assert statekit.dumps(samples["stored"]()) == data
    assert statekit.dumps(statekit.loads(data)) == data
    check_objects(statekit.loads(data))


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickle_is_read(name):
    objects, others = pickle.loads(golden(f"{name}.pkl"), buffers=buffers_of(name))
    check_objects(objects)
    assert {type(shape) for shape in objects["tensors"]["shapes"]} == {statekit.Shape}
    expected = samples["pickled_only"]()
    assert (others["marked"], others["marked"].note) == (expected["marked"], ["kept"])
    assert (type(others["value"]), others["value"]) == (statekit.Value, expected["value"])
    assert others["plain"] == expected["plain"]
    assert list(map(type, others["errors"])) == list(map(type, expected["errors"]))
    lost, misfit, missing = others["errors"]
    assert (str(lost), misfit.offset) == ("lost", 27)
    assert (missing.errno, missing.filename) == (errno.ENOENT, "/nonexistent/run.sk")


def test_new_pickles_name_only_what_is_kept_for_good():
    data = pickle.dumps((samples["stored"](), samples["pickled_only"]()), 3)
    names = {name for code, name, _ in pickletools.genops(data) if code.name == "GLOBAL"}
    public = {f"statekit {name}" for name in statekit.__all__}
    assert {name for name in names - public if name.startswith("statekit")} == {
        "statekit._errors blended",
        "statekit._pickling blank",
        "statekit._pickling storage",
        "statekit._pickling tensor",
        "statekit._pickling value",
    }


def comparable(node):
    """One form for what statekit loads and for what the reference reader does."""
    match node:
        case Bound():
            return comparable(node.content)
        case reference.Tensor(dtype, shape, data):
            return "tensor", dtype, shape, data
        case statekit.Tensor(defined=False):
            return "tensor", None, None, None
        case statekit.Tensor():
            return "tensor", node.dtype.value, tuple(node.shape), node.tobytes()
        case (
            reference.Member(type_name, name) | statekit.EnumMember(type_name=type_name, name=name)
        ):
            return "member", type_name, name
        case reference.Record(name, version, fields):
            return "record", name, version, comparable(fields)
        case statekit.Record():
            return "record", node.type_name, node.type_version, comparable(vars(node))
        case reference.Dict() | dict():
            items = node.items() if isinstance(node, dict) else node.items
            return "dict", [(comparable(key), comparable(value)) for key, value in items]
        case reference.Set() | set():
            elements = node if isinstance(node, set) else node.elements
            return "set", sorted(map(comparable, elements), key=repr)
        case list() | tuple():
            return type(node).__name__, list(map(comparable, node))
    return repr(node)


@pytest.mark.parametrize("path", sorted(GOLDEN.glob("v1/*.sk")), ids=lambda path: path.name)
def test_the_reference_reader_agrees_on_a_file(path):
    content, *_ = _load(source(path, None), {"limits": statekit.Limits(), "classes": False})
    assert comparable(reference.read(path.read_bytes())) == comparable(content)


class Bound:
    """Stands for any bound class. Its state is a message, perhaps with attachments."""

    def __setstate__(self, state):
        message, objects, storages, _ = (state, (), (), None) if type(state) is bytes else state
        self.content = reference.read(message, [*objects, *storages])


class Unbound(Bound):
    """Stands for `statekit.Record`, whose state is its fields."""

    def __init__(self, name, _, version):
        self.content = reference.Record(name, version, {})

    def __setstate__(self, fields):
        self.content.fields.update(fields)


class Ignored:
    def __init__(self, *_):
        pass


def bound_to(state):
    instance = Bound()
    instance.__setstate__(state)
    return instance


class ReferenceUnpickler(pickle.Unpickler):
    """Reads every message with the reference reader."""

    def find_class(self, module, name):
        if not module.startswith("statekit"):
            return super().find_class(module, name)
        if name in ("ParamValue", "Property", "Scope", "TensorProperties", "Variable"):
            return Bound
        return {
            "blank": lambda cls: cls(),
            "storage": bytes,
            "tensor": bound_to,
            "Shape": lambda dims=(): tuple(dims),
            "DType": lambda number: reference.Member(name, samples["DTYPES"].split()[number]),
            "Device": lambda number: reference.Member(name, ["CPU", "GPU"][number]),
            "EnumMember": reference.Member,
            "Record": Unbound,
            "Document": statekit.Document,  # A plain named tuple.
        }.get(name, Ignored)


@pytest.mark.parametrize("name", PICKLES)
def test_the_reference_reader_finds_in_a_pickle_what_the_file_holds(name):
    file = io.BytesIO(golden(f"{name}.pkl"))
    objects, _ = ReferenceUnpickler(file, buffers=buffers_of(name)).load()
    assert comparable(objects) == comparable(reference.read(golden("objects.sk")))
