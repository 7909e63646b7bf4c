"""A C++ training run is checkpointed, passed through Python and resumed.

Usage: demo.py BUILD_FOLDER
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import statekit


def main() -> int:
    program = Path(sys.argv[1]) / "examples" / "train"

    def train(title: str, *arguments: str | Path) -> None:
        result = subprocess.run(
            [program, *arguments], check=True, stdout=subprocess.PIPE, text=True
        )
        print(f"{title}: {result.stdout.strip()}")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train("C++ trains and checkpoints", "400", folder / "half.sk")

        run = statekit.load(folder / "half.sk", tensors="numpy")
        print(f"\nPython opens the {run.type_name} without its C++ types:")
        for key, weight in run.weights.items():
            print(f"  weights[{key!r}]: {weight.dtype} {weight.shape}, {weight[:3]} ...")
        optimizer = run.optimizer
        print(f"  optimizer: lr={optimizer.lr}, step={optimizer.step}, {optimizer.schedule!r}")
        print(f"  rng: {len(run.rng.state)} words; loss: {run.loss:.6f}\n")
        statekit.save(folder / "from_python.sk", run)

        train(
            "C++ resumes from Python's file",
            "1000",
            folder / "resumed.sk",
            folder / "from_python.sk",
        )
        train("C++ trains without a break", "1000", folder / "whole.sk")
        same = (folder / "resumed.sk").read_bytes() == (folder / "whole.sk").read_bytes()
    print("\nThe two results are bit-identical." if same else "\nThe two results DIFFER.")
    return 0 if same else 1


if __name__ == "__main__":
    sys.exit(main())
