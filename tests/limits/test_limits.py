"""Every format under a cap on memory, time and stack: bombs are refused, and large files load."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import builders as b
import hostile
import numpy as np
import pytest
from builders import MIB

import statekit

LOW_LIMIT = 8 * MIB


@pytest.fixture
def confined(tmp_path):
    def run(content, action="summarise", *max_bytes):
        path = content if isinstance(content, Path) else tmp_path / "file"
        if path is not content:
            path.write_bytes(content)
        script = Path(__file__).with_name("confined.py")
        command = [sys.executable, script, path, action, *map(str, max_bytes)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr[-2000:]) == (0, "")
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize("name", hostile.AT_ONCE)
def test_what_a_file_declares_is_refused_before_it_is_allocated(confined, name):
    make, message = hostile.AT_ONCE[name]
    outcome = confined(make())
    assert re.search(message, outcome["error"])
    assert outcome["memory"] < 32 * MIB


@pytest.mark.parametrize("name", hostile.GRADUAL | hostile.DENSE)
def test_expansion_stops_near_the_limit(confined, name):
    outcome = confined((hostile.GRADUAL | hostile.DENSE)[name](), "summarise", LOW_LIMIT)
    assert re.search(hostile.BYTES, outcome["error"])
    assert outcome["memory"] < 3 * LOW_LIMIT


def test_the_default_limit_fits_under_the_cap(confined):
    assert re.search(hostile.BYTES, confined(hostile.GRADUAL["pickle: repeated text"]())["error"])


def test_shared_dicts_beside_dotted_keys_do_not_double_without_end(confined):
    tree = {}
    for _ in range(60):
        tree = {"left": tree, "left.end": {}, "right": tree, "right.end": {}}
    assert re.search(hostile.BYTES, confined(pickle.dumps(tree), "fill_tree", LOW_LIMIT)["error"])


@pytest.mark.parametrize("name", hostile.DEEPEST)
def test_the_deepest_content_loads_compares_saves_and_prints(confined, name):
    assert confined(hostile.DEEPEST[name](), "use").get("result") is True


@pytest.mark.parametrize("name", hostile.DEEPEST_CALLS)
def test_the_deepest_calls_never_overflow_the_stack(confined, name):
    outcome = confined(b.pickled(hostile.DEEPEST_CALLS[name]), "use")
    # Which of the two it is depends on the compiler and its options.
    assert outcome.get("result") is True or "this thread's stack" in outcome["error"]


def test_sharing_that_doubles_stays_shared(confined):
    assert confined(b.state(hostile.doubling_state(60)))["result"] == [2, 0]
    assert confined(b.pickled(b"]", b"2\x86" * 60))["result"] == [2, 0]


def test_tuples_that_double_are_not_spelled_out_when_they_are_saved(confined):
    outcome = confined(b.pickled(b"]", b"2\x86" * 60), "save_again")
    assert re.search(hostile.BYTES, outcome["result"])
    assert outcome["memory"] < 32 * MIB


@pytest.mark.parametrize(
    "content",
    [b.pickled(b"]", b"q\x000(h\0h\0l" * 60), b"[" * 250 + b"0," * 50_000 + b"0" + b"]" * 250],
    ids=["lists that double", "indentation"],
)
def test_json_is_not_spelled_out_past_the_limit(confined, content):
    outcome = confined(content, "save_as_json", LOW_LIMIT)
    assert re.search(hostile.BYTES, outcome["result"])
    assert outcome["memory"] < 3 * LOW_LIMIT


def test_a_long_key_is_not_read_again_for_each_attribute_below_it(confined):
    noted = b"ccollections\nOrderedDict\nq\0)R}Va\nNsq\1b"
    below = b.many(noted, b"h\0)Rh\1b", 5000)
    assert confined(b.pickled(b"}", b.text(b"k" * 16 * MIB), below, b"s"))["result"] == [1, 0]


@pytest.mark.parametrize("key", [lambda n: n << 32, lambda n: f"{'k' * 16}{n:08}{'k' * 16}"])
def test_keys_that_differ_in_few_bits_do_not_collide(confined, key):
    content = pickle.dumps(dict.fromkeys(map(key, range(100_000))))
    assert confined(content)["result"] == [100_000, 0]


@pytest.mark.parametrize("suffix", ["npz", "pt"])
def test_compressed_zeros_load_with_the_defaults_but_count_against_a_set_limit(confined, suffix):
    size = 400 * MIB
    if suffix == "npz":
        content = b.npz(*[hostile.zeros("<f4", 100, checked=True)] * 4)
    else:
        state = b"}" + b.text(b"w") + b.torch_tensor(size // 4, [size // 4], [1]) + b"s"
        content = b.torch_file(state, b.deflated(b"", mebibytes=400))
    assert len(content) < size / 900
    assert confined(content)["result"][1] == size
    assert re.search(hostile.BYTES, confined(content, "summarise", 50 * MIB)["error"])


def test_rows_that_share_a_long_str_load(confined):
    text = "x" * 4096
    assert confined(pickle.dumps([(n, text) for n in range(100_000)]))["result"] == [100_000, 0]


@pytest.mark.parametrize("suffix", ["pkl", "pt"])
@pytest.mark.parametrize("cls", [list, tuple])
def test_values_of_one_byte_are_saved_within_the_default_factor(confined, tmp_path, suffix, cls):
    path = tmp_path / f"dense.{suffix}"
    statekit.save(path, cls([None, True] * 100_000), durable=False, strict=True)
    # Without the base of the default budget, so that this holds for any number of them.
    assert confined(path, "summarise", 64 * path.stat().st_size)["result"] == [200_000, 0]


@pytest.mark.parametrize("suffix", ["sk", "safetensors", "pt", "pkl", "npz"])
def test_a_file_larger_than_the_base_budget_loads(confined, tmp_path, suffix):
    path = tmp_path / f"large.{suffix}"
    statekit.save(path, {"w": np.zeros(270 * MIB, "u1")}, durable=False)
    try:
        assert confined(path)["result"] == [1, 270 * MIB]
    finally:
        path.unlink()
