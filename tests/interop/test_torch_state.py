"""torch's state through the state encoding, and real weights through C++."""

import os
import subprocess
from pathlib import Path

import pytest
import safetensors.numpy
import torch
from huggingface_hub import hf_hub_download

import statekit

CORPUS = Path(__file__).parents[3] / "shared" / "corpus"


def test_a_state_dict_keeps_its_values_and_ties(tmp_path):
    model = torch.nn.Sequential(torch.nn.Embedding(5, 3), torch.nn.Linear(3, 5)).bfloat16()
    model[1].weight = model[0].weight
    statekit.save(tmp_path / "a.sk", {"model": model.state_dict(), "size": torch.Size([2])})
    loaded = statekit.load(tmp_path / "a.sk", tensors="torch")
    torch.testing.assert_close(loaded["model"], dict(model.state_dict()), rtol=0, atol=0)
    assert loaded["size"] == (2,)
    loaded["model"]["0.weight"].zero_()
    assert not loaded["model"]["1.weight"].any()


def test_lazy_negation_is_resolved():
    negated = torch.tensor([1 + 2j]).conj().imag
    assert statekit.loads(statekit.dumps(negated)).tolist() == [-2]


def real_weights(source):
    if source == "MiniLM":
        return hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    found = next(CORPUS.rglob("silero_vad_16k.safetensors"), None)
    return found or pytest.skip("the corpus is not here")


@pytest.mark.parametrize("source", ["silero", "MiniLM"])
def test_cpp_loads_real_weights_byte_for_byte(tmp_path, source):
    weights = safetensors.numpy.load_file(real_weights(source))
    statekit.save(tmp_path / "weights.sk", weights)
    program = Path(os.environ["STATEKIT_BUILD_DIR"]) / "examples" / "list_weights"
    command = [program, tmp_path / "weights.sk", tmp_path / "bytes"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    names = sorted(weights)
    assert len(names) > 10
    assert lines == [
        f"{name} {statekit.Tensor(weights[name]).dtype.name} {weights[name].shape}"
        for name in names
    ]
    assert (tmp_path / "bytes").read_bytes() == b"".join(weights[name].tobytes() for name in names)
