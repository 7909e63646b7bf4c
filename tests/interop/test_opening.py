"""Opening and publishing what the real torch, safetensors and transformers write."""

import huggingface_hub
import pytest
import safetensors
import torch
import transformers

import statekit
from statekit._cli import main


def small_model():
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_layer=3, n_head=2, n_embd=16, vocab_size=50, n_positions=8)
    return transformers.GPT2LMHeadModel(config).eval()


def command(*args):
    return main([str(arg) for arg in args])


@pytest.mark.parametrize("mmap", [None, False])
def test_a_folder_from_the_hub_reads_as_with_safe_open(mmap):
    files = ["config.json", "model.safetensors"]
    folder = huggingface_hub.snapshot_download("distilbert/distilgpt2", allow_patterns=files)
    with (
        statekit.open(folder, "torch", mmap=mmap) as ours,
        safetensors.safe_open(f"{folder}/model.safetensors", "pt") as theirs,
    ):
        assert (ours.metadata["config"]["n_layer"], ours.metadata["format"]) == (6, "pt")
        assert sorted(ours) == sorted(theirs.keys())
        for name in ours:
            assert torch.equal(ours[name], theirs.get_tensor(name))
        name = "transformer.wte.weight"
        assert torch.equal(ours.slice(name)[:, 100:200], theirs.get_slice(name)[:, 100:200])


def test_the_shards_of_transformers_open(tmp_path):
    (model := small_model()).save_pretrained(tmp_path, max_shard_size="20KB")
    with statekit.open(tmp_path, "torch") as checkpoint:
        assert (checkpoint.format, len(checkpoint)) == ("sharded", len(model.state_dict()) - 1)
        for name, tensor in checkpoint.items():
            assert torch.equal(tensor, model.state_dict()[name])
    block = statekit.load(tmp_path, "torch", select="transformer.h.1")
    model.transformer.h[0].load_state_dict(block)


@pytest.mark.parametrize("zipped", [True, False])
def test_torchs_views_and_layouts_are_kept(tmp_path, zipped):
    flat = torch.arange(200_000.0)
    state = {
        "flat": flat,
        "part": flat[1000:1600].view(20, 30).T,
        "last": torch.rand(2, 3, 4, 5).to(memory_format=torch.channels_last),
        "conjugate": torch.tensor([1 + 2j]).conj(),
    }
    torch.save(state, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    checkpoint = statekit.open(tmp_path / "a.pt", "torch")
    for name, tensor in state.items():
        assert torch.equal(checkpoint[name], tensor)
        assert checkpoint[name].stride() == tensor.stride()


@pytest.mark.parametrize("options", [[], ["--max-shard-size=20KB"]])
def test_transformers_loads_what_convert_publishes(tmp_path, options):
    model = small_model()
    model.config.dtype = torch.float32
    model.config.save_pretrained(tmp_path / "run")
    weights = {f"module.{name}": tensor for name, tensor in model.state_dict().items()}
    torch.save({"state_dict": weights, "epoch": 1}, tmp_path / "run/last.ckpt")
    options = [*options, "--select=state_dict", "--rename=^module=", "--drop-tied", "--dtype=bf16"]
    assert command("convert", tmp_path / "run", f"{tmp_path}/out/", "--strict", *options) == 0
    published = transformers.GPT2LMHeadModel.from_pretrained(tmp_path / "out")
    torch.testing.assert_close(
        published.state_dict(), model.to(torch.bfloat16).state_dict(), rtol=0, atol=0
    )


def test_convert_gives_a_whole_module_the_keys_of_its_state_dict(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
    torch.save({"model": model}, source := tmp_path / "a.pt")
    target = tmp_path / "a.safetensors"
    assert command("convert", source, target) == 0
    assert list(statekit.open(target)) == [f"model.{name}" for name in model.state_dict()]
    assert command("diff", source, target) == 0
    assert command("convert", source, target, "--select=model.1") == 0
    model[1].load_state_dict(statekit.load(target, "torch"))
    assert command("convert", source, tmp_path / "b.pt", "--select=model", "--strict") == 0
    model.load_state_dict(torch.load(tmp_path / "b.pt", weights_only=True))
    assert command("convert", source, tmp_path / "a.sk", "--select=model") == 0
    assert statekit.load(tmp_path / "a.sk").type_name.endswith("Sequential")
