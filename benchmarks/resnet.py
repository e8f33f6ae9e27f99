"""The time and memory that `cwt-resnet` takes to train, and its speed beside a chain of its peers.

    python benchmarks/resnet.py [--model FILE]

It needs the `peers` and `deep` extras. The default recipe trains on 1,540 simulated windows in a process of
its own. With `--model`, the model is kept in FILE, and training is skipped if FILE is already there.

Both sides then classify one window of 3 × 10,240 samples as a 224 × 224 image, with a ResNet-50. The peer is
noisereduce, ssqueezepy at the same scales without padding, and eager PyTorch in float32, in its faster
memory layout. Ours is the whole of `Model.predict`, with its checks of the sensors and its table.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import torch
from scipy.special import softmax
from timing import Table, best_seconds, peak_memory_mb

import millwatch
from millwatch import dsp
from millwatch.methods.cwt_resnet import export, network
from millwatch.methods.cwt_resnet.runtime import Runtime
from millwatch.simulate import Crusher, write_crusher

RATE_HZ = 10_240
SHAPE = (3, 224, 224)
TRAIN = """
import sys, millwatch
millwatch.train(sys.argv[1], "cwt-resnet", labels="coal,iron,wood").save(sys.argv[2])
"""

timed = partial(best_seconds, budget_s=2.0)


def quick_model(model_file: Path) -> Path:
    """Save a ResNet-50 that has seen 12 windows once. It runs as the default's does, in 8 bits, and knows nothing."""
    in_eight_bits(barely_trained()).save(model_file)
    return model_file


def barely_trained() -> millwatch.Model:
    with tempfile.TemporaryDirectory() as folder:
        for label in ("coal", "iron", "wood", "idle"):
            Path(folder, label).mkdir()
            for seed in range(2):
                run = Crusher(seed).run(2, **({} if label == "idle" else {label: True}))
                soundfile.write(Path(folder, label, f"{seed}.wav"), run.samples.T, RATE_HZ, "FLOAT")
        settings = {"epochs": 1, "closing_epochs": 0, "eight_bit": False}
        return millwatch.train(folder, "cwt-resnet", labels="coal,iron,wood", settings=settings)


def images_of(model: millwatch.Model, n_windows: int) -> np.ndarray:
    method, samples = model.estimator.classifier, crushing(n_windows).samples
    return method.scale(method.scalograms(np.stack(np.split(samples, n_windows, axis=1))))


def in_eight_bits(model: millwatch.Model) -> millwatch.Model:
    method = model.estimator.classifier
    runtime = Runtime(export.to_eight_bit(method.runtime.graph, images_of(model, 2)), SHAPE)
    method = replace(method, runtime=runtime, eight_bit=True)
    return replace(model, estimator=replace(model.estimator, classifier=method))


def crushing(duration_s: float, coal: bool = True) -> millwatch.Recording:
    crusher = Crusher(seed=1)
    samples = crusher.run(duration_s, coal=coal).samples.astype(np.float32)
    return millwatch.Recording(samples, RATE_HZ, crusher.channel_names)


def train(folder: Path, model_file: Path) -> None:
    manifest = write_crusher(folder, continuous_runs=0)
    start = time.perf_counter()
    memory_mb = peak_memory_mb("-c", TRAIN, str(manifest), str(model_file))
    table = Table("Training the default recipe on 1,540 simulated windows")
    table.at_most("time", (time.perf_counter() - start) / 60, 15, " min")
    table.at_most("peak memory", memory_mb, 4000, " MB")


def resnet_50() -> torch.nn.Module:
    return network.build("resnet50.a1_in1k", "imagenet", SHAPE, 3)


def peer_seconds() -> float:
    import noisereduce
    import ssqueezepy

    window, idle = crushing(1).samples, crushing(1, coal=False).samples
    resnet = resnet_50()
    wavelet = ssqueezepy.Wavelet(("gmw", {"gamma": 3, "beta": 20, "dtype": "float32"}))
    peaks_hz = dsp.morse_bank(RATE_HZ, rate_hz=RATE_HZ).frequencies_hz
    scales = (20 / 3) ** (1 / 3) * RATE_HZ / (2 * np.pi * peaks_hz)

    @torch.inference_mode()
    def classify(layout: torch.memory_format) -> torch.Tensor:
        # noisereduce averages the channels of a noise, so each sensor needs a call of its own.
        clean = [
            noisereduce.reduce_noise(samples, RATE_HZ, stationary=True, y_noise=noise)
            for samples, noise in zip(window, idle, strict=True)
        ]
        coefficients, _ = ssqueezepy.cwt(np.array(clean), wavelet, scales=scales, padtype=None)
        image = torch.nn.functional.adaptive_max_pool2d(torch.from_numpy(np.abs(coefficients)), SHAPE[1:])
        return resnet(image[None].log1p().contiguous(memory_format=layout)).softmax(dim=1)

    seconds = []
    for layout in (torch.contiguous_format, torch.channels_last):
        resnet.to(memory_format=layout)
        seconds.append(timed(partial(classify, layout)))
    return min(seconds)


def beside_peers(table: Table) -> None:
    """One window beside the peers. The time depends on the network's shape, not on what it has learnt."""
    in_float = barely_trained()
    model = in_eight_bits(in_float)
    # Ours first: the peers' OpenMP threads spin for a while after they finish.
    ours_s, float_s = (timed(partial(each.predict, crushing(1))) for each in (model, in_float))
    many_s, peer_s = timed(partial(model.predict, crushing(40))) / 40, peer_seconds()
    table.ratio("cwt-resnet, a window of 3 channels", ours_s, "the peers", peer_s, must=4)
    table.note("  where 8 bits are refused", f"{float_s * 1e3:.3f} ms; {peer_s / float_s:.1f}x")
    table.note("  each window of a longer recording", f"{many_s * 1e3:.3f} ms; {peer_s / many_s:.1f}x")


def describe(model_file: Path) -> None:
    model, resnet = millwatch.load_model(model_file), resnet_50()
    table, images = Table("The network"), images_of(model, 8)
    bits = 8 if model.estimator.classifier.eight_bit else 32
    table.note("model file", f"{model_file.stat().st_size / 1e6:.1f} MB, in {bits} bits")
    table.note("parameters", f"{sum(weight.numel() for weight in resnet.parameters()):,}")
    with torch.inference_mode():
        expected = resnet(torch.from_numpy(images)).softmax(dim=1).numpy()
    error = np.abs(
        softmax(Runtime(export.to_onnx(resnet, SHAPE), SHAPE).logits(images), axis=1) - expected
    ).max()
    table.at_most("largest difference in probability, ONNX against PyTorch", error, 1e-5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path, help="where to keep the trained model")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model_file = options.model or Path(folder, "crusher.mw")
        if not model_file.exists():
            train(Path(folder, "crusher"), model_file)
        describe(model_file)
    beside_peers(Table("Classifying a window"))


if __name__ == "__main__":
    main()
