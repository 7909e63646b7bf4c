"""Trains a small transformer with FSDP2, and resumes from its checkpoint on any number of ranks.

Usage: train_fsdp.py FOLDER STEPS [--ranks N] [--die-saving STEP]

It goes on from FOLDER if that has a checkpoint, and saves there in the background after each step.
It prints digests of the whole state, by which to compare runs. To see it survive a crash:

    python train_fsdp.py run 6 --die-saving 4    # A rank is killed in the middle of that save.
    python train_fsdp.py run 6                   # It goes on from step 3, bit for bit.
    python train_fsdp.py run 8 --ranks 3
    list_weights run weights.bin model           # C++ reads the weights.
"""

import argparse
import hashlib
import os
import signal
import tempfile
from pathlib import Path
from typing import Any

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor
from torch.utils._pytree import tree_map_only

import statekit.torch

WORDS, WIDTH, LENGTH, BATCH = 50, 32, 8, 12


class Transformer(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = torch.nn.Embedding(WORDS, WIDTH)
        self.places = torch.nn.Parameter(torch.randn(LENGTH, WIDTH))
        self.layers = torch.nn.ModuleList(
            torch.nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, batch_first=True)
            for _ in range(2)
        )
        self.head = torch.nn.Linear(WIDTH, WORDS, bias=False)
        self.head.weight = self.words.weight

    def forward(self, text: torch.Tensor) -> torch.Tensor:
        hidden = self.words(text) + self.places
        mask = torch.nn.Transformer.generate_square_subsequent_mask(LENGTH)
        for layer in self.layers:
            hidden = layer(hidden, mask, is_causal=True)
        return self.head(hidden) / WIDTH


class Run:
    """All that training changes. Each step seeds the generator anew, so that has no state."""

    def __init__(self, ranks: int) -> None:
        torch.manual_seed(0)
        self.step = 0
        self.model = Transformer()
        mesh = torch.distributed.init_device_mesh("cpu", (ranks,))
        for module in *self.model.layers, self.model:
            fully_shard(module, mesh=mesh)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 0.01)
        self.scheduler = torch.optim.lr_scheduler.MultiStepLR(self.optimizer, [2, 5], 0.5)

    def state(self) -> dict[str, Any]:
        model, optimizer = get_state_dict(self.model, self.optimizer)
        scheduler = self.scheduler.state_dict()
        return {"model": model, "optimizer": optimizer, "scheduler": scheduler, "step": self.step}

    def restore(self, folder: Path) -> None:
        state = self.state()
        reader = statekit.torch.StorageReader(folder)
        dcp.load(state, storage_reader=reader, planner=statekit.torch.LoadPlanner())
        set_state_dict(
            self.model,
            self.optimizer,
            model_state_dict=state["model"],
            optim_state_dict=state["optimizer"],
        )
        self.scheduler.load_state_dict(state["scheduler"])
        self.step = state["step"]

    def train_step(self, rank: int, ranks: int) -> None:
        """The model learns to count."""
        torch.manual_seed(self.step * ranks + rank)
        text = (torch.randint(WORDS, (BATCH // ranks, 1)) + torch.arange(LENGTH + 1)) % WORDS
        guesses = self.model(text[:, :-1])
        torch.nn.functional.cross_entropy(guesses.transpose(1, 2), text[:, 1:]).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.scheduler.step()
        self.step += 1

    def report(self, event: str) -> None:
        whole = tree_map_only(DTensor, DTensor.full_tensor, self.state())
        if torch.distributed.get_rank() == 0:
            weights = b"".join(part.numpy().tobytes() for _, part in sorted(whole["model"].items()))
            rest = statekit.dumps({**whole, "model": None})
            digests = f"optimizer {digest(rest)}, weights {digest(weights)}"
            print(f"{event} {self.step}: {digests}", flush=True)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]


class DyingWriter(statekit.torch.StorageWriter):
    """Its rank is killed when its file is on the disk, and the checkpoint is not complete."""

    def write_data(self, plan: dcp.SavePlan, planner: dcp.SavePlanner) -> Any:
        super().write_data(plan, planner)
        os.kill(os.getpid(), signal.SIGKILL)


def train(rank: int, store: str, settings: argparse.Namespace) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"  # All ranks are on this machine.
    torch.set_num_threads(1)  # torch's sums depend on its threads.
    torch.distributed.init_process_group("gloo", store, rank=rank, world_size=settings.ranks)
    # A background save needs a group of its own, as training goes on using the first.
    savers = torch.distributed.new_group(backend="gloo")

    run, saving = Run(settings.ranks), None
    if (settings.folder / "distributed.index.sk").exists():
        run.restore(settings.folder)
        run.report("resumed at step")
    while run.step < settings.steps:
        run.train_step(rank, settings.ranks)
        run.report("step")
        if saving is not None:
            saving.result()
        dies = run.step == settings.die_saving and rank == settings.ranks - 1
        saving = dcp.async_save(
            run.state(),
            storage_writer=(DyingWriter if dies else statekit.torch.StorageWriter)(settings.folder),
            planner=statekit.torch.SavePlanner(),
            process_group=savers,
        )
    if saving is not None:
        saving.result()
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small model, or goes on training it.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("steps", type=int)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--die-saving", type=int, metavar="STEP")
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as meeting:
        # Nothing has run yet that a fork could break, and each rank is spared importing torch.
        arguments = f"file://{meeting}/store", settings
        torch.multiprocessing.start_processes(train, arguments, settings.ranks, start_method="fork")


if __name__ == "__main__":
    main()
