"""The training loop: epochs of steps, each followed by validation and a checkpoint."""

import math
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from millwatch import progress
from millwatch.errors import MillwatchError
from millwatch.methods.cwt_resnet import scores
from millwatch.methods.cwt_resnet.checkpoint import Checkpoint
from millwatch.methods.cwt_resnet.curves import LearningCurves
from millwatch.methods.cwt_resnet.feed import Feed, batches
from millwatch.methods.cwt_resnet.hardware import Hardware
from millwatch.methods.cwt_resnet.recipes import Recipe

# The closing epochs start from good weights, and must not undo them.
_CLOSING_RATE = 0.5


class Learner:
    """Trains `stages` in place on what `feed` gives."""

    def __init__(
        self,
        stages: nn.Module,
        feed: Feed,
        targets: NDArray[np.intp],
        recipe: Recipe,
        hardware: Hardware,
        seed: int,
    ) -> None:
        self._stages, self._feed, self._targets = stages, feed, targets
        self._recipe, self._hardware, self._seed = recipe, hardware, seed
        self._optimiser = recipe.optimiser(stages.parameters())
        self._scaler = hardware.gradient_scaler()
        self._best: dict[str, Any] = {"loss": math.inf}
        self.curves = LearningCurves()

    def run(self, checkpoint: Checkpoint | None) -> NDArray[np.float64]:
        """Train, and return the kept epoch's logits for the validation windows, which it had never seen."""
        recipe, split = self._recipe, self._recipe.split
        if checkpoint is not None and (state := checkpoint.load()) is not None:
            self._resume(state)
        self._feed.keep_repeated()
        done = len(self.curves.training_loss)
        everything = np.concatenate([split.training, split.validation])
        total = (recipe.epochs - done) * len(split.training) + recipe.closing_epochs * len(everything)
        with progress.task("Training the network", total) as advance:
            for epoch in range(done, recipe.epochs):
                loss, accuracy = self._epoch(split.training, epoch, range(recipe.epochs), 1.0, advance)
                self.curves.training_loss.append(loss)
                self.curves.training_accuracy.append(accuracy)
                self._validate(epoch)
                if checkpoint is not None:
                    checkpoint.save(self._state())
            if "weights" in self._best:
                self._stages.load_state_dict(self._best.pop("weights"))
            held_out = self.logits(split.validation)
            if len(split.test):
                self.curves.test_accuracy = scores.accuracy(
                    self.logits(split.test), self._targets[split.test]
                )

            self._optimiser = recipe.optimiser(self._stages.parameters())
            closing = range(recipe.epochs, recipe.epochs + recipe.closing_epochs)
            for epoch in closing:
                self._epoch(everything, epoch, closing, _CLOSING_RATE, advance)
            self.curves.closing_epochs = len(closing)
        self._optimiser.zero_grad()
        return held_out

    def logits(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return the logits of the windows as they were recorded, in the shape (n_windows, n_classes)."""
        logits = [np.empty((0, self._targets.max() + 1))]
        self._stages.eval()
        for keys in batches(self._feed.keys(rows), self._recipe.batch_size):
            inputs = self._feed(keys)
            with torch.no_grad(), self._hardware.autocast():
                logits.append(self._stages(inputs).float().cpu().numpy())
        return np.concatenate(logits)

    def _epoch(
        self, rows: NDArray[np.intp], epoch: int, phase: range, rate: float, advance: Callable[[float], None]
    ) -> tuple[float, float]:
        """One pass over `rows`, as one of the epochs of `phase`. Gives its loss and accuracy."""
        recipe = self._recipe
        # Seeded by the epoch, so that a resumed run goes on exactly as an unbroken one.
        rng = np.random.default_rng([self._seed, epoch])
        self._hardware.seed(int(rng.integers(1 << 32)))
        rows = rng.permutation(rows)
        targets = self._targets[rows]
        weights = (
            scores.balancing_weights(targets) * len(rows) if recipe.balances_classes else np.ones(len(rows))
        )
        # Batches of nearly equal size: a last one of a single window would upset batch normalisation.
        n_steps = min(math.ceil(len(rows) / recipe.batch_size), len(rows) // 2)
        logits = []
        for step, batch in enumerate(np.array_split(np.arange(len(rows)), n_steps)):
            done = (phase.index(epoch) + (step + 0.5) / n_steps) / len(phase)
            for group in self._optimiser.param_groups:
                group["lr"] = rate * recipe.learning_rate(done)
            inputs = self._feed(self._feed.keys(rows[batch], epoch))
            if recipe.distortion is not None:
                inputs = self._hardware.put(recipe.distortion(inputs, rng))
            logits.append(self._step(inputs, targets[batch], weights[batch]))
            advance(len(batch))
        met = np.concatenate(logits, dtype=np.float64)
        return scores.loss(met, targets), scores.accuracy(met, targets)

    def _step(self, inputs: torch.Tensor, targets: NDArray[np.intp], weights: NDArray[np.float64]) -> NDArray:
        self._stages.train()
        with self._hardware.autocast():
            logits = self._stages(inputs).float()
        losses = functional.cross_entropy(
            logits,
            torch.as_tensor(targets, dtype=torch.int64, device=logits.device),
            reduction="none",
            label_smoothing=self._recipe.label_smoothing,
        )
        self._optimiser.zero_grad()
        self._scaler.scale((losses * losses.new_tensor(weights)).mean()).backward()
        self._scaler.step(self._optimiser)
        self._scaler.update()
        return _finite(logits.detach().cpu().numpy())

    def _validate(self, epoch: int) -> None:
        rows, curves = self._recipe.split.validation, self.curves
        if len(rows):
            logits, targets = _finite(self.logits(rows)), self._targets[rows]
            curves.validation_loss.append(scores.loss(logits, targets))
            curves.validation_accuracy.append(scores.accuracy(logits, targets))
            if self._recipe.keeps_best:
                # The loss is taken after calibration, since the plain loss favours early epochs with low confidence.
                _, loss = scores.calibrated(logits, targets)
                if loss > self._best["loss"]:
                    return
                self._best = {"loss": loss, "weights": deepcopy(self._stages.state_dict())}
        curves.kept_epoch = epoch + 1

    def _state(self) -> dict[str, Any]:
        return {
            "weights": self._stages.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "scaler": self._scaler.state_dict(),
            "best": self._best,
            "curves": self.curves.model_dump(),
        }

    def _resume(self, state: dict[str, Any]) -> None:
        self._stages.load_state_dict(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        if state["scaler"]:
            self._scaler.load_state_dict(state["scaler"])
        self._best, self.curves = state["best"], LearningCurves.model_validate(state["curves"])


def _finite(logits: NDArray) -> NDArray:
    if not np.isfinite(logits).all():
        raise MillwatchError(
            "The network's training diverged. Lower learning_rate, or set precision=float32."
        )
    return logits
