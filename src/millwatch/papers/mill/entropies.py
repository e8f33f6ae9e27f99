"""The sensitive modes of Figure 9, the entropies of Table 2 and the curves of Figure 11."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import dsp, report
from millwatch.cores import parallel_map
from millwatch.learn.thinning import evenly_spaced
from millwatch.methods.mill_features import EntropyCurves
from millwatch.methods.mill_settings import MillSettings
from millwatch.papers.claims import Verdict, holds
from millwatch.papers.findings import Findings
from millwatch.papers.mill import printed
from millwatch.papers.sample import Sample
from millwatch.report.style import plain

PROPOSED = "adaptive EWT, fuzzy entropy"
COMBINATIONS = {
    "classic EWT, sample entropy": ("classic", "sample"),
    "classic EWT, fuzzy entropy": ("classic", "fuzzy"),
    "adaptive EWT, sample entropy": ("adaptive", "sample"),
    PROPOSED: ("adaptive", "fuzzy"),
}
NO_EWT = "no EWT, fuzzy entropy"

Curves = dict[str, NDArray[np.float64]]
"""By combination, in the shape (n_windows, n_channels, scales)."""

_MOST_DRAWN = 6
_NO_ORDER = "The order of the loads is unknown. Give --labels from the lightest load up."


def entropy_curves(sample: Sample) -> Curves:
    """Compute the curves of every combination. Nothing here is fitted, so all the splits share them."""
    windows, curves = sample.data.windows, {}
    for name, (bands, kind) in {**COMBINATIONS, NO_EWT: ("none", "fuzzy")}.items():
        settings = MillSettings.model_validate({"bands": bands, "entropy": kind})
        extract = EntropyCurves.of(settings, windows.format.rate_hz, None, select=True)
        curves[name] = windows.features(extract, f"Computing features: {name}")
    return curves


def show_modes(findings: Findings, sample: Sample, like_paper: bool) -> None:
    """Show Figure 9. `like_paper` says that the labels are three load states in rising order."""
    windows, channel = sample.data.windows, sample.data.channels.name(0)
    decompose = partial(dsp.ewt, rate_hz=windows.format.rate_hz, n_modes=printed.N_MODES)

    def measure(x: NDArray[np.float32]) -> tuple[float, ...]:
        chosen = dsp.sensitive_modes(x, decompose(x).modes)
        return len(chosen.selected), chosen.selected.sum(), chosen.correlations.max(), float(chosen.threshold)

    measured = pd.DataFrame(
        [row for batch in windows.batches() for row in parallel_map(measure, batch[:, 0])],
        columns=["modes", "sensitive modes", "highest correlation", "threshold"],
    )
    table = measured.groupby(sample.targets).mean()
    table.insert(0, "state", sample.labels)
    table["threshold in the paper"] = printed.THRESHOLDS if like_paper else np.nan
    section = findings.page.section("Correlations and thresholds (Figure 9)")
    caption = (
        f"Means over all the windows of {channel}. The paper has {printed.N_MODES} modes in each state, of "
        f"which {printed.N_SENSITIVE} are sensitive. Here a mode must stand clear of the noise, so there "
        "may be fewer."
    )
    findings.table(section, "thresholds", table, caption, 3, dict.fromkeys(measured.columns[:2], "{:.1f}"))
    shown = sample.labels[:_MOST_DRAWN]
    grid = section.axes(
        "The window of median threshold in each state.", height=2.4 * len(shown), nrows=len(shown), ncols=2
    )
    for target, (label, (left, right)) in enumerate(zip(shown, grid, strict=True)):
        own = measured["threshold"][sample.targets == target].sort_values().index
        x = next(windows.take([own[len(own) // 2]]).batches())[0, 0]
        parts = decompose(x)
        report.plot_ewt_bands(parts, ax=left).set_title(plain(label), loc="left")
        report.plot_mode_correlations(dsp.sensitive_modes(x, parts.modes), ax=right)


def show_table_2(
    findings: Findings, sample: Sample, curves: Curves, is_ordered: bool, like_paper: bool
) -> None:
    own = [curves[PROPOSED][sample.targets == target] for target in range(len(sample.labels))]
    rows: list[tuple[object, ...]] = []
    for index, (label, values) in enumerate(zip(sample.labels, own, strict=True)):
        if like_paper:
            rows.append((label, "paper", *printed.TABLE_2[index], printed.TABLE_2_MEANS[index]))
        five = values[evenly_spaced(len(values), 5), 0, 0]
        rows.append((label, "here", *five, five.mean()))
    section = findings.page.section("Fuzzy entropy by load state (Table 2)")
    columns = ["state", "source", *(f"window {n}" for n in range(1, 6)), "mean"]
    caption = (
        f"Five evenly spaced windows of {sample.data.channels.name(0)}, after the adaptive EWT, at scale 1."
    )
    findings.table(section, "table2", pd.DataFrame(rows, columns=columns), caption, 2)

    means = np.array([values[..., 0].mean(axis=0) for values in own])
    rows = [
        (
            sample.data.channels.name(c),
            label,
            means[i, c],
            own[i][:, c, 0].std(ddof=1),
            dsp.partial_mean(own[i][:, c]).mean(),
        )
        for c in range(means.shape[1])
        for i, label in enumerate(sample.labels)
    ]
    table = pd.DataFrame(
        rows, columns=["channel", "state", "fuzzy entropy", "fuzzy entropy SD", "partial mean of all scales"]
    )
    findings.table(section, "entropy", table, "Means over all the windows.", 2)

    statement = "Fuzzy entropy falls as the load rises: 1.25, 0.93, 0.48."
    if not is_ordered:
        findings.claim("Table 2", statement, Verdict.UNTESTED, _NO_ORDER)
        return
    falls = _falls(curves, sample)[:, 0]
    evidence = ", ".join(
        f"{label} {mean:.2f}" for label, mean in zip(sample.labels, means[:, 0], strict=True)
    )
    if len(falls) > 1:
        evidence += f" on the first channel. It falls on {falls.sum()} of the {len(falls)} channels"
    findings.claim("Table 2", statement, holds(falls.all()), f"Means: {evidence}.")


def _falls(curves: Curves, sample: Sample) -> NDArray[np.bool_]:
    """By channel and scale, whether the mean entropy falls from each state to the next."""
    means = [curves[PROPOSED][sample.targets == target].mean(axis=0) for target in range(len(sample.labels))]
    return np.logical_and.reduce(np.diff(means, axis=0) < 0)


def show_curves(
    findings: Findings, section: report.Section, sample: Sample, curves: Curves, is_ordered: bool
) -> dict[str, int]:
    """Draw Figure 11, and return how many scales of the best channel separate all the states, by combination."""
    caption = f"Mean ± one standard deviation over all the windows of {sample.data.channels.name(0)}."
    grid = section.axes(caption, height=6.4, nrows=2, ncols=2, sharex=True, sharey=True)
    labels = sample.data.table["label"].to_numpy()
    for (name, (_, kind)), ax in zip(COMBINATIONS.items(), grid.flat, strict=True):
        ax.set_title(name[0].upper() + name[1:], loc="left", fontsize="medium")
        report.plot_entropy_curves(curves[name][:, 0], labels, kind=kind, ax=ax)
    apart = {
        name: int(scales_apart(values, sample.targets).sum(axis=-1).max()) for name, values in curves.items()
    }
    n_channels, n_scales = curves[PROPOSED].shape[1:]
    at_best = ", on the best channel" if n_channels > 1 else ""
    statement = "That order holds along the whole curve."
    if is_ordered:
        n_falling = _falls(curves, sample).sum(axis=-1).max()
        evidence = f"The mean falls with the load at {n_falling} of {n_scales} scales{at_best}."
        findings.claim("Figure 11", statement, holds(n_falling == n_scales), evidence)
    else:
        findings.claim("Figure 11", statement, Verdict.UNTESTED, _NO_ORDER)
    findings.claim(
        "Figure 11",
        "With the adaptive EWT and fuzzy entropy, the states' spreads do not overlap.",
        holds(apart[PROPOSED] == n_scales),
        f"The bands of ± 1 SD are all apart at {apart[PROPOSED]} of {n_scales} scales{at_best}.",
    )
    return apart


def scales_apart(curves: NDArray[np.float64], targets: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Where no two classes' bands of mean ± SD overlap.

    >>> scales_apart(np.array([[0, 0], [1, 2], [5, 1], [6, 3]]), np.array([0, 0, 1, 1]))
    array([ True, False])
    """
    own = [curves[targets == target] for target in np.unique(targets)]
    means = np.array([values.mean(axis=0) for values in own])
    sds = np.array([values.std(axis=0, ddof=1) for values in own])
    lows, highs = np.sort(means - sds, axis=0), np.sort(means + sds, axis=0)
    return np.logical_and.reduce(lows[1:] > highs[:-1])
