"""statekit.torch's plug-ins on several ranks, and a run of FSDP2 that is killed and resumes."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from random_torch import same

import statekit

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[1] / "examples" / "train_fsdp.py"


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900)


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """One launch makes all the checks, as each import of torch takes seconds."""
    folder = tmp_path_factory.mktemp("ranks")
    return folder, run(sys.executable, HERE / "dcp_ranks.py", folder)


CHECKS = [
    *((ranks, "saves_uneven_empty_replicated_and_tied_tensors") for ranks in (2, 3, 4)),
    *((ranks, "loads_what_any_number_of_ranks_saved") for ranks in (1, 2, 3, 4, 5)),
    (2, "needs_no_other_ranks_file"),
    (2, "refuses_ranks_that_write_to_different_folders"),
    (2, "keeps_the_old_checkpoint_if_one_rank_fails"),
    (2, "refuses_what_would_be_incomplete"),
    (2, "reshards_a_sharded_tensor"),
    (2, "tells_every_rank_of_damage_that_one_finds"),
    (2, "caches_plans"),
    (2, "saves_on_a_thread"),
    (2, "saves_in_another_process"),
]


@pytest.mark.parametrize(("ranks", "check"), CHECKS)
def test_each_rank(launch, ranks, check):
    folder, result = launch
    assert len(list(folder.glob(f"passed/{check} * of {ranks}"))) == ranks, result.stderr


def test_ranks_that_are_killed_at_random_leave_a_whole_checkpoint(launch):
    folder, result = launch
    assert (folder / "passed/survives_kills").exists(), result.stderr


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_the_ranks_boxes_load_as_one_state(launch, ranks):
    folder = launch[0] / f"on {ranks}"
    wanted = statekit.load(launch[0] / "whole.sk", tensors="torch")
    found = statekit.load(folder, tensors="torch")
    assert same(sorted(found.pop("model").items()), sorted(wanted.items()))
    assert torch.equal(found.pop("tied"), wanted["0.0"])
    assert found.pop("plain").tolist() == [1, 1, 1]
    assert found == {"step": 3} | {f"rank {rank}": "own" for rank in range(ranks)}
    assert len(os.listdir(folder)) == ranks + 1


def test_fsdp_resumes_after_a_kill_on_any_number_of_ranks_and_cpp_reads_it(tmp_path):
    def train(*arguments):
        result = run(sys.executable, EXAMPLE, *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    whole, folder = train(tmp_path / "whole", 6), tmp_path / "run"
    assert len({line.split()[-1] for line in whole}) == 6

    killed = run(sys.executable, EXAMPLE, folder, 6, "--die-saving", 4)
    assert killed.returncode != 0
    assert killed.stdout.splitlines()[:4] == whole[:4]
    assert len({file.stem[-16:] for file in folder.glob("rank-*")}) == 2
    assert train(folder, 6) == [f"resumed at {whole[2]}", *whole[3:]]
    assert len(os.listdir(folder)) == 3

    resumed, stepped = train(folder, 7, "--ranks", 3)
    assert resumed == f"resumed at {whole[5]}"
    assert len(os.listdir(folder)) == 4

    program = Path(os.environ["STATEKIT_BUILD_DIR"]) / "examples" / "list_weights"
    listing = run(program, folder, tmp_path / "weights", "model")
    assert "words.weight Float32 (50, 32)" in listing.stdout.splitlines(), listing.stderr
    assert (
        stepped.split()[-1] == hashlib.sha256((tmp_path / "weights").read_bytes()).hexdigest()[:8]
    )
