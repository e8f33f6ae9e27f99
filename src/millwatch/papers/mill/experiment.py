"""`reproduce mill`: the paper's experiments, from the data to the page."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace

from millwatch import extras, simulate
from millwatch.dsp.signals import count
from millwatch.errors import about
from millwatch.model.training.segments import Data, select
from millwatch.papers.findings import Findings, Paper, output_folder
from millwatch.papers.mill import contest, decompositions, entropies
from millwatch.papers.mill.states import rising_order
from millwatch.papers.sample import Sample
from millwatch.recordings.channels import ChannelChoice

_PAPER = Paper(
    "mill",
    "The ball-mill paper's experiments",
    "Load State Identification Method for Ball Mills Based on Improved EWT, Multiscale Fuzzy Entropy and "
    "AEPSO_PNN Classification",
    {
        "EWT": "empirical wavelet transform, which splits a signal into bands, called modes",
        "EMD": "empirical mode decomposition, an older way to split it",
        "MFE": "multiscale fuzzy entropy, a measure of how irregular a signal is",
        "PNN": "probabilistic neural network, a classifier",
        "AEPSO": "adaptive evolution particle swarm optimisation, which tunes the PNN's width σ",
        "BP network": "a neural network that is trained by back-propagation",
        "RMS": "root mean square",
    },
)


def reproduce_mill(
    data: Data | None = None,
    *,
    out: str | os.PathLike[str],
    per_label: int = 100,
    repeats: int = 3,
    window_s: float = 1.0,
    seed: int = 0,
    labels: str | Sequence[str] | None = None,
    rate_hz: float | None = None,
    channels: ChannelChoice = None,
) -> Findings:
    """Run the mill paper's experiments on `data`, or the simulator, and write them into the folder `out`.

    Parameters
    ----------
    per_label
        The most windows of a load state, drawn at random. The paper has 100.
    repeats
        How often the windows are halved, at random and by group.
    labels
        The labels to use. If neither levels nor names give the order of the loads, list them from the lightest up.

    The other parameters are those of `millwatch.train`.

    Returns
    -------
    Findings
        The tables, and a verdict on each of the paper's claims. Print it for a summary.
    """
    folder, repeats = output_folder(out, data), count("repeats", repeats)
    if data is None:
        extras.require("Table 1", "papers", "PyEMD")
    with tempfile.TemporaryDirectory() as scratch:
        segments = select(
            simulate.write_mill(scratch, seed=seed) if data is None else data, labels=labels
        ).segments
        sample = Sample.load([s for s in segments if s.wanted], window_s, rate_hz, channels)
    order = rising_order(segments, labels)
    sample = replace(sample, labels=order or sample.labels).draw(per_label, seed)
    like_paper = order is not None and len(order) == 3
    folds = list(contest.halves(sample, repeats, seed))
    with about(f"--window {window_s:g}"):
        curves = entropies.entropy_curves(sample)
    results = contest.run_contest(sample, curves, folds, seed)

    findings = Findings.start(_PAPER, folder, sample, data)
    findings.warn(fold.optimism for fold in folds)
    page = findings.page
    page.points.append(("Splits", f"{contest.SPLITS_TEXT} Repeats: {repeats}."))
    if order is not None:
        page.points.append(("Rising load", f"Taken as: {', '.join(order)}."))
    decompositions.show_equation_12(findings, seed)
    entropies.show_modes(findings, sample, like_paper)
    decompositions.show_table_1(findings, seed)
    entropies.show_table_2(findings, sample, curves, order is not None, like_paper)
    section = page.section("Four combinations of EWT and entropy (Figure 11)")
    apart = entropies.show_curves(findings, section, sample, curves, order is not None)
    contest.show_combinations(findings, section, results, apart)
    contest.show_table_3(findings, results)
    findings.write()
    return findings
