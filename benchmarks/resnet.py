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

import noisereduce
import numpy as np
import ssqueezepy
import timm
import torch
from scipy.special import softmax
from timing import Table, best_seconds, peak_memory_mb

import millwatch
from millwatch import dsp
from millwatch.methods.cwt_resnet import export
from millwatch.methods.cwt_resnet.runtime import Runtime
from millwatch.simulate import Crusher, write_crusher

RATE_HZ = 10_240
SHAPE = (3, 224, 224)
TRAIN = """
import sys, millwatch
millwatch.train(sys.argv[1], "cwt-resnet", labels="coal,iron,wood").save(sys.argv[2])
"""

timed = partial(best_seconds, budget_s=4.0)


def train(folder: Path, model_file: Path) -> None:
    manifest = write_crusher(folder, continuous_runs=0)
    start = time.perf_counter()
    memory_mb = peak_memory_mb("-c", TRAIN, str(manifest), str(model_file))
    table = Table("Training the default recipe on 1,540 simulated windows")
    table.at_most("time", (time.perf_counter() - start) / 60, 15, " min")
    table.at_most("peak memory", memory_mb, 4000, " MB")


def peer_seconds(window: np.ndarray, idle: np.ndarray, network: torch.nn.Module) -> float:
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
        return network(image[None].log1p().contiguous(memory_format=layout)).softmax(dim=1)

    seconds = []
    for layout in (torch.contiguous_format, torch.channels_last):
        network.to(memory_format=layout)
        seconds.append(timed(partial(classify, layout)))
    return min(seconds)


def predict(model_file: Path) -> None:
    crusher = Crusher(seed=1)
    idle, window, minute = (
        crusher.run(duration_s, coal=coal).samples.astype(np.float32)
        for duration_s, coal in ((1, False), (1, True), (60, True))
    )
    one, many = (millwatch.Recording(samples, RATE_HZ, crusher.channel_names) for samples in (window, minute))
    model = millwatch.load_model(model_file)
    method = model.estimator.classifier
    network = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=3).eval()
    runtime = Runtime(export.to_onnx(network, SHAPE), SHAPE)
    in_float = replace(model, estimator=replace(model.estimator, classifier=replace(method, runtime=runtime)))

    # Ours first: the peers' OpenMP threads spin for a while after they finish.
    ours_s, float_s, minute_s = (
        timed(partial(which.predict, what)) for which, what in ((model, one), (in_float, one), (model, many))
    )
    peer_s = peer_seconds(window, idle, network)
    table = Table("Classifying a window of 3 channels")
    bits = 8 if method.eight_bit else 32
    table.ratio(f"cwt-resnet, as trained ({bits} bits)", ours_s, "the peers", peer_s, must=2.5, aim=5)
    table.ratio("where 8 bits are refused (32 bits)", float_s, "the peers", peer_s, must=2.5, aim=5)
    table.note("each window of a minute's recording", f"{minute_s / 60 * 1e3:.3f} ms")
    table.note("model file", f"{model_file.stat().st_size / 1e6:.1f} MB")

    images = method.scale(method.scalograms(np.stack(np.split(minute, 60, axis=1)[:8])))
    with torch.inference_mode():
        expected = network(torch.from_numpy(images)).softmax(dim=1).numpy()
    error = np.abs(softmax(runtime.logits(images), axis=1) - expected).max()
    table.at_most("largest difference in probability, ONNX against PyTorch", error, 1e-5)
    table.note("parameters", f"{sum(weight.numel() for weight in network.parameters()):,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", type=Path, help="where to keep the trained model")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model_file = options.model or Path(folder, "crusher.mw")
        if not model_file.exists():
            train(Path(folder, "crusher"), model_file)
        predict(model_file)


if __name__ == "__main__":
    main()
