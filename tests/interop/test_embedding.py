"""examples/embed_sentence.cpp runs a real model with Eigen, and gets what torch gets."""

import os
import subprocess
from pathlib import Path

import huggingface_hub
import pytest
import safetensors.torch
import torch
import transformers

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOKENS = [101, 2023, 2003, 2019, 2742, 6251, 102]  # "This is an example sentence"


def download(name):
    return huggingface_hub.hf_hub_download(MODEL, name)


def run(weights, tokens=TOKENS):
    program = Path(os.environ["STATEKIT_BUILD_DIR"], "examples", "embed_sentence")
    command = [program, download("config.json"), weights, *map(str, tokens)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def state():
    return safetensors.torch.load_file(download("model.safetensors"))


def test_the_embedding_is_that_of_torch(tmp_path, state):
    with torch.no_grad():
        output = transformers.BertModel.from_pretrained(MODEL).eval()(torch.tensor([TOKENS]))
    expected = torch.nn.functional.normalize(output.last_hidden_state.mean(1))[0]

    torch.save(state, tmp_path / "pytorch_model.bin")
    for weights in download("model.safetensors"), tmp_path / "pytorch_model.bin":
        result = run(weights)
        assert result.returncode == 0, result.stderr
        found = torch.tensor([float(line) for line in result.stdout.split()])
        torch.testing.assert_close(found, expected, rtol=0, atol=2e-6)


def test_a_misspelt_weight_is_named(tmp_path, state):
    misspelt = {key.replace("pooler", "poolr"): tensor for key, tensor in state.items()}
    torch.save(misspelt, tmp_path / "pytorch_model.bin")
    result = run(tmp_path / "pytorch_model.bin")
    assert result.returncode == 1
    assert "missing fields: pooler" in result.stderr
    assert "poolr.dense.weight" in result.stderr


def test_a_misshapen_weight_is_named(tmp_path, state):
    key = "encoder.layer.2.output.dense.weight"
    safetensors.torch.save_file(state | {key: state[key].flatten()}, tmp_path / "flat.safetensors")
    assert (
        "encoder.layer[2].output.dense.weight: expected a tensor of shape (any, any), "
        "found one of shape (589824,)"
    ) in run(tmp_path / "flat.safetensors").stderr


def test_a_token_outside_the_vocabulary_is_refused():
    assert "below 30522, found 30522" in run(download("model.safetensors"), [30522]).stderr
