"""The recipes, the training loop and its checkpoints."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from tiny_network import SCALOGRAMS, SHAPE, changed, machine

from millwatch import MillwatchError
from millwatch.cores import use_cores
from millwatch.methods.cwt_resnet import CwtResnetSettings

pytest.importorskip("timm", reason="training cwt-resnet needs the deep extra")

import safetensors.torch
import torch

from millwatch.methods.cwt_resnet import feed, network, recipes, training
from millwatch.methods.cwt_resnet.checkpoint import Checkpoint
from millwatch.methods.cwt_resnet.hardware import Hardware


def learn(data, settings, seed=0):
    """The weights and the curves of a training, without the seconds that ONNX takes."""
    hardware = Hardware.find(settings)
    with hardware.isolated():
        hardware.seed(seed)
        whole = network.build(settings.backbone, settings.weights, SHAPE, 3)
        recipe = recipes.choose(data, SCALOGRAMS, settings, seed)
        checkpoint = Checkpoint.find(data, settings, seed)
        curves, _ = training._learn(whole, data, SCALOGRAMS, recipe, hardware, checkpoint, seed)
    return whole.state_dict(), curves


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


def test_the_seed_decides_the_weights_whatever_fits_in_memory(settings, monkeypatch):
    data, settings = machine(24), changed(settings, epochs=3)
    first, _ = learn(data, settings)
    assert not same(first, learn(data, settings, seed=1)[0])
    monkeypatch.setattr(feed, "KEPT_BYTES", 20_000)
    assert same(first, learn(data, settings)[0])


def test_the_seed_decides_the_weights_whatever_the_cores(settings):
    trainings = []
    for jobs in (1, 3):
        with use_cores(jobs):
            trainings.append(learn(machine(24), changed(settings, epochs=1, threads=None))[0])
    assert same(*trainings)


def test_the_quick_recipe_changes_the_last_stage_alone(settings, weights):
    after, _ = learn(machine(24), changed(settings, epochs=1))
    before = safetensors.torch.load_file(weights)
    moved = {name.split(".")[0] for name in after if not torch.equal(after[name], before[name])}
    assert moved == {"conv1", "layer4", "fc"}  # The first layer is cut down from three channels to two.


def test_the_best_validation_epoch_is_kept(settings, monkeypatch):
    seen, losses = [], iter([0.5, 0.2, 0.3])
    monkeypatch.setattr("millwatch.methods.cwt_resnet.scores.calibrated", lambda *_: (1.0, next(losses)))
    monkeypatch.setattr(
        Checkpoint, "save", lambda _, state: seen.append([*state["weights"].values()][-1].clone())
    )
    kept, curves = learn(machine(24), changed(settings, epochs=3, closing_epochs=0, checkpoints="unused"))
    assert curves.kept_epoch == 2
    assert [torch.equal(kept["fc.bias"], bias) for bias in seen] == [False, True, False]


@pytest.mark.parametrize("n_windows", [3, 6])
def test_it_trains_with_no_window_to_spare(settings, n_windows):
    data = replace(machine(n_windows), groups=np.arange(n_windows) % 3)
    _, curves = learn(data, changed(settings, epochs=2))
    assert (curves.kept_epoch, curves.validation_loss) == (2, [])


def test_the_papers_recipe_is_table_6():
    recipe = recipes.choose(machine(30), SCALOGRAMS, CwtResnetSettings(recipe="paper"), seed=0)
    optimiser = recipe.optimiser([torch.nn.Parameter(torch.zeros(1))])
    assert type(optimiser) is torch.optim.SGD
    assert (optimiser.defaults["momentum"], optimiser.defaults["weight_decay"]) == (0.9, 0)
    assert {recipe.learning_rate(done) for done in (0, 0.5, 1)} == {1e-3}
    assert (recipe.batch_size, recipe.epochs, recipe.views, recipe.label_smoothing) == (32, 30, None, 0)
    assert [len(part) for part in vars(recipe.split).values()] == [21, 6, 3]


@pytest.mark.parametrize(
    ("recipe", "precision"), [("paper", "float32"), ("paper", "float16"), ("quick", "bfloat16")]
)
def test_a_resumed_training_equals_an_unbroken_one(
    settings, recipe, precision, tmp_path, monkeypatch, caplog
):
    data = machine(15)
    settings = changed(settings, recipe=recipe, precision=precision, epochs=3, checkpoints=tmp_path / "one")
    unbroken, curves = learn(data, settings)
    assert (curves.test_accuracy is not None) == (recipe == "paper")

    def save_and_stop(self, state, save=Checkpoint.save):
        save(self, state)
        raise KeyboardInterrupt

    settings = changed(settings, checkpoints=tmp_path / "two")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save", save_and_stop)
        learn(data, settings)
    with caplog.at_level(logging.INFO, "millwatch"):
        resumed, resumed_curves = learn(data, settings)
    assert "Resuming after epoch 1" in caplog.text
    assert same(unbroken, resumed)
    assert curves == resumed_curves


def test_only_the_same_training_finds_a_checkpoint(settings):
    data, settings = machine(6), changed(settings, recipe="paper")
    others = [
        (data, settings, 0),
        (data, settings, 1),
        (machine(6, seed=1), settings, 0),
        (replace(data, targets=data.targets[::-1]), settings, 0),
        (replace(data, idle=None), settings, 0),
        (data, changed(settings, epochs=5), 0),
    ]
    assert len({Checkpoint.find(*other).path for other in others}) == len(others)


def test_a_bad_checkpoint_is_named_and_a_bad_folder_stops_nothing(tmp_path, caplog):
    (tmp_path / "file").write_text("cut off")
    with pytest.raises(MillwatchError, match="Delete it"):
        Checkpoint(tmp_path / "file").load()
    checkpoint = Checkpoint(tmp_path / "file" / "under a file")
    assert checkpoint.load() is None
    checkpoint.save({})
    checkpoint.save({})
    assert caplog.text.count("checkpoints=FOLDER") == 1


@pytest.mark.parametrize(("capability", "dtype"), [((7, 5), torch.float16), ((8, 6), torch.bfloat16)])
def test_a_gpu_is_chosen_with_the_mixed_precision_that_it_has(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert Hardware.find(CwtResnetSettings(threads=3)) == Hardware(torch.device("cuda", 0), dtype, 3)


def test_augmentation_keeps_the_frequency_and_roughly_the_level(settings):
    data = machine(12)
    recipe = recipes.choose(replace(data, idle=None), SCALOGRAMS, settings, seed=0)
    samples = next(data.windows.batches())[1]
    plain = recipe.scale(SCALOGRAMS(samples))
    for seed in range(5):
        altered = recipe.augmentation(samples, np.random.default_rng(seed))
        assert not np.allclose(altered, plain)
        assert altered.mean(axis=(0, 2)).argmax() == plain.mean(axis=(0, 2)).argmax()
        level_db = (altered - plain).mean(axis=2)[:, plain[0].mean(axis=1).argmax()] * 8.686
        assert np.abs(level_db * recipe.scale.deviation.ravel()).max() < settings.gain_db + 1.5
