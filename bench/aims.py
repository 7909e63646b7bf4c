"""The least ratio of a peer's time to statekit's that the project aims at."""

# By "workload/operation/peer".
AIMS: dict[str, float] = {
    "records/encode/protobuf": 7,
    "records/encode/msgpack-cxx": 4,
    "records/decode/protobuf": 3,
    "records/decode into a changed struct/unchanged": 1 / 1.25,
    "records/compile, header-only/cereal": 1 / 4.5,
    "records/compile, with the compiled part/cereal": 1 / 2,
    "bound/compile, with the compiled part/pybind11": 1 / 1.7,
    "records/encode/positional": 1,
    "records/decode/positional": 1.3,
    **{
        f"{workload}/{operation}/positional": aim
        for workload, aim in {"agents": 0.8, "particles": 0.8, "floats": 0.9, "ids": 0.9}.items()
        for operation in ("encode", "decode")
    },
    "record/encode/protobuf": 1.2,
    "record/decode/protobuf": 3,
    "bag/encode/protobuf": 2,
    "bag/decode/protobuf": 1.5,
    "bag/lookup/unordered_map": 1.5,
    "enum/from text/magic_enum": 2,
    "256 MiB/checksum/memcpy": 0.9,
    "bound/get int/nanobind": 1,
    "bound/set int/nanobind": 1,
    "bound/get enum/nanobind": 1,
    "bound/set enum/nanobind": 1,
    "bound/construct/nanobind": 1,
    "bound/pickle dumps/pybind11": 2.5,
    "bound/pickle loads/pybind11": 2.5,
    "bound/deepcopy/pybind11": 8,
    "call/by position/nanobind": 1,
    "call/by position/pybind11": 3,
    "call/by keyword/nanobind": 1,
    "call/by keyword/pybind11": 3,
    "call/1,000 ints/nanobind": 1,
    "call/1,000 ints/pybind11": 3,
    "call/NumPy array/nanobind": 1,
    "call/NumPy array/pybind11": 3,
    "tree/to Value/isinstance chain": 3,
    "tree/to Value/tvm-ffi": 5,
    "tree/dumps/pickle": 3,
    "tree/dumps/msgspec": 1.5,
    "tree/loads/pickle": 1.2,
    "tree/loads/msgspec": 1.5,
    "large/save/raw write": 1 / 1.1,
    "large/durable save/raw write": 1 / 1.1,
    "large/load verified/torch": 8,
    "large/load unverified/safetensors": 1,
    "many/save/safetensors": 4,
    "many/load to NumPy/safetensors": 3,
    "many/load .pt/torch": 15,
    "background/wait for 256 MiB/copy": 1 / 1.2,
    "background/wait for 5,000 tensors/copy": 1 / 2,
    "background/Python loop/no save": 1 / 1.05,
    "opening/one verified tensor to NumPy/safe_open": 1 / 1.5,
    "opening/one verified tensor to torch/safe_open": 1 / 1.5,
    "commands/diff a million ints/load": 1 / 5,
    "distributed/save 256 MiB/torch": 2,
    "distributed/save 5,000 tensors/torch": 2,
    "distributed/durable save 256 MiB/torch": 2,
    "distributed/durable save 5,000 tensors/torch": 2,
    "distributed/load 256 MiB/torch": 2,
    "distributed/load 5,000 tensors/torch": 2,
    "quantized/dequantize Q4_K/gguf": 5,
    "quantized/dequantize Q6_K/gguf": 5,
    "quantized/dequantize Q8_0/gguf": 5,
    **{
        f"casts/{source} to {target}, {threads}/torch": 1
        for source in ("float32", "float16", "bfloat16")
        for target in ("float32", "float16", "bfloat16")
        for threads in ("one thread", "all cores")
        if source != target
    },
}
