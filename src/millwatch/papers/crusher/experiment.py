"""`reproduce crusher`: the paper's experiments, from the data to the page."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from millwatch import extras, simulate
from millwatch.dsp.signals import count
from millwatch.methods.cwt_resnet.settings import SCRATCH, CwtResnetSettings
from millwatch.model.estimator import resolve_settings
from millwatch.model.labels import Role
from millwatch.model.training.segments import Data, select
from millwatch.papers.crusher import protocol
from millwatch.papers.crusher.signals import show_signals
from millwatch.papers.findings import Findings, Paper, output_folder
from millwatch.papers.sample import FEWEST_WINDOWS, Sample
from millwatch.recordings.channels import ChannelChoice
from millwatch.wording import counted

_PAPER = Paper(
    "crusher",
    "The crusher paper's experiments",
    "Feeding Material Identification for a Crusher Based on Deep Learning for Status Monitoring and Fault Diagnosis",
    {
        "CWT": "continuous wavelet transform, which turns a signal into an image, its scalogram",
        "ResNet": "residual network, a convolutional neural network that classifies images",
        "cwt-resnet": "this paper's method in millwatch",
        "Epoch": "one pass of training over all the images",
        "AdamW": "the rule by which training changes the network's weights",
        "F1": "the harmonic mean of precision and sensitivity",
    },
)
_REDUCED = {"image_size": 128, "batch_size": 32}
_FULL = {"recipe": "paper"}
_REDUCED_REPEATS, _FULL_REPEATS = 3, 20
_PAPER_SIZE, _PAPER_MATERIALS = 600, 3


def reproduce_crusher(
    data: Data | None = None,
    *,
    out: str | os.PathLike[str],
    full: bool = False,
    repeats: int | None = None,
    per_label: int | None = None,
    window_s: float = 1.0,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    labels: str | Sequence[str] | None = None,
    idle: str | os.PathLike[str] | None = None,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
) -> Findings:
    """Run the crusher paper's experiments on `data`, or the simulator, and write them into the folder `out`.

    Each finished training is kept in `out`, and is used again only for the same data, settings and seed.

    Parameters
    ----------
    full
        Whether to run the paper's recipe and its 20 repeats, which need a GPU. The default is reduced to fit a CPU.
    repeats
        How often each network is trained on each scheme of splitting.
    per_label
        The most windows of a material. By default 600, and fewer for more than three materials.
    settings
        The settings of `cwt-resnet`, by name.

    The other parameters are those of `millwatch.train`.

    Returns
    -------
    Findings
        The tables, and a verdict on each of the paper's claims. Print it for a summary.
    """
    folder = output_folder(out, data)
    given = {**(_FULL if full else _REDUCED), **(settings or {})}
    resolved = cast(CwtResnetSettings, resolve_settings(["cwt-resnet"], given)["cwt-resnet"])
    usual_repeats = _FULL_REPEATS if full else _REDUCED_REPEATS
    repeats = count("repeats", usual_repeats if repeats is None else repeats)
    extras.require("Training cwt-resnet", "deep", "torch", "timm")
    from millwatch.papers.crusher.results import train_all
    from millwatch.papers.crusher.tables import show_tables

    with tempfile.TemporaryDirectory() as scratch:
        source = simulate.write_crusher(scratch, seed=seed, continuous_runs=0) if data is None else data
        segments = [
            replace(segment, wanted=segment.wanted and segment.role != Role.IDLE)
            for segment in select(source, labels=labels, idle=idle).segments
        ]
        sample = Sample.load(segments, window_s, rate_hz, channels)
    if per_label is None:
        per_label = max(
            FEWEST_WINDOWS, _PAPER_SIZE * _PAPER_MATERIALS // max(_PAPER_MATERIALS, len(sample.labels))
        )
    sample = sample.draw(per_label, seed)
    rounds = protocol.rounds(sample, repeats, seed)

    findings = Findings.start(_PAPER, folder, sample, data)
    findings.warn(round.optimism for round in rounds)
    findings.page.points += [_protocol(resolved, repeats), ("Splits", _SPLITS)]
    show_signals(findings, sample, resolved, seed)
    show_tables(findings, sample, train_all(sample, rounds, resolved, folder / "crusher-trainings"))
    findings.write()
    return findings


_SPLITS = (
    "The random split is the paper's: windows at random, 7 : 2 : 1, so a recording lies on both sides. The "
    "grouped split trains on two thirds of the groups and validates on the others, as a plant must."
)


def _protocol(settings: CwtResnetSettings, repeats: int) -> tuple[str, str | list[str]]:
    """How this run differs from the paper's Table 6 and its 20 repeats."""
    changes = []
    if repeats != _FULL_REPEATS:
        changes.append(f"{counted(repeats, 'repeat')} of each training, not {_FULL_REPEATS}.")
    if settings.image_size != 224:
        changes.append(f"Images of {settings.image_size} pixels a side, not 224.")
    if settings.recipe == "quick":
        stages = "every stage" if settings.weights == SCRATCH else "only the last stage"
        changes.append(
            f"The quick recipe of cwt-resnet, not Table 6: it trains {stages}, with AdamW, on log "
            "magnitudes, and varies time, gain and noise where the paper flips and rotates."
        )
        if settings.epochs is None:
            changes.append(f"{protocol.QUICK_EPOCHS} epochs, or more where the windows are few, not 30.")
    told = {"recipe", "image_size", "device", "threads", "checkpoints", "eight_bit", "closing_epochs"}
    if others := settings.model_dump(exclude_defaults=True, exclude=told):
        changes.append(f"Settings: {', '.join(f'{name}={value}' for name, value in others.items())}.")
    if not changes:
        return "Protocol", f"The paper's: the recipe of Table 6, {_FULL_REPEATS} times."
    return "How it is reduced", [*changes, "--full, with no other option, runs the paper's protocol."]
