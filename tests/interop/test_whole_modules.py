"""Modules that were pickled whole, scripted, traced or exported, beside torch's own state dicts."""

import enum
import random

import numpy as np
import pytest
import torch
from old_files import save_as_tar
from random_torch import describe_tensor, random_tensor, same
from torch import nn
from torch.ao.nn import quantized
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.nn.utils import parametrizations, prune

import statekit

pytestmark = pytest.mark.filterwarnings("ignore")


class Block(nn.Module):
    """Registers parameters, buffers, attributes and children of every kind, in any order."""

    def __init__(self, rng, depth, made):
        super().__init__()
        steps = rng.choices(["param", "buffer", "fleeting", "none", "plain", "child", "child"], k=6)
        for at, step in enumerate(steps):
            name, tensor = f"{step}{at}", torch.randn(rng.randrange(3), 2).t()
            if step == "param":
                self.register_parameter(name, nn.Parameter(tensor))
            elif step in ("buffer", "fleeting"):
                self.register_buffer(name, tensor.to(torch.bfloat16), step == "buffer")
            elif step == "none":
                rng.choice([self.register_parameter, self.register_buffer])(name, None)
            elif step == "plain":
                setattr(self, name, rng.choice([tensor, [tensor], 3, "text"]))
            else:
                self.add_module(name, random_child(rng, depth - 1, made))

    def forward(self, x):
        return x + 1


def random_child(rng, depth, made):
    makers = [
        lambda: nn.Linear(2, 3, bias=rng.random() < 0.5),
        lambda: nn.BatchNorm1d(2, affine=rng.random() < 0.5),
        lambda: nn.ParameterList([torch.randn(2)]),
        lambda: rng.choice(made) if made else nn.ReLU(),
    ]
    if depth > 0:
        makers += [lambda: Block(rng, depth, made)] * 3
        makers += [lambda: nn.ModuleList([Block(rng, depth, made), nn.Conv1d(1, 2, 1)])]
    made.append(rng.choice(makers)())
    return made[-1]


def random_model(seed):
    torch.manual_seed(seed)
    return Block(random.Random(seed), 3, [])


def loaded_state(path, **options):
    return statekit.state_dict(statekit.load(path, tensors="torch", **options))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pt"


@pytest.mark.parametrize("seed", range(25))
def test_a_pickled_module_has_torchs_keys_in_their_order(path, seed):
    model = random_model(seed)
    model.add_module("absent", None)
    torch.save(model, path, _use_new_zipfile_serialization=seed % 2 == 0)
    assert same(loaded_state(path), model.state_dict())


def pruned():
    return prune.l1_unstructured(nn.Linear(3, 3), "weight", 2)


SPECIAL = {
    "weight norm": lambda: nn.utils.weight_norm(nn.Linear(2, 2)),
    "spectral norm": lambda: nn.utils.spectral_norm(nn.Linear(2, 2)),
    "pruned": pruned,
    "lstm": lambda: nn.LSTM(2, 2, 2, bidirectional=True),
    "attention": lambda: nn.TransformerEncoderLayer(4, 2, 4),
    "dicts": lambda: nn.ModuleDict({"b": nn.ParameterDict({"z": torch.ones(1)}), "a": pruned()}),
    "parallel": lambda: nn.DataParallel(nn.Linear(2, 2)),
    "checkpointed": lambda: checkpoint_wrapper(nn.Linear(2, 2)),
    "compiled": lambda: torch.compile(nn.Linear(2, 2), backend="eager"),
    "fx": lambda: torch.fx.symbolic_trace(nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))),
    "fake quantized": lambda: torch.ao.quantization.FakeQuantize(),
}


@pytest.mark.parametrize("name", SPECIAL)
def test_torchs_own_wrappers_have_their_keys(path, name):
    model = nn.Sequential(SPECIAL[name](), nn.Linear(1, 1))
    torch.save(model, path)
    assert same(loaded_state(path), model.state_dict())


def test_quantized_modules_have_their_keys(path):
    torch.backends.quantized.engine = torch.backends.quantized.supported_engines[0]
    model = nn.Sequential(
        quantized.Linear(2, 2),
        quantized.Conv2d(1, 1, 1),
        quantized.dynamic.Linear(2, 2),
        quantized.Embedding(2, 2),
        quantized.QFunctional(),
        quantized.Quantize(0.5, 1, torch.quint8),
        quantized.BatchNorm2d(2),
        quantized.reference.Linear(2, 2),
    )
    model[0].scale, model[1].zero_point = 0.1, 3
    torch.save(model, path)
    found, wanted = loaded_state(path, rebuild=True), model.state_dict()
    assert list(found) == list(wanted)
    for key, value in wanted.items():
        if isinstance(value, torch.Tensor | tuple):
            torch.testing.assert_close(found[key], value, rtol=0, atol=0)

    model = nn.Sequential(quantized.dynamic.LSTM(2, 2), quantized.dynamic.GRUCell(2, 2))
    torch.save(model, path)
    assert list(loaded_state(path)) == list(model.state_dict())


@pytest.mark.parametrize(
    ("style", "kind"),
    [("statekit", statekit.Tensor), ("numpy", np.ndarray), ("torch", torch.Tensor)],
)
def test_the_tensors_are_of_the_records_kind_and_share_its_memory(path, style, kind):
    torch.save(nn.Linear(2, 2), path)
    module = statekit.load(path, tensors=style)
    weight = statekit.state_dict(module)["weight"]
    assert isinstance(weight, kind)
    assert np.shares_memory(np.asarray(weight), np.asarray(module._parameters["weight"]))


@pytest.mark.parametrize(
    ("given", "message"), [({}, "found dict; pass the module"), (nn.ReLU(), "its own state_dict")]
)
def test_what_is_no_record_of_a_module_is_refused(given, message):
    with pytest.raises(statekit.ConversionError, match=message):
        statekit.state_dict(given)


@pytest.mark.parametrize("seed", range(9))
def test_torchscript_has_the_names_of_its_state_dict(path, seed):
    model = random_model(seed)
    script = torch.jit.trace(model, torch.ones(1)) if seed % 3 == 0 else torch.jit.script(model)
    script._save_for_lite_interpreter(str(path)) if seed == 1 else script.save(path)
    wanted = torch.jit.load(path).state_dict()
    assert same(loaded_state(path), wanted)
    with statekit.open(path, tensors="torch") as checkpoint:
        assert same({name: checkpoint[name] for name in wanted}, wanted)


def test_a_parametrized_module_is_read_from_torchscript(path):
    """torch refuses to pickle one."""
    model = nn.Sequential(parametrizations.weight_norm(nn.Linear(2, 2)))
    torch.jit.trace(model, torch.ones(2)).save(path)
    assert "0.parametrizations.weight.original0" in model.state_dict()
    assert same(loaded_state(path), model.state_dict())


class Attributes(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.sizes, self.device = {"a": 1.5}, [1, 2], torch.device("cpu")
        self.register_buffer("coo", torch.eye(2).to_sparse())
        self.register_buffer("csr", torch.eye(2).to_sparse_csr())
        for at, dtype in enumerate(["uint16", "uint64", "float8_e4m3fn", "float8_e5m2fnuz"]):
            self.register_buffer(f"rare{at}", torch.ones(2).to(getattr(torch, dtype)))

    def forward(self, x):
        return x


def test_torchscripts_own_spellings_load(path):
    torch.jit.script(model := Attributes()).save(path)
    found = statekit.load(path, tensors="torch", rebuild=True)
    assert (found.table, found.sizes, found.device) == ({"a": 1.5}, [1, 2], "cpu")
    assert list(statekit.state_dict(found)) == list(model.state_dict())
    for name, wanted in model.state_dict().items():
        assert found[name].layout == wanted.layout
        assert describe_tensor(found[name].to_dense()) == describe_tensor(wanted.to_dense())


def test_quantized_torchscript_opens(path):
    torch.backends.quantized.engine = torch.backends.quantized.supported_engines[0]
    model = nn.Sequential(quantized.Conv2d(1, 1, 1), quantized.Linear(2, 2), nn.PReLU())
    torch.jit.script(model).save(path)
    assert same(loaded_state(path), torch.jit.load(path).state_dict())


@pytest.mark.parametrize("seed", range(5))
def test_an_exported_program_has_its_state_dict_and_its_constants(tmp_path, seed):
    model, rng = random_model(seed), random.Random(seed)
    for at in range(8):
        model.register_buffer(f"view{at}", random_tensor(rng).clone())
    model.register_buffer("whole", torch.randn(4, 3))
    model.register_buffer("part", model.whole[1:, ::2])
    torch.export.save(program := torch.export.export(model, (torch.ones(1),)), tmp_path / "a.pt2")
    wanted = program.state_dict | program.constants
    assert wanted.keys() >= model.state_dict().keys()
    with statekit.open(tmp_path / "a.pt2", tensors="torch") as checkpoint:
        assert same(sorted(checkpoint.items()), sorted(wanted.items()))


@pytest.mark.parametrize("seed", range(10))
def test_the_tar_layout_loads_as_torch_loads_it(path, seed):
    rng = random.Random(seed)
    tensors = [random_tensor(rng) for _ in range(12)]
    old = (torch.float32, torch.float64, torch.int64, torch.int16, torch.uint8)
    state = {"views": [x for x in tensors if x.dtype in old], "net": nn.Linear(2, 3).state_dict()}
    state["tied"] = state["net"]["weight"][1:]
    save_as_tar(state, path)
    assert same(statekit.load(path, tensors="torch"), torch.load(path, weights_only=False))


class Mode(enum.Enum):
    FAST = 1


class Padding(enum.Enum):
    SAME = "same"


class WithEnums(nn.Module):
    def __init__(self):
        super().__init__()
        self.mode, self.padding, self.fc = Mode.FAST, Padding.SAME, nn.Linear(2, 2)

    def forward(self, x):
        return self.fc(x)


def test_a_scripted_module_may_have_enum_members(path):
    model = torch.jit.script(WithEnums())
    model.save(path)
    assert same(loaded_state(path), model.state_dict())
    record = statekit.load(path)
    assert (record.mode["__args__"], record.padding["__args__"]) == ((1,), ("same",))
