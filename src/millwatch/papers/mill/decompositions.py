"""The experiments that need a clean reference: the test signal of Eq. 12, and Table 1."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import dsp, progress, report, simulate
from millwatch.papers.claims import Lead, Verdict, reaches, worst
from millwatch.papers.findings import NO_CLEAN_REFERENCE, Findings
from millwatch.papers.mill import printed
from millwatch.simulate.trend_and_tones import snr_db

_RULES = ("classic", "adaptive")
_COMPONENTS, _HALVES = ["trend", "17 Hz", "28 then 32 Hz"], ["28 Hz alone", "32 Hz alone"]
_FIGURE_3_MODES = 5
_DRAWS, _RUNS = 100, 10


def show_equation_12(findings: Findings, seed: int) -> None:
    signals = [simulate.paper_signal(seed=seed + draw) for draw in range(_DRAWS)]
    columns = [*_COMPONENTS, *_HALVES, "SNR after (dB)"]
    classic, adaptive = (
        pd.DataFrame([_coincidence(signal, rule) for signal in signals], columns=columns) for rule in _RULES
    )
    section = findings.page.section("The test signal (Eq. 12, Figure 3)").text(
        f"The paper's own formula in white noise at 3 dB, split into at most {_FIGURE_3_MODES} modes. "
        "It uses no recording."
    )
    rows = [
        ("classic EWT", *classic.mean()),
        ("adaptive EWT", *adaptive.mean()),
        ("adaptive EWT, in the paper", *[printed.COINCIDENCE] * (len(columns) - 1), np.nan),
    ]
    caption = (
        "Each component's correlation with the mode that follows it best, and the signal-to-noise ratio of "
        f"the sensitive modes' sum: means of {_DRAWS} draws of the noise. The tone that steps from 28 to "
        "32 Hz may also be followed by two neighbouring modes, as in the paper."
    )
    findings.table(section, "equation12", pd.DataFrame(rows, columns=["method", *columns]), caption, 2)
    caption = "The first draw: its bands up to 60 Hz, and its modes."
    grid = section.axes(caption, height=6, nrows=2, ncols=2, height_ratios=(2, 3))
    for rule, (upper, lower) in zip(_RULES, grid.T, strict=True):
        parts = _decomposed(signals[0], rule)
        report.plot_ewt_bands(parts, ax=upper).set_xlim(0, 60)
        upper.set_title(f"{rule.capitalize()} EWT", loc="left")
        report.plot_ewt_modes(parts, ax=lower)

    for statement, names in (
        ("On Eq. 12, the adaptive EWT's modes follow each component to about 90 %.", _COMPONENTS),
        ("On Eq. 12, it splits the third component into a mode of 28 Hz and one of 32 Hz.", _HALVES),
    ):
        means = {name: Lead.of(adaptive[name]) for name in names}
        verdict = worst(reaches(round(m.mean, 1), m.high, printed.COINCIDENCE) for m in means.values())
        evidence = ", ".join(f"{m.mean:.2f} with {name}" for name, m in means.items())
        findings.claim("§2.1.3", statement, verdict, f"Correlations of {evidence}.")
    ours, theirs = (table[_COMPONENTS].mean(axis=1) for table in (adaptive, classic))
    lead = Lead.of(ours - theirs)
    findings.claim(
        "§2.1.3",
        "On Eq. 12, the adaptive EWT follows the components better than the classic one.",
        lead.verdict,
        f"A mean correlation of {ours.mean():.2f} against {theirs.mean():.2f}: a lead of {lead:.2f}.",
    )


def show_table_1(findings: Findings, seed: int) -> None:
    section = findings.page.section("Denoising (Table 1)")
    gains = "The adaptive EWT raises the signal-to-noise ratio by 12.8 to 17.5 dB."
    best = "The adaptive EWT denoises better than EMD and the classic EWT."
    if not findings.has_clean_reference:
        findings.leave_out(
            section, "table1", f"{NO_CLEAN_REFERENCE} Run without DATA to see it on the simulator."
        )
        for statement in (gains, best):
            findings.claim("Table 1", statement, Verdict.UNTESTED, NO_CLEAN_REFERENCE)
        return
    conditions = list(zip(printed.FILLS_PCT, printed.TABLE_1["original"], strict=True))
    runs = np.random.SeedSequence([seed, 1]).spawn(_RUNS)
    ratios = np.array(
        [[_ratios(run, *each) for each in conditions] for run in progress.track(runs, "Denoising")]
    )
    rows = []
    for fill_pct, figures, means in zip(
        printed.FILLS_PCT, zip(*printed.TABLE_1.values(), strict=True), ratios.mean(axis=0), strict=True
    ):
        rows += [(fill_pct, "paper", *figures), (fill_pct, "simulated", *means)]
    caption = (
        f"The signal-to-noise ratio of the sensitive modes' sum: means of {_RUNS} runs. The simulated "
        "background is scaled to the paper's original ratio. The paper does not say how it measured noise "
        "in its recordings."
    )
    columns = ["fill (%)", "source", *(f"{name} (dB)" for name in printed.TABLE_1)]
    findings.table(section, "table1", pd.DataFrame(rows, columns=columns), caption, 1)

    original, emd, classic, adaptive = np.moveaxis(ratios, -1, 0)
    leads = [Lead.of(values) for values in (adaptive - original).T]
    claimed = np.subtract(printed.TABLE_1["adaptive EWT"], printed.TABLE_1["original"])
    verdict = worst(
        reaches(lead.mean, lead.high, figure) for lead, figure in zip(leads, claimed, strict=True)
    )
    findings.claim(
        "Table 1",
        gains,
        verdict,
        f"By {', '.join(f'{lead.mean:+.1f}' for lead in leads)} dB at the three fills.",
    )
    over_emd, over_classic = (Lead.of((adaptive - other).mean(axis=1)) for other in (emd, classic))
    evidence = (
        f"Its lead in dB, over the three fills: {over_emd:.1f} on EMD, {over_classic:.1f} on the classic EWT."
    )
    findings.claim("Table 1", best, worst([over_emd.verdict, over_classic.verdict]), evidence)


def _decomposed(signal: simulate.ComposedSignal, rule: str) -> dsp.Decomposition:
    return dsp.ewt(signal.noisy, rate_hz=signal.rate_hz, n_modes=_FIGURE_3_MODES, bands=rule)


def _coincidence(signal: simulate.ComposedSignal, rule: str) -> list[float]:
    """The best correlation with each component and with each half of the third, then the SNR."""
    modes, (trend, tone, step) = _decomposed(signal, rule).modes, signal.components
    early, with_pairs = signal.times_s < 0.5, np.vstack([modes, modes[1:] + modes[:-1]])
    sought = (trend, modes), (tone, modes), (step, with_pairs), (step * early, modes), (step * ~early, modes)
    best = [dsp.sensitive_modes(part, candidates).correlations.max() for part, candidates in sought]
    return [*best, signal.snr_db(dsp.sensitive_modes(signal.noisy, modes).signal)]


def _ratios(run: np.random.SeedSequence, fill_pct: float, original_db: float) -> list[float]:
    """In the order of Table 1's columns."""
    second = simulate.Mill(run).run(1.0, fill_pct)
    clean, noise = second.clean[0], second.samples[0] - second.clean[0]
    noisy = clean + noise * 10 ** ((snr_db(clean, clean + noise) - original_db) / 20)
    by_ewt = (
        dsp.ewt_denoise(noisy, rate_hz=second.rate_hz, n_modes=printed.N_MODES, bands=rule) for rule in _RULES
    )
    return [snr_db(clean, estimate) for estimate in (noisy, _emd_denoise(noisy), *by_ewt)]


def _emd_denoise(x: NDArray[np.float64]) -> NDArray[np.float64]:
    from PyEMD import EMD

    # Its stopping thresholds are absolute, and made for signals of about unit size.
    return dsp.sensitive_modes(x, x.std() * EMD().emd(x / x.std(), max_imf=printed.N_MODES)).signal
