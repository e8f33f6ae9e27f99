"""From labelled windows to a graph that is ready to predict."""

import logging
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from torch import nn

from millwatch import progress
from millwatch.learn.thinning import evenly_spaced, thinned
from millwatch.methods.cwt_resnet import export, network, recipes, scores
from millwatch.methods.cwt_resnet.checkpoint import Checkpoint
from millwatch.methods.cwt_resnet.curves import LearningCurves
from millwatch.methods.cwt_resnet.feed import Feed
from millwatch.methods.cwt_resnet.hardware import Hardware
from millwatch.methods.cwt_resnet.images import PixelScale, Scalograms
from millwatch.methods.cwt_resnet.learner import Learner
from millwatch.methods.cwt_resnet.runtime import Runtime
from millwatch.methods.cwt_resnet.settings import CwtResnetSettings
from millwatch.methods.method import TrainingSet

_RANGE_WINDOWS, _CHECK_WINDOWS = 32, 200
# What 8 bits may cost: in balanced accuracy, and in the mean share of probability that changes class.
_MOST_ACCURACY_LOST, _MOST_PROBABILITY_MOVED = 0.01, 0.05

_log = logging.getLogger("millwatch")


@dataclass(frozen=True, eq=False)
class Trained:
    scale: PixelScale
    runtime: Runtime
    temperature: float
    eight_bit: bool
    curves: LearningCurves


def train(data: TrainingSet, scalograms: Scalograms, settings: CwtResnetSettings, seed: int) -> Trained:
    """Train a network by the recipe in `settings`, calibrate it, and turn it into ONNX."""
    hardware = Hardware.find(settings)
    with hardware.isolated():
        hardware.seed(seed)
        whole = network.build(settings.backbone, settings.weights, scalograms.shape, len(data.classes))
        if settings.recipe == "paper" and hardware.device.type == "cpu":
            _log.info("With no GPU the paper's recipe can take hours. The default recipe takes minutes.")
        checkpoint = Checkpoint.find(data, settings, seed)
        recipe = recipes.choose(data, scalograms, settings, seed)
        curves, held_out = _learn(whole, data, scalograms, recipe, hardware, checkpoint, seed)
        with progress.task("Writing the network as ONNX", None):
            runtime = Runtime(export.to_onnx(whole, scalograms.shape), scalograms.shape)

    temperature, small = 1.0, None
    if len(held_out):
        if recipe.keeps_best:
            temperature, _ = scores.calibrated(held_out, data.targets[recipe.split.validation])
        if settings.eight_bit:
            small = _in_eight_bits(runtime, data, scalograms, recipe, held_out, temperature)
    if checkpoint is not None:
        checkpoint.discard()
    return Trained(recipe.scale, small or runtime, temperature, small is not None, curves)


def _learn(
    whole: nn.Module,
    data: TrainingSet,
    scalograms: Scalograms,
    recipe: recipes.Recipe,
    hardware: Hardware,
    checkpoint: Checkpoint | None,
    seed: int,
) -> tuple[LearningCurves, NDArray[np.float64]]:
    """Train `whole` in place. The kept views and the optimiser's state are freed on return."""
    frozen, stages = network.frozen_and_trained(
        whole, scalograms.shape, hardware.device, freeze=bool(recipe.views)
    )
    feed = Feed(data.windows, scalograms, recipe, frozen, hardware, seed)
    learner = Learner(stages, feed, data.targets, recipe, hardware, seed)
    held_out = learner.run(checkpoint)
    return learner.curves, held_out


def _in_eight_bits(
    full: Runtime,
    data: TrainingSet,
    scalograms: Scalograms,
    recipe: recipes.Recipe,
    held_out: NDArray[np.float64],
    temperature: float,
) -> Runtime | None:
    """The graph in 8 bits, unless that changes its answers on the validation windows."""
    split = recipe.split
    typical = data.windows.take(thinned(split.training, _RANGE_WINDOWS))
    checked = evenly_spaced(len(held_out), _CHECK_WINDOWS)
    rows, before, errors = split.validation[checked], held_out[checked], []
    with progress.task("Trying the network in 8 bits", len(rows)) as advance:
        images = (image for batch in scalograms.batches(typical) for image in recipe.scale(batch))
        small = Runtime(export.to_eight_bit(full.graph, images), scalograms.shape)
        if len(small.graph) > len(full.graph) / 2:  # A network with few convolutions gains nothing.
            return None
        for batch in map(recipe.scale, scalograms.batches(data.windows.take(rows))):
            errors.append(small.logits(batch) - full.logits(batch))
            advance(len(batch))
    # The closing epochs trained on these windows. So the rounding errors are added to the logits from before them.
    after = before + np.concatenate(errors)
    lost = scores.accuracy(before, data.targets[rows]) - scores.accuracy(after, data.targets[rows])
    moved = (
        np.abs(softmax(after / temperature, axis=1) - softmax(before / temperature, axis=1)).sum(1).mean() / 2
    )
    _log.debug("In 8 bits, balanced accuracy falls by %.3f and probabilities move by %.3f.", lost, moved)
    return small if lost <= _MOST_ACCURACY_LOST and moved <= _MOST_PROBABILITY_MOVED else None
