"""Training a real, small residual network, with no download."""

import logging
import pickle
import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="training cwt-resnet needs the deep extra")
timm = pytest.importorskip("timm", reason="training cwt-resnet needs the deep extra")

import safetensors.torch  # noqa: E402
from scipy.special import softmax  # noqa: E402

from millwatch import MillwatchError  # noqa: E402
from millwatch.methods.cwt_resnet import (  # noqa: E402
    CwtResnet,
    CwtResnetSettings,
    export,
    feed,
    network,
    recipes,
    training,
)
from millwatch.methods.cwt_resnet.checkpoint import Checkpoint  # noqa: E402
from millwatch.methods.cwt_resnet.hardware import Hardware  # noqa: E402
from millwatch.methods.cwt_resnet.images import Scalograms  # noqa: E402
from millwatch.methods.cwt_resnet.runtime import Runtime  # noqa: E402
from millwatch.methods.method import TrainingSet  # noqa: E402
from millwatch.methods.windows import WindowFormat, Windows  # noqa: E402

WINDOW = WindowFormat(2048.0, 2, 512)
SMALL = {"backbone": "test_resnet", "image_size": 64, "threads": 1}
SHAPE = (2, 64, 64)
SCALOGRAMS = Scalograms(WINDOW, 64, None, 4, 0.01)


def machine(n_windows, seed=0):
    """A hum, a whine and clicks in noise, in four groups, and the noise alone as idle."""
    rng = np.random.default_rng(seed)
    samples, idle = 0.1 * rng.normal(size=(2, n_windows, 2, WINDOW.n_times))
    targets, time_s = np.arange(n_windows) % 3, np.arange(WINDOW.n_times) / WINDOW.rate_hz
    for window, target in zip(samples, targets, strict=True):
        if target == 2:
            window[:, rng.integers(WINDOW.n_times, size=4)] += 5
        else:
            window += np.sin(2 * np.pi * (100, 600)[target] * time_s + rng.uniform(0, 7))
    windows, idle = (Windows.of(x.astype(np.float32), WINDOW) for x in (samples, idle))
    return TrainingSet(windows, ("hum", "whine", "clicks"), targets, np.arange(n_windows) // 3 % 4, idle)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "model.safetensors"
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        safetensors.torch.save_file(timm.create_model("test_resnet", zero_init_last=False).state_dict(), path)
    return path


@pytest.fixture(scope="module")
def settings(weights):
    return CwtResnetSettings(**SMALL, weights=weights, learning_rate=0.01)


def global_state():
    numpy_state = np.random.get_state()  # noqa: NPY002
    return (
        torch.get_rng_state().tolist(),
        numpy_state[1].tolist(),
        numpy_state[2],
        random.getstate(),
        torch.get_num_threads(),
        logging.root.manager.disable,
    )


@pytest.fixture(scope="module")
def fitted(settings):
    before = global_state()
    method = CwtResnet.fit(machine(36), settings, seed=0)
    return method, before == global_state()


@pytest.fixture
def method(fitted):
    return fitted[0]


def learn(data, settings, seed=0):
    """The weights and the curves of a training, without the seconds that ONNX takes."""
    hardware = Hardware.find(settings.device, settings.precision)
    with hardware.isolated(1):
        hardware.seed(seed)
        whole = network.build(settings.backbone, settings.weights, SHAPE, 3)
        recipe = recipes.choose(data, SCALOGRAMS, settings, seed)
        checkpoint = Checkpoint.find(data, settings, seed)
        curves, _ = training._learn(whole, data, SCALOGRAMS, recipe, hardware, checkpoint, seed)
    return whole.state_dict(), curves


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


def changed(settings, **changes):
    return CwtResnetSettings(**settings.model_dump() | changes)


def test_three_dozen_windows_teach_it_without_making_it_certain(method):
    unseen = machine(30, seed=1)
    probabilities = method.probabilities(unseen.windows)
    assert np.mean(probabilities.argmax(axis=1) == unseen.targets) > 0.9
    assert 0.55 < probabilities.max(axis=1).mean() < 0.97
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_training_leaves_the_global_state_alone(fitted):
    assert fitted[1]


def test_a_window_does_not_depend_on_its_batch(method):
    windows = machine(7, seed=2).windows
    alone = [method.probabilities(windows.take([row]))[0] for row in range(7)]
    np.testing.assert_array_equal(method.probabilities(windows), alone)


def test_the_curves_survive_storing(method, settings):
    curves = CwtResnet.restore(method.store(), settings, WINDOW).learning_curves
    assert curves == method.learning_curves
    assert curves.training_loss[-1] < curves.training_loss[0] / 2
    assert 1 <= curves.kept_epoch <= len(curves.validation_accuracy) == len(curves.training_loss)


def test_the_graph_holds_no_path_of_this_computer(method):
    assert b"timm" not in method.store().graph


def test_it_predicts_where_pytorch_cannot_be_imported(method, settings, tmp_path):
    data = machine(6, seed=3)
    (tmp_path / "input").write_bytes(pickle.dumps((method.store(), settings, data)))
    script = """
import pickle, sys
sys.modules.update(dict.fromkeys(["torch", "timm", "onnx", "onnxscript"]))
import numpy as np
from millwatch import MillwatchError
from millwatch.methods.cwt_resnet import CwtResnet
stored, settings, data = pickle.load(open("input", "rb"))
np.save("output", CwtResnet.restore(stored, settings, data.windows.format).probabilities(data.windows))
try:
    CwtResnet.fit(data, settings, 0)
except MillwatchError as error:
    print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert 'pip install ".[deep]"' in run.stdout, run.stderr
    np.testing.assert_array_equal(np.load(tmp_path / "output.npy"), method.probabilities(data.windows))


def test_onnx_gives_the_probabilities_of_pytorch_and_eight_bits_nearly(weights):
    whole = network.build("test_resnet", str(weights), SHAPE, 3)
    images = np.random.default_rng(0).normal(size=(8, *SHAPE)).astype(np.float32)
    with torch.no_grad():
        expected = whole(torch.from_numpy(images)).softmax(dim=1).numpy()
    graph = export.to_onnx(whole, SHAPE)
    np.testing.assert_allclose(softmax(Runtime(graph, SHAPE).logits(images), axis=1), expected, atol=1e-5)
    small = export.to_eight_bit(graph, images)
    assert len(small) < len(graph) / 3
    np.testing.assert_allclose(softmax(Runtime(small, SHAPE).logits(images), axis=1), expected, atol=0.03)


def test_eight_bits_are_refused_when_they_change_the_answers(settings, monkeypatch):
    to_eight_bit = export.to_eight_bit
    monkeypatch.setattr(export, "to_eight_bit", lambda graph, images: to_eight_bit(graph, [next(images) * 0]))
    data = replace(machine(24), idle=None)
    method = CwtResnet.fit(data, settings, seed=0)
    assert not method.eight_bit
    assert np.mean(method.probabilities(data.windows).argmax(axis=1) == data.targets) > 0.9


def test_a_missing_idle_recording_is_mentioned_once_a_data_set(settings, caplog):
    samples = next(machine(6).windows.batches())
    first, second = (Windows.of(samples, replace(WINDOW)) for _ in range(2))
    for windows in (first, first.take(np.arange(6)), second):
        with pytest.raises(MillwatchError):
            CwtResnet.fit(replace(machine(6), windows=windows, idle=None), changed(settings, backbone=""), 0)
    assert caplog.text.count("skips the spectral subtraction") == 2


def test_resnet_50_has_the_parameters_of_the_standard_network_and_trains_its_last_stage():
    whole = network.build("resnet50.a1_in1k", "scratch", (3, 64, 64), 3)
    assert sum(weight.numel() for weight in whole.parameters()) == 23_514_179
    _, late = network.early_and_late(whole, (3, 64, 64))
    assert set(late.parameters()) == {*whole.layer4.parameters(), *whole.fc.parameters()}


@pytest.mark.parametrize(
    ("backbone", "shape"),
    [("test_efficientnet", (1, 64, 64)), ("test_convnext", (5, 64, 64)), ("test_vit", (4, 160, 160))],
)
def test_other_backbones_part_into_two_that_equal_the_whole(backbone, shape):
    whole = network.build(backbone, "scratch", shape, 2)
    early, late = network.early_and_late(whole, shape)
    images = torch.rand(2, *shape, generator=torch.Generator().manual_seed(0))
    assert early(images).shape != images.shape
    torch.testing.assert_close(late(early(images)), whole(images))


def test_the_seed_decides_the_weights_whatever_fits_in_memory(settings, monkeypatch):
    data, settings = machine(24), changed(settings, epochs=3)
    first, _ = learn(data, settings)
    assert not same(first, learn(data, settings, seed=1)[0])
    monkeypatch.setattr(feed, "KEPT_BYTES", 20_000)
    assert same(first, learn(data, settings)[0])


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


def test_the_papers_recipe_trains_from_scratch_and_removes_its_checkpoint(tmp_path):
    settings = CwtResnetSettings(
        **SMALL, recipe="paper", weights="scratch", learning_rate=0.05, eight_bit=False, checkpoints=tmp_path
    )
    trained = CwtResnet.fit(machine(30), settings, seed=0)
    unseen = machine(30, seed=1)
    probabilities = CwtResnet.restore(trained.store(), settings, WINDOW).probabilities(unseen.windows)
    assert np.mean(probabilities.argmax(axis=1) == unseen.targets) > 0.8
    assert trained.learning_curves.kept_epoch == 30
    assert not list(tmp_path.iterdir())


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


def test_a_failed_download_gives_the_remedy(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", offline)
    with pytest.raises(MillwatchError, match=r"huggingface.co/timm/resnet18\.a1_in1k .*weights=FILE"):
        network.build("resnet18.a1_in1k", "imagenet", SHAPE, 3)


def test_weights_are_never_unpickled(tmp_path):
    class Toucher:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"conv1.weight": Toucher()}, tmp_path / "weights.pth")
    with pytest.raises(MillwatchError, match="not a file of plain weights"):
        network.build("test_resnet", str(tmp_path / "weights.pth"), SHAPE, 3)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("n_left", [0, 30])
def test_weights_that_lack_a_layer_are_refused(weights, tmp_path, n_left):
    torch.save(dict(list(safetensors.torch.load_file(weights).items())[:n_left]), tmp_path / "part.pth")
    with pytest.raises(MillwatchError, match="not a file of plain weights"):
        network.build("test_resnet", str(tmp_path / "part.pth"), SHAPE, 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"backbone": "resnet5O"}, "no backbone"),
        ({"backbone": "resnet50.no_such_tag"}, "no backbone"),
        ({"backbone": "vit_tiny_patch16_224", "weights": "scratch"}, "image_size=224"),
        ({"weights": "nowhere.safetensors"}, "no such file"),
        ({"device": "cuda:99"}, "no GPU"),
        ({"learning_rate": 1e30}, "diverged"),
    ],
)
def test_a_wrong_setting_is_named(settings, changes, message):
    with pytest.raises(MillwatchError, match=message):
        CwtResnet.fit(machine(12), changed(settings, **changes), seed=0)


@pytest.mark.parametrize(("capability", "dtype"), [((7, 5), torch.float16), ((8, 6), torch.bfloat16)])
def test_a_gpu_is_chosen_with_the_mixed_precision_that_it_has(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert Hardware.find("auto", "auto") == Hardware(torch.device("cuda", 0), dtype)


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
