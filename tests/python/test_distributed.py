"""The folder that statekit's plug-ins for torch write, read with no torch."""

import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import statekit
from statekit._cli import main

GOLDEN = Path(__file__).parents[1] / "golden" / "distributed"


def test_the_golden_folder_opens_as_one_state():
    with statekit.open(GOLDEN, tensors="numpy") as checkpoint:
        assert checkpoint.format == "distributed-statekit"
        assert checkpoint["model.fc.weight"].tolist() == [[0, 1], [2, 3], [4, 5]]
        assert checkpoint.slice("model.columns")[1, 1:].tolist() == [4, 5]
    assert statekit.load(GOLDEN, select="groups") == [{"lr": 0.5, "betas": (0.9, 0.99)}]


def test_the_command_line_takes_it(tmp_path, capsys):
    whole = tmp_path / "whole.sk"
    assert main(["verify", str(GOLDEN)]) == 0
    assert "ok (distributed-statekit, 5 tensors; checksums match)" in capsys.readouterr().out
    assert main(["convert", str(GOLDEN), str(whole)]) == 0
    assert statekit.load(whole)["step"] == 7
    assert main(["diff", str(GOLDEN), str(whole)]) == 0

    (file,) = shutil.copytree(GOLDEN, tmp_path / "damaged").glob("rank-0-*")
    file.write_bytes(file.read_bytes().replace(np.float32(3).tobytes(), b"oops"))
    assert main(["verify", str(file.parent)]) == 1
    assert file.name in capsys.readouterr().err


def test_ranks_may_outnumber_descriptors(tmp_path):
    ranks, length, save = 150, 2**16, "0" * 16  # Smaller files are read whole, and then closed.
    files = [tmp_path / f"rank-{rank}-{save}.sk" for rank in range(ranks)]
    for rank, file in enumerate(files):
        boxes = {f"w@{rank},0": np.full((1, length), rank, "f4")}
        statekit.save(file, {"save": save, "rank": rank, "boxes": boxes}, durable=False)
    boxes = [(rank, (rank, 0), (1, length)) for rank in range(ranks)]
    items = {"w": (("w",), statekit.Float32, (ranks, length), boxes)}
    sizes = [file.stat().st_size for file in files]
    index = {"version": 1, "save": save, "sizes": sizes, "items": items}
    statekit.save(tmp_path / "distributed.index.sk", index)

    code = f"""
import resource, sys, statekit
resource.setrlimit(resource.RLIMIT_NOFILE, (100, {resource.getrlimit(resource.RLIMIT_NOFILE)[1]}))
checkpoint = statekit.open(sys.argv[1], tensors="numpy")
for _ in range(2):
    assert checkpoint["w"][:, -1].tolist() == list(range({ranks}))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


def test_torchs_folder_of_safetensors_parts_is_named(tmp_path):
    for rank in 1, 2:
        name = f"shard-0000{rank}-model-00001-of-00001.safetensors"
        statekit.save(tmp_path / name, {"w": np.ones(2)})
    with pytest.raises(IsADirectoryError, match="parts of tensors in torch's safetensors form"):
        statekit.load(tmp_path)
