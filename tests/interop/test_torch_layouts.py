"""torch gets back the strides of its tensors, and one storage for those that were tied."""

import dataclasses
import io
import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch

import statekit

SUFFIXES = [".sk", ".pt"]
VERSION_AT = 4


@pytest.fixture(params=SUFFIXES)
def again(request, tmp_path):
    def save_and_load(state, tensors="torch"):
        statekit.save(tmp_path / f"a{request.param}", state, durable=False)
        return statekit.load(tmp_path / f"a{request.param}", tensors=tensors)

    return save_and_load


def counting(*shape):
    return torch.arange(np.prod(shape), dtype=torch.float32).reshape(shape)


def channels_last(*shape):
    return counting(*shape).to(memory_format=torch.channels_last)


def storages(tensors):
    return len({tensor.untyped_storage()._cdata for tensor in tensors})


def saved_size(state):
    file = io.BytesIO()
    torch.save(state, file)
    return file.tell()


@pytest.mark.parametrize("name", ["Adam", "AdamW", "SGD", "Adagrad"])
def test_a_channels_last_network_resumes_under_a_fused_optimizer(again, name):
    def start():
        layers = torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.Conv2d(8, 4, 1)
        model = torch.nn.Sequential(*layers).to(memory_format=torch.channels_last)
        extra = {"momentum": 0.9} if name == "SGD" else {}
        return model, getattr(torch.optim, name)(model.parameters(), 0.01, fused=True, **extra)

    def train(model, optimizer):
        for _ in range(3):
            optimizer.zero_grad()
            model(images).square().mean().backward()
            optimizer.step()

    torch.manual_seed(0)
    images = torch.randn(2, 3, 6, 6).to(memory_format=torch.channels_last)
    first, second = start(), start()
    train(*first)
    for part, state in zip(second, again([each.state_dict() for each in first]), strict=True):
        part.load_state_dict(state)
    train(*first)
    train(*second)
    torch.testing.assert_close(second[0].state_dict(), first[0].state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float8_e4m3fn, torch.complex128])
def test_every_dense_layout_comes_back_exactly(again, dtype):
    saved = [
        counting(*shape).to(dtype).permute(order)
        for shape in [(2, 3, 4, 5), (2, 1, 3, 1), (1, 1, 1, 1)]
        for order in itertools.permutations(range(4))
    ]
    saved += [channels_last(8, 4, 1, 1), channels_last(8, 1, 3, 3)]
    # The second load has been through statekit's own tensors.
    for loaded in again(saved), again(again(saved, "statekit")):
        assert [tensor.stride() for tensor in loaded] == [tensor.stride() for tensor in saved]
        assert [tensor.tolist() for tensor in loaded] == [tensor.tolist() for tensor in saved]


def test_a_slice_comes_back_dense_in_its_order(again):
    part = channels_last(4, 6, 3, 3)[:, :2]
    loaded = again(part)
    assert loaded.stride() == part.clone().stride()
    assert torch.equal(loaded, part)


def test_a_layout_survives_conversion(tmp_path):
    weight = channels_last(2, 3, 4, 5)
    torch.save({"w": weight}, tmp_path / "a.pt")
    for names in ("a.pt", "b.sk"), ("b.sk", "c.pt"):
        command = [sys.executable, "-m", "statekit", "convert", *(tmp_path / n for n in names)]
        subprocess.run(command, check=True, capture_output=True)
    torch.testing.assert_close(torch.load(tmp_path / "c.pt")["w"], weight, check_stride=True)


def test_others_see_c_order_without_a_copy():
    tensor = statekit.loads(statekit.dumps(channels_last(2, 3, 4, 5)))
    assert tensor.torch().is_contiguous()
    assert tensor.torch().data_ptr() == tensor.numpy().ctypes.data


def test_only_a_layout_needs_version_2():
    weight = counting(2, 3)
    fortran = np.asfortranarray(weight.numpy())
    plain = weight, weight[:, :2], weight[None], weight.expand(4, 2, 3), weight[:0].T, fortran
    assert [statekit.dumps(each)[VERSION_AT] for each in plain] == [1] * len(plain)
    assert statekit.dumps(weight.T)[VERSION_AT] == 2


@pytest.mark.parametrize("weight", [counting(64, 8, 4, 4), channels_last(64, 8, 4, 4)])
def test_tied_weights_have_one_storage(again, weight):
    loaded = again({"a": weight.detach(), "b": weight.detach(), "c": weight.clone()})
    assert loaded["a"].stride() == loaded["b"].stride() == weight.stride()
    assert (storages([loaded["a"], loaded["b"]]), storages(loaded.values())) == (1, 2)
    assert saved_size(loaded) < 2.2 * weight.nbytes
    loaded["a"].zero_()
    assert (loaded["b"].any(), loaded["c"].any()) == (False, True)


def test_tied_weights_in_a_pickle_have_one_storage(tmp_path):
    weight = counting(64, 64)
    statekit.save(tmp_path / "a.pkl", [weight.detach(), weight.detach(), weight.clone()])
    loaded = statekit.load(tmp_path / "a.pkl", tensors="torch")
    assert (storages(loaded[:2]), storages(loaded)) == (1, 2)


def test_views_have_one_storage_in_whatever_order_they_come(again):
    weight = counting(8, 6)
    views = weight[2:4], weight.T, weight[3], weight.view(torch.uint8)[1:, 1:]
    for saved in itertools.permutations(views):
        loaded = again(saved)
        assert storages(loaded) == 1
        for found, wanted in zip(loaded, saved, strict=True):
            torch.testing.assert_close(found, wanted, check_stride=True)
            assert found.storage_offset() == wanted.storage_offset()


@pytest.mark.parametrize("zipped", [True, False])
def test_what_torch_saved_shares_storages_as_it_did(tmp_path, zipped):
    fused, large = counting(9, 4), counting(100_000)
    state = [*fused.chunk(3), large[5:9], large[5:9]]
    torch.save(state, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    loaded = statekit.load(tmp_path / "a.pt", tensors="torch")
    torch.testing.assert_close(loaded, state)
    assert (storages(loaded[:3]), storages(loaded[3:]), storages(loaded)) == (1, 1, 2)
    assert saved_size(loaded) < 5000


@dataclasses.dataclass
class Trainable:
    weight: torch.Tensor

    def __post_init__(self):
        self.weight.requires_grad_()


def test_a_tensor_that_a_class_has_taken_joins_its_storage_later():
    weight = counting(4, 4)
    statekit.register(Trainable)
    saved = [Trainable(weight[1:].detach()), weight]
    part, whole = statekit.loads(statekit.dumps(saved), tensors="torch")
    assert storages([part.weight, whole]) == 1
    assert part.weight.requires_grad
    assert torch.equal(part.weight, weight[1:])


def test_the_copies_for_torch_count_against_the_limit():
    numbers = np.zeros(100_000, "f4")
    data = statekit.dumps([numbers[start:][::-1] for start in range(20)])
    limits = statekit.Limits(max_bytes=4 * len(data))
    assert len(statekit.loads(data, limits=limits)) == 20
    with pytest.raises(statekit.DecodeError, match="max_bytes"):
        statekit.loads(data, tensors="torch", limits=limits)
