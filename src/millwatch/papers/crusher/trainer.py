"""Trains the networks of one round, which share their images and the output of the frozen stages."""

import hashlib
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from millwatch import __version__
from millwatch.learn.folds import Holdout
from millwatch.methods.cwt_resnet import network, recipes
from millwatch.methods.cwt_resnet.checkpoint import Checkpoint, training_identity
from millwatch.methods.cwt_resnet.feed import Feed
from millwatch.methods.cwt_resnet.hardware import Hardware
from millwatch.methods.cwt_resnet.images import Scalograms, idle_spectrum
from millwatch.methods.cwt_resnet.learner import Learner
from millwatch.methods.cwt_resnet.settings import CwtResnetSettings
from millwatch.papers.crusher.outcomes import Outcome
from millwatch.papers.crusher.protocol import QUICK_EPOCHS, Round
from millwatch.papers.sample import Sample

_VIEWS = 2


class Trainer:
    """Trains one round's networks. What they share comes from the round's training part, so nothing leaks.

    No epoch is chosen by validation, as none is in the paper, so the validation windows are truly held out.
    """

    def __init__(self, sample: Sample, round: Round, settings: CwtResnetSettings, folder: Path) -> None:
        self._sample, self._round, self._settings, self._folder = sample, round, settings, folder
        self._hardware = Hardware.find(settings)
        self._scalograms = Scalograms.of(sample.data.windows.format, idle_spectrum(round.idle), settings)

    def path(self, split: Holdout) -> Path:
        """Where this training's outcome lies: a name that no other data, split or settings would give."""
        return self._folder / f"{_digest(self._identity, split)}.json"

    def train(self, split: Holdout) -> Outcome:
        """Train one network, resuming from its last epoch under the paper's recipe, and keep the outcome."""
        hardware, seed, path = self._hardware, self._round.seed, self.path(split)
        checkpoint = Checkpoint(path.with_suffix(".checkpoint")) if self._settings.recipe == "paper" else None
        present = np.unique(self._sample.targets[np.concatenate([split.training, split.validation])])
        # The windows of other materials are never asked for, so any class will do for them.
        targets = np.searchsorted(present, self._sample.targets).clip(max=len(present) - 1)
        with hardware.isolated():
            recipe, feed, blank = self._shared
            hardware.seed(seed)
            whole = deepcopy(blank)
            whole.reset_classifier(len(present))
            stages = self._parted(whole, recipe)[1]
            recipe = replace(recipe, split=replace(split, test=split.test[:0]))
            if self._settings.recipe == "quick" and self._settings.epochs is None:
                # Otherwise the small data sizes would measure how long a network trains.
                least = recipes.least_epochs(len(split.training), recipe.batch_size)
                recipe = replace(recipe, epochs=max(QUICK_EPOCHS, least))
            learner = Learner(stages, feed, targets, recipe, hardware, seed)
            logits = np.concatenate([learner.run(checkpoint), learner.logits(split.test)])
        outcome = Outcome(
            curves=learner.curves,
            rows=[*split.validation.tolist(), *split.test.tolist()],
            answers=present[logits.argmax(axis=1)].tolist(),
        )
        outcome.save(path)
        if checkpoint is not None:
            checkpoint.discard()
        return outcome

    @cached_property
    def _identity(self) -> str:
        everything = self._sample.training_set(np.arange(len(self._sample.targets)), self._round.idle)
        identity = training_identity(everything, self._settings, self._round.seed)
        return _digest(identity + __version__, self._round.split)

    @cached_property
    def _shared(self) -> tuple[recipes.Recipe, Feed, Any]:
        """The recipe and the views of the whole round, and the network as it is before training."""
        settings, split, seed = self._settings, self._round.split, self._round.seed
        self._hardware.seed(seed)
        blank = network.build(settings.backbone, settings.weights, self._scalograms.shape, 2)
        training = self._sample.training_set(split.training, self._round.idle)
        recipe = recipes.choose(training, self._scalograms, settings, seed)
        recipe = replace(
            recipe,
            split=replace(split, validation=np.concatenate([split.validation, split.test])),
            views=recipe.views and _VIEWS,
            keeps_best=False,
            closing_epochs=0,
        )
        frozen = self._parted(deepcopy(blank), recipe)[0]
        windows = self._sample.data.windows
        return recipe, Feed(windows, self._scalograms, recipe, frozen, self._hardware, seed), blank

    def _parted(self, whole: Any, recipe: recipes.Recipe) -> tuple[nn.Module, nn.Module]:
        return network.frozen_and_trained(
            whole, self._scalograms.shape, self._hardware.device, freeze=bool(recipe.views)
        )


def _digest(name: str, split: Holdout) -> str:
    rows = split.training.tolist(), split.validation.tolist(), split.test.tolist()
    return hashlib.sha256(repr((name, rows)).encode()).hexdigest()[:24]
