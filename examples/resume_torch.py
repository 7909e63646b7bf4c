"""A PyTorch loop that checkpoints with statekit, and resumes as if it had never stopped.

Usage: resume_torch.py CHECKPOINT EPOCHS

It goes on from CHECKPOINT if that exists, and saves there after each epoch. To resume exactly, give
torch as many threads as before, since its sums depend on them.
"""

import argparse
import random
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.optim import lr_scheduler

import statekit


class Run:
    """All that training changes, apart from the global random generators."""

    def __init__(self, settings: argparse.Namespace) -> None:
        self.settings = settings
        self.epoch = 0
        self.model = torch.nn.Sequential(
            torch.nn.Linear(8, 32),
            torch.nn.BatchNorm1d(32),
            torch.nn.ReLU(),
            torch.nn.Dropout(0.2),
            torch.nn.Linear(32, 1),
        ).to(settings.device)
        self.optimizer = torch.optim.Adam(self.model.parameters(), settings.lr)
        warm_up = lr_scheduler.LinearLR(self.optimizer, 0.1, total_iters=3)
        decay = lr_scheduler.MultiStepLR(self.optimizer, milestones=[2, 3])
        self.scheduler = lr_scheduler.SequentialLR(self.optimizer, [warm_up, decay], [3])
        self.scaler = torch.amp.GradScaler(settings.device.type, growth_interval=5)
        self.noise = np.random.default_rng(0)

    def state(self) -> dict[str, Any]:
        return {
            "settings": self.settings,
            "epoch": self.epoch,
            "model": self.model.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scheduler": self.scheduler.state_dict(),
            "scaler": self.scaler.state_dict(),
            "random": {
                "torch": torch.get_rng_state(),
                "cuda": torch.cuda.get_rng_state_all(),
                "numpy": np.random.get_state(),
                "noise": self.noise.bit_generator.state,
                "python": random.getstate(),
            },
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.epoch = state["epoch"]
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.scheduler.load_state_dict(state["scheduler"])
        self.scaler.load_state_dict(state["scaler"])
        torch.set_rng_state(state["random"]["torch"])
        torch.cuda.set_rng_state_all(state["random"]["cuda"])
        np.random.set_state(state["random"]["numpy"])
        self.noise.bit_generator.state = state["random"]["noise"]
        random.setstate(state["random"]["python"])

    def train_epoch(self, batches: Any) -> float:
        device = self.settings.device
        for clean, targets in batches:
            # The augmentation draws from each generator that is not torch's.
            strength = random.uniform(0, 0.1) * np.random.rand()
            inputs = clean + strength * torch.from_numpy(self.noise.random(clean.shape, np.float32))
            with torch.autocast(device.type, self.settings.dtype):
                loss = torch.nn.functional.mse_loss(
                    self.model(inputs.to(device)), targets.to(device)
                )
            self.optimizer.zero_grad()
            self.scaler.scale(loss).backward()
            self.scaler.step(self.optimizer)
            self.scaler.update()
        self.scheduler.step()
        self.epoch += 1
        return float(loss.item())


def train(checkpoint: Path, epochs: int) -> None:
    torch.manual_seed(0)
    np.random.seed(0)
    random.seed(0)
    inputs = torch.randn(128, 8)
    data = torch.utils.data.TensorDataset(inputs, inputs.sum(1, keepdim=True).sin())
    batches = torch.utils.data.DataLoader(data, batch_size=16, shuffle=True)

    run = Run(argparse.Namespace(lr=0.01, dtype=torch.bfloat16, device=torch.device("cpu")))
    if checkpoint.exists():
        run.restore(statekit.load(checkpoint, tensors="torch"))
    while run.epoch < epochs:
        loss = run.train_epoch(batches)
        statekit.save(checkpoint, run.state())
        print(f"epoch {run.epoch}: loss {loss}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Trains a small model, or goes on training it.")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("epochs", type=int)
    train(**vars(parser.parse_args()))
