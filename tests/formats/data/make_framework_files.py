"""Writes the files in paddle/ or mindspore/ with the real framework.

Usage: python make_framework_files.py paddle|mindspore
The files here are from paddlepaddle 3.3.1 and mindspore 2.10.0.
"""

import os
import sys
from pathlib import Path

import numpy as np

GRID = np.arange(6).reshape(2, 3)


def make_paddle():
    import paddle

    meta = paddle.framework.core.Property()
    meta.set_float("Net.rate", 1.5)
    meta.set_floats("Net.betas", [0.5, -0.25])
    meta.set_int("Net.seed", -(2**40))
    meta.set_ints("Net.sizes", [1, -1, 2**40])
    meta.set_string("Net.label", "résumé")
    meta.set_strings("Net.words", ["a", ""])
    meta.set_floats("Net.none", [])
    Path("all_kinds.meta").write_bytes(meta.serialize_to_string())

    layer = paddle.nn.Linear(2, 3)
    layer.weight.set_value(GRID.astype("float32"))
    paddle.save(layer.state_dict(), "linear.pdparams")
    optimizer = paddle.optimizer.Adam(parameters=layer.parameters())
    layer(paddle.ones([1, 2])).sum().backward()
    optimizer.step()
    paddle.save(optimizer.state_dict(), "adam.pdopt")
    weight = paddle.to_tensor(GRID.astype("float32"))
    paddle.save({"model": {"w": weight}, "epoch": 3}, "nested.pdparams", protocol=2)
    paddle.save({"w": weight.astype("bfloat16")}, "bfloat16.pdparams")


def make_mindspore():
    import mindspore as ms
    from mindspore.train import serialization

    def save(name, tensors, **options):
        ms.save_checkpoint([{"name": k, "data": v} for k, v in tensors.items()], name, **options)
        os.chmod(name, 0o644)

    names = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 bool"
    tensors = {name: ms.Tensor(GRID.astype(name)) for name in names.split()}
    tensors["bfloat16"] = ms.Tensor(GRID.astype("float32"), ms.bfloat16)
    tensors["scalar"] = ms.Tensor(np.float32(1.5))
    save("all_kinds.ckpt", tensors, append_dict={"epoch": 3, "label": "résumé 字", "blank": ""})
    save("encrypted.ckpt", {"w": tensors["int8"]}, enc_key=b"0123456789abcdef")
    serialization.SLICE_SIZE = 1  # In KiB.
    ramp = ms.Tensor(np.arange(600, dtype="float32").reshape(20, 30))
    save("sliced_crc.ckpt", {"net.ramp": ramp, "net.grid": tensors["int8"]}, crc_check=True)


if __name__ == "__main__":
    os.chdir(Path(__file__).parent / sys.argv[1])
    {"paddle": make_paddle, "mindspore": make_mindspore}[sys.argv[1]]()
