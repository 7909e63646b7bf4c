"""Lightning's Trainer, saving and resuming through statekit.lightning.CheckpointIO."""

import os
import pathlib
import pickle
import threading
import time

import fsspec
import lightning
import omegaconf
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import statekit
from statekit.lightning import CheckpointIO

pytestmark = pytest.mark.filterwarnings("ignore", "error::statekit.LossWarning")


class Model(lightning.LightningModule):
    def __init__(self, width=4, data=pathlib.Path("data"), extra=None):
        super().__init__()
        self.save_hyperparameters(logger=False)
        torch.manual_seed(0)
        self.net = torch.nn.Sequential(torch.nn.Linear(3, width), torch.nn.BatchNorm1d(width))

    def training_step(self, batch):
        loss = (self.net(batch) - batch.sum(1, keepdim=True)).square().mean()
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), 0.05)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.9)]


def fit(folder, epochs, plugin, model=None, resume=None, **rules):
    trainer = lightning.Trainer(
        max_epochs=epochs,
        accelerator="cpu",
        plugins=[plugin] if plugin else None,
        callbacks=[ModelCheckpoint(folder, **rules)],
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    data = torch.rand(8, 3, generator=torch.Generator().manual_seed(1))
    trainer.fit(model or Model(), torch.utils.data.DataLoader(data, 4), ckpt_path=resume)
    return trainer


def same_weights(left, right):
    return statekit.dumps(left.state_dict()) == statekit.dumps(right.state_dict())


@pytest.fixture
def gate(tmp_path_factory):
    """Holds up all background saves until it is set."""
    gate = threading.Event()
    first = tmp_path_factory.mktemp("gate") / "m.sk"
    statekit.save_async(first, 0, progress=lambda *_: gate.wait(60))
    yield gate
    gate.set()


@pytest.mark.parametrize(
    ("format", "save_last"), [("torch", True), ("torch", "link"), ("statekit", True)]
)
def test_a_run_resumes_bit_for_bit_and_leaves_the_files_that_lightning_would(
    tmp_path, format, save_last
):
    rules = {"monitor": "loss", "save_top_k": 2, "save_last": save_last}
    straight = fit(tmp_path / "straight", 5, None, **rules)
    fit(tmp_path / "ours", 3, CheckpointIO(format=format), **rules)
    resumed = fit(tmp_path / "ours", 5, CheckpointIO(format=format), resume="last", **rules)
    assert resumed.ckpt_path.endswith("last.ckpt")
    assert same_weights(resumed.model, straight.model)
    assert sorted(os.listdir(tmp_path / "ours")) == sorted(os.listdir(tmp_path / "straight"))
    assert statekit.load_document(tmp_path / "ours" / "last.ckpt").format == format


def test_it_resumes_from_lightnings_own_file_and_lightning_loads_its(tmp_path):
    theirs = fit(tmp_path / "a", 1, None).checkpoint_callback.best_model_path
    trainer = fit(tmp_path / "b", 2, CheckpointIO(), resume=theirs)
    assert same_weights(trainer.model, fit(tmp_path / "c", 2, None).model)
    for name in "first.ckpt", "second.ckpt":  # No teardown follows these.
        trainer.save_checkpoint(tmp_path / name, weights_only=True)
        assert (tmp_path / name).exists()
    loaded = Model.load_from_checkpoint(tmp_path / name, weights_only=False)
    assert same_weights(loaded, trainer.model)
    assert loaded.hparams == {"width": 4, "data": "data", "extra": None}


def test_a_hyper_parameter_that_cannot_be_stored_is_left_out_with_a_warning(tmp_path):
    with pytest.warns(statekit.LossWarning, match=r"hyper_parameters\.extra: a type is left out"):
        trainer = fit(tmp_path, 1, CheckpointIO(), Model(5, extra=torch.nn.ReLU))
    stored = CheckpointIO().load_checkpoint(trainer.checkpoint_callback.best_model_path)
    assert stored["hyper_parameters"] == {"width": 5, "data": "data"}

    config = omegaconf.OmegaConf.create({"a": {"b": 1}})
    plugin = CheckpointIO()
    with pytest.warns(statekit.LossWarning, match="OmegaConf"):
        checkpoint = {"hyper_parameters": config, "hparams_type": type(config)}
        plugin.save_checkpoint(checkpoint, tmp_path / "m.ckpt")
    assert plugin.load_checkpoint(tmp_path / "m.ckpt") == {"hyper_parameters": {"a": {"b": 1}}}


def test_an_old_file_goes_only_once_the_new_one_is_there(tmp_path, gate):
    plugin = CheckpointIO()
    (tmp_path / "old.ckpt").touch()
    plugin.save_checkpoint({"step": 1}, tmp_path / "new.ckpt")
    plugin.remove_checkpoint(tmp_path / "old.ckpt")
    assert os.listdir(tmp_path) == ["old.ckpt"]
    pickle.loads(pickle.dumps(plugin)).teardown()  # As a spawned process gets it.
    gate.set()
    plugin.teardown()
    assert os.listdir(tmp_path) == ["new.ckpt"]


def test_an_old_file_stays_if_the_new_one_fails(tmp_path, gate):
    plugin = CheckpointIO()
    (tmp_path / "old.ckpt").touch()
    (tmp_path / "new.ckpt").mkdir()
    plugin.save_checkpoint({"step": 1}, tmp_path / "new.ckpt")
    plugin.remove_checkpoint(tmp_path / "old.ckpt")
    gate.set()
    with pytest.raises(IsADirectoryError):
        plugin.teardown()
    assert (tmp_path / "old.ckpt").exists()


def test_a_removal_never_takes_a_later_save_of_that_name(tmp_path, gate):
    plugin = CheckpointIO()
    plugin.save_checkpoint({"step": 1}, tmp_path / "a.ckpt")
    plugin.remove_checkpoint(tmp_path / "b.ckpt")
    threading.Timer(0.1, gate.set).start()
    plugin.save_checkpoint({"step": 2}, tmp_path / "b.ckpt")
    assert plugin.load_checkpoint(tmp_path / "b.ckpt") == {"step": 2}


def test_checkpoints_of_one_name_get_versions_though_the_disk_is_slow(tmp_path, monkeypatch):
    start = statekit.lightning.start_saving
    slow = lambda *given, owner: start(*given, lambda *_: time.sleep(0.3), owner)  # noqa: E731
    monkeypatch.setattr("statekit.lightning.start_saving", slow)
    fit(tmp_path, 3, CheckpointIO(), filename="resnet50", monitor="loss", save_top_k=-1)
    steps = {file.name: statekit.load(file)["global_step"] for file in tmp_path.iterdir()}
    assert steps == {"resnet50.ckpt": 2, "resnet50-v1.ckpt": 4, "resnet50-v2.ckpt": 6}


@pytest.mark.parametrize("name", ["step=0008.ckpt", "3-0.52-v1.ckpt", "last.ckpt", "there.ckpt"])
def test_a_name_that_cannot_be_given_out_twice_is_not_waited_for(tmp_path, gate, name):
    (tmp_path / "there.ckpt").touch()
    plugin = CheckpointIO()
    checkpoint = {"epoch": 3, "global_step": 8, "pytorch-lightning_version": "2"}
    plugin.save_checkpoint(checkpoint, tmp_path / name)
    assert [file.stat().st_size for file in tmp_path.iterdir()] == [0]
    gate.set()
    assert plugin.load_checkpoint(tmp_path / name) == checkpoint


@pytest.mark.parametrize("scheme", ["", "memory:/"])
def test_it_removes_the_folder_of_a_sharded_strategy(tmp_path, scheme):
    system, root = fsspec.url_to_fs(f"{scheme}{tmp_path}")
    system.makedirs(f"{root}/old.ckpt")
    for name in "old.ckpt/meta.pt", "old.ckpt.txt":
        system.pipe(f"{root}/{name}", b"content")
    CheckpointIO().remove_checkpoint(f"{scheme}{tmp_path}/old.ckpt")
    assert system.ls(root, detail=False) == [f"{root}/old.ckpt.txt"]


def test_a_file_that_a_link_will_point_at_is_waited_for(tmp_path, gate):
    (tmp_path / "last.ckpt").symlink_to("old.ckpt")
    threading.Timer(0.1, gate.set).start()
    CheckpointIO().save_checkpoint({"step": 1}, tmp_path / "new.ckpt")
    assert (tmp_path / "new.ckpt").exists()


@pytest.mark.parametrize(
    ("location", "device"),
    [("meta", "meta"), ({"cpu": "meta"}, "meta"), (lambda storage, _: storage, "cpu")],
)
def test_map_location_moves_every_tensor(tmp_path, location, device):
    plugin = CheckpointIO()
    state = {"state_dict": Model().state_dict(), "more": [(torch.ones(1),)]}
    plugin.save_checkpoint(state, tmp_path / "m.ckpt")
    found = plugin.load_checkpoint(tmp_path / "m.ckpt", location)
    tensors = [*found["state_dict"].values(), found["more"][0][0]]
    assert {tensor.device.type for tensor in tensors} == {device}
    assert found["state_dict"]._metadata == state["state_dict"]._metadata


def test_a_run_resumes_from_a_url(tmp_path):
    url = f"memory:/{tmp_path}/run"
    best = fit(url, 2, CheckpointIO()).checkpoint_callback.best_model_path
    resumed = fit(url, 3, CheckpointIO(), resume=best)
    assert same_weights(resumed.model, fit(tmp_path, 3, None).model)
    assert len(resumed.checkpoint_callback._fs.ls(url)) == 1
