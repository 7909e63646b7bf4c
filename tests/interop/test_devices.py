"""Loading torch's tensors onto a device."""

import numpy as np
import pytest
import torch

import statekit
from statekit import _devices

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["meta", "cpu", "copy", pytest.param("cuda", marks=needs_gpu)])
def device(request, monkeypatch):
    """With "copy", tensors go to the CPU as they would to a GPU, which lets us see their values."""
    if request.param != "copy":
        return request.param
    monkeypatch.setattr(
        "statekit._io.mover_maker", lambda *_: lambda: _devices.Mover(torch.device("cpu"))
    )
    return "cpu"


def assert_moved(found, wanted, device):
    assert found.device.type == device
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    if device != "meta":
        assert torch.equal(found.cpu().to(torch.complex128), wanted.to(torch.complex128))


def storage_of(tensor):
    return tensor.untyped_storage()._cdata


@pytest.mark.parametrize("name", ["m.sk", "m.pt"])
def test_ties_views_and_layouts_survive(tmp_path, device, name):
    base = torch.arange(24.0).reshape(4, 6)
    weight = torch.nn.Parameter(torch.randn(3, 2))
    tied = {"row": base[2], "base": base, "turned": base.T, "wide": base[0].expand(3, 6)}
    state = tied | {
        "embed": weight,
        "head": weight,
        "last": torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last),
        "empty": torch.empty(0, 3),
        "scalar": torch.tensor(True),
        "fp8": torch.ones(3).to(torch.float8_e4m3fn),
        "complex": torch.randn(3, dtype=torch.complex128),
    }
    if name == "m.pt":
        weight.group = "decay"
        torch.save({"model": state, "step": 3}, tmp_path / name)
    else:
        statekit.save(tmp_path / name, {"model": state, "step": 3})
    usual = statekit.load(tmp_path / name, "torch")["model"]
    for found in (
        statekit.load(tmp_path / name, "torch", device=device)["model"],
        statekit.load(tmp_path / name, "torch", device=torch.device(device), select="model"),
    ):
        for key, wanted in state.items():
            assert_moved(found[key], wanted, device)
            assert found[key].stride() == usual[key].stride()
            assert (type(found[key]), vars(found[key])) == (type(usual[key]), vars(usual[key]))
        assert len({storage_of(found[key]) for key in tied}) == 1
        assert vars(found["embed"]) == vars(weight)
        assert found["row"].storage_offset() == 12
        assert storage_of(found["embed"]) == storage_of(found["head"]) != storage_of(found["base"])
        assert (found["embed"] is found["head"]) == (usual["embed"] is usual["head"])
        if device != "meta":
            found["base"].zero_()
            assert not found["row"].any()


@pytest.mark.parametrize("name", ["m.sk", "m.safetensors", "m.npz"])
def test_each_read_of_an_open_checkpoint_goes_there(tmp_path, device, name):
    statekit.save(tmp_path / name, {"w": (weight := torch.randn(300, 300))})
    with statekit.open(tmp_path / name, "torch", device=device, dtype="float64") as checkpoint:
        assert_moved(checkpoint["w"], weight.double(), device)
        assert_moved(checkpoint.slice("w")[5:9, ::2], weight.double()[5:9, ::2], device)
        first, second = checkpoint["w"], checkpoint["w"]
        assert storage_of(first) != storage_of(second)
    assert not _devices._movers


@statekit.register
class DeviceLayer:
    def __init__(self, weight):
        self.weight = weight

    def __setstate__(self, state):
        self.weight = torch.nn.Parameter(state["weight"])


def test_a_class_makes_its_parameters_of_tensors_that_are_there_already(tmp_path, device):
    statekit.save(tmp_path / "m.sk", layer := DeviceLayer(torch.randn(2)))
    found = statekit.load(tmp_path / "m.sk", "torch", DeviceLayer, device=device, check_types=True)
    assert type(found.weight) is torch.nn.Parameter
    assert_moved(found.weight.detach(), layer.weight.detach(), device)


def test_a_module_takes_the_tensors_as_its_parameters(tmp_path, device):
    model = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Linear(3, 3))
    model[1].weight = model[0].weight
    torch.save(model.state_dict(), tmp_path / "m.pt")
    model.load_state_dict(statekit.load(tmp_path / "m.pt", "torch", device=device), assign=True)
    assert {each.device.type for each in model.parameters()} == {device}
    assert storage_of(model[0].weight) == storage_of(model[1].weight)


def test_what_is_rebuilt_from_tensors_is_whole(tmp_path, device):
    days = np.array(["2020-01-01"], "datetime64[D]")
    statekit.save(tmp_path / "m.sk", {"sparse": torch.eye(3).to_sparse(), "days": days})
    found = statekit.load(tmp_path / "m.sk", "torch", device=device)
    assert np.array_equal(found["days"], days)
    assert (found["sparse"].layout, found["sparse"].device.type) == (torch.sparse_coo, device)
    if device != "meta":
        assert_moved(found["sparse"].to_dense(), torch.eye(3), device)


@pytest.mark.parametrize("device", ["gpu", "cuda:99", 1.5])
def test_a_bad_device_is_refused_before_the_file_is_opened(device):
    with pytest.raises(ValueError, match="expected a device of torch's, found"):
        statekit.load("no-such-file.sk", "torch", device=device)
