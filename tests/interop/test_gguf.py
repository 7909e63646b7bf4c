"""Seeded random models that the gguf package writes are read as it reads them."""

import gguf
import ml_dtypes
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from gguf import GGUFValueType
from gguf.scripts import gguf_convert_endian

import statekit

DEQUANTIZED = [
    *(Type.Q4_0, Type.Q4_1, Type.Q5_0, Type.Q5_1, Type.Q8_0),
    *(Type.Q2_K, Type.Q3_K, Type.Q4_K, Type.Q5_K, Type.Q6_K),
    *(Type.IQ4_NL, Type.IQ4_XS, Type.MXFP4),
]
PLAIN = {
    **{Type.F16: "f2", Type.F32: "f4", Type.F64: "f8", Type.BF16: ml_dtypes.bfloat16},
    **{Type.I8: "i1", Type.I16: "i2", Type.I32: "i4", Type.I64: "i8"},
}
# The package gives Q8_1 blocks of 40 bytes, where ggml's have 36.
OTHERS = [each for each in Type if each not in (*DEQUANTIZED, *PLAIN, Type.Q8_1)]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # Random scales overflow.


def random_data(numbers, kind, rows=None):
    """Any bits at all, so that scales are also zero, subnormal, infinite and NaN."""
    rows = numbers.integers(1, 4, numbers.integers(4)) if rows is None else rows
    size = gguf.GGML_QUANT_SIZES[kind][1] * numbers.integers(1, 5)
    data = numbers.integers(0, 256, (*rows, size), "u1")
    return data.view(PLAIN[kind]) if kind in PLAIN else data


def write(path, tensors, keys=(), alignment=None, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    if alignment:
        writer.add_custom_alignment(alignment)
    for key in keys:
        writer.add_key_value(*key)
    for name, (kind, data) in tensors.items():
        data = data.view("u2") if kind == Type.BF16 else data
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def assert_same_bits(found, wanted):
    """Which NaN comes of two is the processor's choice."""
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    nan = wanted != wanted
    assert ((found != found) == nan).all()
    assert found[~nan].tobytes() == wanted[~nan].tobytes()


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64"])
@pytest.mark.parametrize("kind", DEQUANTIZED, ids=lambda kind: kind.name)
def test_blocks_are_dequantized_bit_for_bit(tmp_path, kind, dtype):
    data = random_data(np.random.default_rng(kind), kind, (3, 200))
    path = write(tmp_path / "m.gguf", {"w": (kind, data)})
    wanted = gguf.dequantize(data, kind).astype(dtype)
    assert_same_bits(statekit.load(path, dtype=dtype, tensors="numpy")["w"], wanted)
    with statekit.open(path, dtype=dtype, tensors="numpy") as checkpoint:
        assert tuple(checkpoint.properties("w").shape) == wanted.shape
        assert_same_bits(checkpoint["w"], wanted)
        assert_same_bits(checkpoint.slice("w")[1:2], wanted[1:2])


@pytest.mark.parametrize("mmap", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_a_random_model_is_what_the_package_reads(tmp_path, seed, mmap):
    numbers = np.random.default_rng(seed)
    kinds = map(Type, numbers.permutation([*DEQUANTIZED, *PLAIN, *OTHERS]))
    tensors = {f"blk.{n}.weight": (k, random_data(numbers, k)) for n, k in enumerate(kinds)}
    order = gguf.GGUFEndian.BIG if seed % 2 else gguf.GGUFEndian.LITTLE
    path = write(tmp_path / "m.gguf", tensors, alignment=2 ** (seed + 2), endianess=order)
    loaded = statekit.load(path, tensors="numpy", mmap=mmap)
    with statekit.open(path, tensors="numpy", mmap=mmap) as checkpoint:
        assert list(checkpoint) == list(loaded) == list(tensors)
        for theirs in gguf.GGUFReader(path).tensors:
            for ours in loaded[theirs.name], checkpoint[theirs.name]:
                if theirs.tensor_type in PLAIN:
                    assert_same_bits(ours, tensors[theirs.name][1])
                    continue
                assert ours["type"] == theirs.tensor_type.name
                assert ours["shape"] == tuple(reversed(theirs.shape))
                assert_same_bits(ours["data"], np.asarray(theirs.data))


@pytest.mark.parametrize("order", list(gguf.GGUFEndian))
def test_keys_are_metadata(tmp_path, order):
    keys = [
        (f"k.{kind.name}", scalar(100 if np.issubdtype(scalar, np.integer) else 0.1).item(), kind)
        for kind, scalar in gguf.GGUFReader.gguf_scalar_to_np.items()
    ]
    keys += [
        ("tokens", ["a", "", "naïve", "▁語"], GGUFValueType.ARRAY),
        ("nested", [[1, -2], ["x"], [[0.5]]], GGUFValueType.ARRAY),
    ]
    path = write(tmp_path / "m.gguf", {}, keys, endianess=order)
    wanted = {"general.architecture": "llama"} | {key: value for key, value, _ in keys}
    assert statekit.load_document(path).metadata == wanted


@pytest.mark.parametrize("kind", [Type.Q4_0, Type.Q8_0, Type.Q4_K, Type.Q6_K, Type.MXFP4])
def test_blocks_that_the_package_made_big_endian_have_the_same_values(tmp_path, monkeypatch, kind):
    data = random_data(np.random.default_rng(kind), kind, (5,))
    path = write(tmp_path / "m.gguf", {"w": (kind, data)})
    monkeypatch.setattr("builtins.input", lambda _: "YES")
    monkeypatch.setattr("sys.argv", ["convert", str(path), "big"])
    gguf_convert_endian.main()
    assert statekit.load(path)["w"]["big_endian"]
    found = statekit.load(path, dtype="float32", tensors="numpy")["w"]
    assert_same_bits(found, gguf.dequantize(data, kind))


@pytest.mark.parametrize("kind", OTHERS, ids=lambda kind: kind.name)
def test_another_type_is_named_and_the_rest_still_opens(tmp_path, kind):
    numbers = np.random.default_rng(0)
    tensors = {name: (k, random_data(numbers, k)) for name, k in [("a", kind), ("b", Type.Q8_0)]}
    path = write(tmp_path / "m.gguf", tensors)
    message = f"a: cannot dequantize the GGUF type {kind.name}"
    with pytest.raises(statekit.DecodeError, match=message):
        statekit.load(path, dtype="float32")
    with statekit.open(path, dtype="float32", tensors="numpy") as checkpoint:
        with pytest.raises(statekit.DecodeError, match=message):
            checkpoint["a"]
        assert_same_bits(checkpoint["b"], gguf.dequantize(tensors["b"][1], Type.Q8_0))


def test_a_split_model_with_a_tiny_first_part_may_expand_by_the_size_of_all(tmp_path):
    data = np.zeros((20, 4096 * 84), "u1")  # 80 MiB as floats, and four of them pass 256 MiB.
    tensors = {f"w{n}": (Type.Q2_K, data) for n in range(4)}
    write(tmp_path / "m.gguf", tensors, split_max_tensors=2, small_first_shard=True)
    parts = sorted(tmp_path.iterdir())
    assert [part.name for part in parts] == [f"m-0000{n}-of-00003.gguf" for n in (1, 2, 3)]
    for path in parts[0], parts[2], tmp_path:
        with statekit.open(path, dtype="float32") as checkpoint:
            assert list(checkpoint) == list(tensors)
            assert checkpoint.metadata["general.architecture"] == "llama"
            assert tuple(checkpoint["w3"].shape) == (20, 2**20)


def test_records_that_went_through_a_statekit_file_are_dequantized_too(tmp_path):
    data = random_data(np.random.default_rng(0), Type.Q5_K)
    state = statekit.load(write(tmp_path / "m.gguf", {"w": (Type.Q5_K, data)}))
    found = statekit.loads(statekit.dumps(state), dtype="float32", tensors="numpy")["w"]
    assert_same_bits(found, gguf.dequantize(data, Type.Q5_K))
