"""Objects that travel to the standard library's workers, and an index over what those save."""

import concurrent.futures
import json
import multiprocessing
import os
import re

import numpy as np
import pytest

import statekit


def make_scope():
    root = statekit.Scope()
    root.create_var("w").set(statekit.ParamValue("w", value=np.arange(100.0)))
    child = root.new_scope()
    child.create_var("tied").set(root.get_var("w").get())
    child.create_var("settings").set(statekit.Property({"lr": 0.5}))
    return child


def step(scope):
    scope.get_var("tied").get().value.numpy()[0] -= 1
    return os.getpid(), scope


def check(process, scope):
    assert process != os.getpid()
    assert scope.get_var("w").get() is scope.get_var("tied").get()
    assert scope == step(make_scope())[1] != make_scope()


# Other tests leave threads behind, of which Python warns at a fork.
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_processes_need_no_set_up(method, tmp_path):
    context = multiprocessing.get_context(method)
    with context.Pool(1) as pool:
        check(*pool.apply(step, [make_scope()]))
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        check(*pool.submit(step, make_scope()).result())
        pool.submit(statekit.save, tmp_path / "run.sk", make_scope()).result()
        assert pool.submit(statekit.load, tmp_path / "run.sk").result() == make_scope()
        error = pool.submit(statekit.load, tmp_path / "none.sk").exception()
    assert isinstance(error, statekit.IoError)
    assert isinstance(error, FileNotFoundError)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run" / "deep").mkdir(parents=True)
    return tmp_path / "run"


def test_an_index_joins_shards_of_any_format_and_moves_with_them(folder):
    parts = {
        "run/é.sk": {"a": statekit.ParamValue("a", value=np.ones(2)), "step": 3},
        "run/deep/b.safetensors": {"b": statekit.Tensor(np.ones(3, "f4"))},
        "run/c.pt": {"c": statekit.Tensor(np.ones(1, "u1"))},
        "run/nothing.sk": {},
    }
    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(statekit.save, parts, parts.values()))
    statekit.save_index(folder / "m.index.json", iter(parts), metadata={"note": '"'})
    content, metadata, _ = statekit.load_document(folder.rename("moved") / "m.index.json")
    assert list(content.items()) == [item for part in parts.values() for item in part.items()]
    assert metadata == {"note": '"', "total_size": 29}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("run/b.sk", {"a": 2}, "expected 'a' in one shard, found it in a.sk and b.sk"),
        ("run/b.sk", [1], "expected a dict with str keys in a shard, found list"),
        ("run/b.sk", {1: 1}, "found other keys"),
        ("run/b.pkl", {"b": 1}, "found the format 'pickle'"),
        ("run/../b.sk", {"b": 1}, "expected a shard inside the index's folder"),
        ("run/\udcff.sk", {"b": 1}, "that UTF-8 can hold"),
        ("run/b.sk", None, "No such file"),
    ],
)
def test_a_bad_shard_leaves_the_old_index(folder, name, content, message):
    statekit.save("run/a.sk", {"a": 1})
    statekit.save_index("run/m.index.json", ["run/a.sk"])
    if content is not None:
        statekit.save(name, content)
    with pytest.raises(statekit.Error, match=re.escape(message)):
        statekit.save_index("run/m.index.json", ["run/a.sk", name])
    assert statekit.load("run/m.index.json") == {"a": 1}


def test_an_unlisted_key_may_be_in_two_shards_only_with_one_value(folder):
    statekit.save("run/a.sk", {"a": 1})
    statekit.save("run/b.sk", {"b": 2})
    statekit.save_index("run/m.index.json", ["run/a.sk", "run/b.sk"])
    statekit.save("run/a.sk", {"a": 1, "step": 7})
    statekit.save("run/b.sk", {"b": 2, "step": 7})
    assert statekit.load("run/m.index.json") == {"a": 1, "b": 2, "step": 7}
    statekit.save("run/b.sk", {"b": 2, "step": 8})
    with pytest.raises(statekit.DecodeError, match="expected one value for 'step'"):
        statekit.load("run/m.index.json")


def test_mistakes_in_the_arguments_of_an_index(folder):
    statekit.save("run/a.sk", {"a": 1})
    (folder / "folder.index.json").mkdir()
    before = sorted(folder.iterdir())
    for path, shards, message in [
        ("run/a.sk", ["run/a.sk"], "to end in .index.json"),
        ("run/m.index.json", "run/a.sk", "expected a list of shards"),
        ("run/m.index.json", [], "found none"),
        ("run/m.index.json", ["run/m.index.json"], "found it among them"),
        ("run/folder.index.json", ["run/a.sk"], "cannot write: Is a directory"),
    ]:
        with pytest.raises(statekit.Error, match=message):
            statekit.save_index(path, shards)
    with pytest.raises(statekit.EncodeError, match="metadata.step: expected what JSON holds"):
        statekit.save_index("run/m.index.json", ["run/a.sk"], metadata={"step": b"1"})
    assert sorted(folder.iterdir()) == before


def test_a_new_index_keeps_the_permissions_of_the_old(folder):
    index = folder / "m.index.json"
    index.touch(0o600)
    statekit.save("run/a.sk", {"a": 1})
    statekit.save_index(index, ["run/a.sk"], durable=False)
    assert index.stat().st_mode & 0o777 == 0o600
    assert json.loads(index.read_text())["weight_map"] == {"a": "a.sk"}


def save_shards(path, fill, **options):
    state = {name: np.full(300_000, fill, "u1") for name in "ab"}
    statekit.save(path, state, durable=False, max_shard_size=1, **options)


def fill_of(path):
    return statekit.load(path, "numpy")["b"][0]


def test_a_sharded_save_stays_in_its_folder_when_the_working_one_changes(folder):
    save_shards("m.index.json", 1)
    save_shards("run/m.index.json", 2)
    save_shards("m.index.json", 3, progress=lambda *_: os.chdir(folder))
    assert (fill_of(folder.parent / "m.index.json"), fill_of(folder / "m.index.json")) == (3, 2)


def test_a_sharded_save_through_a_link_replaces_the_shards(folder):
    save_shards("run/m.index.json", 1)
    (folder / "latest.index.json").symlink_to("m.index.json")
    before = sorted(folder.iterdir())
    save_shards("run/latest.index.json", 2)
    assert (sorted(folder.iterdir()), fill_of("run/m.index.json")) == (before, 2)


def test_indexes_may_have_the_longest_names(folder):
    names = [folder / f"x{'é' * 121}{end}.index.json" for end in "ab"]
    for fill, name in enumerate(names * 2):
        save_shards(name, fill)
    assert [fill_of(name) for name in names] == [2, 3]
