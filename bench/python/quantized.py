"""The workload on GGUF: one quantized matrix of a language model as float32. The cache is warm."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from timing import Contest, check

import statekit

ROWS = COLUMNS = 4096
SCALES_AT = {"Q4_K": (0, 2), "Q6_K": (208,), "Q8_0": (0,)}


def write_matrix(path: Path, name: str) -> None:
    """The package cannot quantize to every type, so the blocks are random, with likely scales."""
    kind = gguf.GGMLQuantizationType[name]
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    numbers = np.random.default_rng(0)
    blocks = numbers.integers(0, 256, (ROWS * COLUMNS // elements, size), np.uint8)
    for start in SCALES_AT[name]:
        blocks.view(np.float16)[:, start // 2] = numbers.normal(0, 1e-3, len(blocks))
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tensor("weight", blocks.reshape(ROWS, -1), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def load(path: Path) -> Any:
    return statekit.load(path, dtype="float32", tensors="numpy")["weight"]


def quantized() -> Iterator[Contest]:
    """statekit's time includes opening the file, and the package's does not."""
    with tempfile.TemporaryDirectory() as folder:
        for name in SCALES_AT:
            path = Path(folder, f"{name}.gguf")
            write_matrix(path, name)
            stored = gguf.GGUFReader(path).tensors[0]
            theirs = partial(gguf.dequantize, np.array(stored.data), stored.tensor_type)
            check(load(path).tobytes() == theirs().tobytes(), name)
            ours = partial(load, path)
            yield Contest(f"quantized/dequantize {name}", {"statekit": ours, "gguf": theirs})
