"""Real training state resumes bit for bit, with no line of repair and no warning."""

import contextlib
import inspect
import warnings

import lightning
import pytest
import torch
import transformers
from lightning.pytorch.plugins import CheckpointIO
from omegaconf import DictConfig, ListConfig, OmegaConf
from torch.optim import lr_scheduler as lr

import statekit

pytestmark = pytest.mark.filterwarnings("error::statekit.LossWarning")


@pytest.fixture(params=["sk", "pt"])
def path(request, tmp_path):
    return tmp_path / f"state.{request.param}"


def again(path, state, **options):
    statekit.save(path, state)
    return statekit.load(path, tensors="torch", **options)


@contextlib.contextmanager
def losses():
    found = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", statekit.LossWarning)
        yield found
    for each in caught:
        found.update(getattr(each.message, "losses", ()))


# Each changes its rate both before and after the third step, at which the state is saved.
SCHEDULERS = {
    lr.LambdaLR: lambda it: lr.LambdaLR(it, lambda step: 0.9**step),
    lr.MultiplicativeLR: lambda it: lr.MultiplicativeLR(it, lambda step: 0.9),
    lr.StepLR: lambda it: lr.StepLR(it, 2),
    lr.MultiStepLR: lambda it: lr.MultiStepLR(it, [1, 5, 5]),
    lr.ConstantLR: lambda it: lr.ConstantLR(it, total_iters=5),
    lr.LinearLR: lambda it: lr.LinearLR(it, total_iters=5),
    lr.ExponentialLR: lambda it: lr.ExponentialLR(it, 0.5),
    lr.PolynomialLR: lambda it: lr.PolynomialLR(it, 9, 2.0),
    lr.CosineAnnealingLR: lambda it: lr.CosineAnnealingLR(it, 5),
    lr.CosineAnnealingWarmRestarts: lambda it: lr.CosineAnnealingWarmRestarts(it, 2, 2),
    lr.CyclicLR: lambda it: lr.CyclicLR(it, 0.01, 0.1, step_size_up=2, mode="triangular2"),
    lr.OneCycleLR: lambda it: lr.OneCycleLR(it, 0.1, total_steps=9),
    lr.ReduceLROnPlateau: lambda it: lr.ReduceLROnPlateau(it, patience=1),
    lr.SequentialLR: lambda it: lr.SequentialLR(
        it, [lr.LinearLR(it), lr.MultiStepLR(it, [1, 2, 2])], [5]
    ),
    lr.ChainedScheduler: lambda it: lr.ChainedScheduler(
        [lr.ExponentialLR(it, 0.9), lr.MultiStepLR(it, [1, 5])]
    ),
    torch.optim.swa_utils.SWALR: lambda it: torch.optim.swa_utils.SWALR(it, 0.05, 6),
}


def test_no_scheduler_is_missed():
    public = [each for name, each in vars(lr).items() if inspect.isclass(each) and name[0] != "_"]
    assert {each for each in public if lr.LRScheduler in each.__mro__[1:]} <= SCHEDULERS.keys()


@pytest.mark.parametrize("cls", SCHEDULERS, ids=lambda cls: cls.__name__)
def test_every_scheduler_resumes(path, cls):
    def start():
        model = torch.nn.Linear(3, 2)
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
        return model, optimizer, SCHEDULERS[cls](optimizer)

    def train(steps, model, optimizer, scheduler):
        rates = []
        for _ in range(steps):
            optimizer.zero_grad()
            model(torch.eye(3)).square().sum().backward()
            optimizer.step()
            scheduler.step(1.0) if cls is lr.ReduceLROnPlateau else scheduler.step()
            rates.append(optimizer.param_groups[0]["lr"])
        return rates, model.weight.tolist()

    first, second = start(), start()
    train(3, *first)
    for part, state in zip(second, again(path, [it.state_dict() for it in first]), strict=True):
        part.load_state_dict(state)
    assert train(5, *second) == train(5, *first)
    assert second[2].state_dict() == first[2].state_dict()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torch_does_not_migrate_current_state(path):
    observer = torch.ao.quantization.MinMaxObserver(eps=2**-12)
    observer(torch.tensor([0, 1e-3]))
    fresh = torch.ao.quantization.MinMaxObserver()
    fresh.load_state_dict(again(path, observer.state_dict()))
    assert fresh.eps == 2**-12
    assert fresh.calculate_qparams() == observer.calculate_qparams()


def test_a_transformers_model_comes_back_with_its_config(path):
    sizes = {"vocab_size": 16, "d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(
        **sizes, feed_forward_proj="gated-gelu", tie_word_embeddings=False, own_setting=[1]
    )
    model = transformers.T5ForConditionalGeneration(config).eval()
    if path.suffix == ".sk":
        loaded_config = again(path, config, type=transformers.T5Config)
    else:  # A torch file names no class.
        with losses() as lost:
            loaded_config = again(path, config, type=transformers.T5Config)
        assert lost == {"": "a record of type T5Config becomes a dict"}
    assert vars(loaded_config) == vars(config)
    fresh = transformers.T5ForConditionalGeneration(loaded_config).eval()
    fresh.load_state_dict(again(path, model.state_dict()))
    tokens = dict.fromkeys(["input_ids", "decoder_input_ids"], torch.tensor([[1, 2, 3]]))
    assert torch.equal(fresh(**tokens).logits, model(**tokens).logits)


def test_training_arguments_load_as_their_class(tmp_path):
    arguments = transformers.TrainingArguments(
        str(tmp_path), lr_scheduler_type="cosine", eval_strategy="steps", use_cpu=True
    )
    with losses() as lost:
        loaded = again(tmp_path / "arguments.sk", arguments, type=transformers.TrainingArguments)
    assert lost.keys() == {"distributed_state"}  # It is this process's handle on the others.
    assert loaded.accelerator_config == arguments.accelerator_config
    # Its dict lacks a field that was popped from the instance, and so reads the class's default.
    expected = arguments.to_dict()
    expected["accelerator_config"]["use_configured_state"] = False
    assert loaded.to_dict() == expected
    assert loaded.lr_scheduler_type is transformers.SchedulerType.COSINE
    assert (loaded.device, loaded.world_size) == (arguments.device, 1)


class Regression(lightning.LightningModule):
    def __init__(self, settings):
        super().__init__()
        self.save_hyperparameters(settings)
        self.layer = torch.nn.Linear(*settings["sizes"])

    def training_step(self, batch):
        loss = self.layer(batch).square().sum()
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), self.hparams.optimizer["lr"])
        return [optimizer], [lr.MultiStepLR(optimizer, list(self.hparams.optimizer["milestones"]))]


class Checkpoints(CheckpointIO):
    def save_checkpoint(self, checkpoint, path, storage_options=None):
        statekit.save(path, checkpoint)

    def load_checkpoint(self, path, map_location=None, weights_only=None):
        return statekit.load(path, tensors="torch")

    def remove_checkpoint(self, path):
        raise NotImplementedError


@pytest.mark.filterwarnings("ignore::lightning.fabric.utilities.warnings.PossibleUserWarning")
@pytest.mark.filterwarnings("ignore:.*LeafSpec")
@pytest.mark.parametrize("has_omegaconf", [False, True])
def test_a_lightning_run_resumes(path, has_omegaconf):
    for cls in DictConfig, ListConfig:
        statekit.register(cls, get_state=OmegaConf.to_container, from_state=OmegaConf.create)
    text = "{sizes: [3, 2], rate: 0.1, optimizer: {lr: '${rate}', milestones: [1, 3]}}"
    settings = OmegaConf.create(text)
    if not has_omegaconf:
        settings = OmegaConf.to_container(settings, resolve=True)

    def fit(epochs, seed, checkpoint=None):
        torch.manual_seed(seed)
        quiet = dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False)
        trainer = lightning.Trainer(
            max_epochs=epochs,
            accelerator="cpu",
            plugins=[Checkpoints()],
            enable_checkpointing=False,
            **quiet,
        )
        batches = torch.utils.data.DataLoader(torch.eye(3))
        trainer.fit(Regression(settings), batches, ckpt_path=checkpoint)
        return trainer

    with losses() as lost:
        fit(2, seed=0).save_checkpoint(path)
    whole, resumed = fit(5, seed=0), fit(5, seed=1, checkpoint=path)
    assert torch.equal(resumed.model.layer.weight, whole.model.layer.weight)
    if has_omegaconf and path.suffix == ".pt":
        assert lost.keys() == {"hyper_parameters", "hparams_type"}  # It names no class.
        return
    loaded = statekit.load(path)
    assert not lost
    assert repr(loaded["hyper_parameters"]) == repr(settings)  # It shows the interpolation.
    assert type(loaded["hyper_parameters"]) is loaded.get("hparams_type", dict) is type(settings)
