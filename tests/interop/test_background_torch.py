"""Background saves of torch's tensors: on the host, on a simulated GPU and on a real one."""

import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest
import torch

import statekit


def layouts(device="cpu"):
    grid = torch.arange(24.0, device=device).reshape(4, 6)
    images = torch.arange(48.0, device=device).reshape(2, 2, 3, 4)
    return {
        "grid": grid,
        "tied": grid.detach(),
        "rows": grid[1:3],
        "transposed": (grid + 1).T,
        "channels last": images.contiguous(memory_format=torch.channels_last),
        "one channel": images[:, :1].clone(memory_format=torch.channels_last),
        "broadcast": (grid[0] + 2).expand(3, 6),
        "half": torch.nn.Parameter(grid.bfloat16()),
        "scalar": grid.sum(),
        "empty": grid.new_empty(0, 2),
    }


@pytest.mark.parametrize("name", ["m.sk", "m.pt"])
def test_ties_and_layouts_are_those_of_a_save(tmp_path, name):
    state, gate = layouts(), threading.Event()
    statekit.save(tmp_path / f"now-{name}", state)
    saved = statekit.save_async(tmp_path / name, state, progress=lambda *_: gate.wait(60))
    for key in "grid", "transposed", "channels last":
        state[key].zero_()
    gate.set()
    saved.result()
    assert (tmp_path / name).read_bytes() == (tmp_path / f"now-{name}").read_bytes()


def test_the_short_way_to_a_tensor_gives_what_the_long_one_does():
    class Subclass(torch.Tensor):
        pass

    state = layouts() | {"negated": torch.tensor([1 + 2j]).conj().imag}
    state |= {str(kind): torch.ones(3).to(kind) for kind in (torch.bool, torch.float8_e5m2)}
    long_way = {key: value.as_subclass(Subclass) for key, value in state.items()}
    assert statekit.dumps(state) == statekit.dumps(long_way)


def test_a_data_loaders_workers_may_be_forked_during_a_save(tmp_path):
    gate = threading.Event()
    weight = torch.arange(2_000_000.0)
    saved = statekit.save_async(tmp_path / "m.sk", weight, progress=lambda *_: gate.wait(60))
    loader = torch.utils.data.DataLoader(range(6), num_workers=1, multiprocessing_context="fork")
    assert sum(loader) == 15
    gate.set()
    saved.result()
    assert torch.equal(statekit.load(tmp_path / "m.sk", "torch"), weight)


def test_a_simulated_gpu_pins_once_and_is_waited_for(tmp_path):
    """It runs apart, as statekit keeps the functions of torch that it has looked up."""
    code = """
        import gc, simulated_gpu as gpu, torch, statekit
        from test_background_torch import layouts

        for name in "m.sk", "m.pt", "m.sk":
            statekit.save("host-" + name, layouts())
            statekit.save_async(name, gpu.moved(layouts())).result()
            assert open(name, "rb").read() == open("host-" + name, "rb").read()
        assert gpu.events.count("pin") == 1 and gpu.events.count("synchronize") == 3, gpu.events
        statekit.save_async("m.sk", gpu.moved({"w": torch.ones(2_000_000)})).result()
        assert gpu.events.count("unpin") == 1 and len(gpu.pinned) == 1, gpu.events
    """
    start = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
    subprocess.run([sys.executable, "-c", start + textwrap.dedent(code)], cwd=tmp_path, check=True)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ["m.sk", "m.pt"])
def test_a_real_gpu_is_copied_after_its_stream_and_before_the_next_change(tmp_path, name):
    stream = torch.cuda.Stream()
    for _ in range(3):
        with torch.cuda.stream(stream):
            state = layouts("cuda") | {"late": torch.zeros(1 << 22, device="cuda")}
            torch.cuda._sleep(200_000_000)
            state["late"] += 1
            saved = statekit.save_async(tmp_path / name, state)
        state["late"].fill_(2)  # On another stream.
        torch.cuda.synchronize()
        saved.result()
        statekit.save(tmp_path / f"host-{name}", layouts() | {"late": torch.ones(1 << 22)})
        assert (tmp_path / name).read_bytes() == (tmp_path / f"host-{name}").read_bytes()


def test_a_manager_and_a_save_reach_a_real_s3_server(bucket):
    with statekit.CheckpointManager(bucket.url, keep=2, storage_options=bucket.options) as manager:
        bucket.write("notes.txt", b"theirs")
        for step in range(4):
            manager.save(step, {"weight": torch.full((3_000_000 if step == 2 else 9,), step)})
    names = bucket.names()
    assert names == ["notes.txt", "step-00000002.sk", "step-00000003.sk"]
    bucket.write(names[-1], bucket.read(names[-1])[:-1])
    with pytest.warns(UserWarning, match="step-00000003"):
        assert manager.load(tensors="torch")["weight"].sum() == 6_000_000

    code = f"""
        import statekit, time
        statekit.save_async("{bucket.url}/last.sk", 7, storage_options={bucket.options},
                            progress=lambda *_: time.sleep(0.2))
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(code)], check=True, timeout=120)
    assert statekit.load(f"{bucket.url}/last.sk", storage_options=bucket.options) == 7
