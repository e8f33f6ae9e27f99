"""Subtraction and scalograms by material (§3.1.3, §3.1.4 and Figures 6 to 8)."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from millwatch import dsp, report, simulate
from millwatch.learn.thinning import evenly_spaced, thinned
from millwatch.methods.cwt_resnet.images import Scalograms, idle_spectrum
from millwatch.methods.cwt_resnet.settings import CwtResnetSettings
from millwatch.papers.claims import Lead, Verdict, holds, worst
from millwatch.papers.crusher import printed
from millwatch.papers.findings import NO_CLEAN_REFERENCE, Findings
from millwatch.papers.sample import Sample
from millwatch.report.style import plain
from millwatch.simulate.trend_and_tones import snr_db

_RUNS = 10
_MEASURED_WINDOWS = 60
_MOST_DRAWN = 6
_NO_IDLE = "There is no recording of the idle machine. Give --idle FILE, or label some recordings idle."


def show_signals(findings: Findings, sample: Sample, settings: CwtResnetSettings, seed: int) -> None:
    """A typical window of each material before and after subtraction, and its scalogram."""
    window, noise = sample.data.windows.format, idle_spectrum(sample.idle.windows)
    rate_hz, cleaned = window.rate_hz, Scalograms.of(window, noise, settings).cleaned
    rows = []
    typical: dict[str, tuple[NDArray[np.float32], NDArray[np.float32]]] = {}
    for target, label in enumerate(sample.labels):
        own = np.flatnonzero(sample.targets == target)
        windows = sample.data.windows.take(thinned(own, _MEASURED_WINDOWS))
        peaks, shares = np.hstack([_measures(cleaned(batch)[:, 0], rate_hz) for batch in windows.batches()])
        rows.append(
            (
                label,
                np.median(peaks),
                printed.PEAK_MAGNITUDE.get(label.casefold(), np.nan),
                100 * shares.mean(),
            )
        )
        if len(typical) < _MOST_DRAWN:
            median = next(windows.take([np.argsort(peaks)[len(peaks) // 2]]).batches())[0]
            typical[plain(label)] = median[0], cleaned(median)[0]

    section = findings.page.section("Spectral subtraction (Figure 6)")
    statement = "Subtracting the idle noise reduces the noise in the signal."
    if findings.has_clean_reference:
        _subtraction_gain(findings, section, statement, settings, seed)
    else:
        reason = _NO_IDLE if noise is None else NO_CLEAN_REFERENCE
        findings.leave_out(section, "subtraction", reason)
        findings.claim("§2.2", statement, Verdict.UNTESTED, reason)
    which = f"The window of median peak, on {sample.data.channels.name(0)}"
    if noise is not None:
        some = sample.idle.windows.take(evenly_spaced(len(sample.idle.windows), _MEASURED_WINDOWS))
        idle = np.concatenate([batch[:, 0] for batch in some.batches()], axis=None)
        grid = section.axes(f"{which}.", height=2.3 * len(typical), nrows=len(typical), ncols=2, sharey="col")
        for (label, pair), (left, right) in zip(typical.items(), grid, strict=True):
            report.plot_subtraction(*pair, rate_hz=rate_hz, domain="time", ax=left).set_title(
                label, loc="right"
            )
            report.plot_subtraction(*pair, rate_hz=rate_hz, noise=idle, ax=right)

    section = findings.page.section("Scalograms (Figures 7 and 8)")
    images = {label: dsp.scalogram(after, rate_hz=rate_hz) for label, (_, after) in typical.items()}
    top = max(float(image.magnitude.max()) for image in images.values())
    column = section.axes(
        f"{which}. All share one colour scale.", height=2.4 * len(images), nrows=len(images)
    )
    for (label, image), ax in zip(images.items(), column, strict=True):
        report.plot_scalogram(image, top=top, range_db=40, ax=ax).set_title(label, loc="left")
    table = pd.DataFrame(
        rows, columns=["material", "peak", "peak in the paper", "energy at 100 to 1,000 Hz (%)"]
    )
    caption = (
        f"The median of the scalograms' highest magnitudes, and the mean share of the energy, over up to "
        f"{_MEASURED_WINDOWS} windows. The paper's units are its own, so compare only the peaks' order."
    )
    findings.table(
        section, "scalograms", table, caption, 1, {"peak": "{:.3g}", "peak in the paper": "{:.2f}"}
    )
    _judge_scalograms(findings, {label.casefold(): (peak, share) for label, peak, _, share in rows})


def _measures(signals: NDArray[np.float32], rate_hz: float) -> NDArray[np.float64]:
    """Each signal's highest scalogram magnitude, and the share of its energy in coal's band."""
    power = np.abs(np.fft.rfft(signals.astype(np.float64))) ** 2
    frequencies_hz, (low, high) = np.fft.rfftfreq(signals.shape[-1], 1 / rate_hz), printed.COAL_BAND_HZ
    inside = power[:, (low <= frequencies_hz) & (frequencies_hz <= high)].sum(axis=1)
    peaks = dsp.scalogram(signals, rate_hz=rate_hz).magnitude.max(axis=(1, 2))
    return np.array([peaks, inside / np.maximum(power.sum(axis=1), np.finfo(float).tiny)])


def _subtraction_gain(
    findings: Findings, section: report.Section, statement: str, settings: CwtResnetSettings, seed: int
) -> None:
    rows = []
    for run in np.random.SeedSequence([seed, 1]).spawn(_RUNS):
        for material in printed.ALL:
            crusher = simulate.Crusher(run)
            idle, fed = crusher.run(1.0), crusher.run(2.0, **{material: True})
            after = dsp.spectral_subtraction(
                fed.samples, idle.samples, rate_hz=fed.rate_hz, alpha=settings.alpha, beta=settings.beta
            )
            rows.append((material, snr_db(fed.clean, fed.samples), snr_db(fed.clean, after)))
    table = pd.DataFrame(rows, columns=["material", "SNR before (dB)", "SNR after (dB)"])
    caption = f"Means of {_RUNS} runs, each with 1 s of its own idle noise. The paper prints no figure."
    findings.table(section, "subtraction", table.groupby("material", as_index=False).mean(), caption, 1)
    gains = (table["SNR after (dB)"] - table["SNR before (dB)"]).groupby(table["material"])
    leads = {material: Lead.of(values) for material, values in gains}
    evidence = "Gain in dB: " + "; ".join(f"{material} {lead:.1f}" for material, lead in leads.items()) + "."
    findings.claim("§2.2", statement, worst(lead.verdict for lead in leads.values()), evidence)


def _judge_scalograms(findings: Findings, measured: dict[str, tuple[float, float]]) -> None:
    built = " The simulator's design decides this." if findings.page.simulated else ""
    statement = "Iron's scalogram peaks higher than coal's (0.35 against 0.16)."
    if {"coal", "iron"} <= measured.keys():
        ratio = measured["iron"][0] / measured["coal"][0]
        findings.claim(
            "§3.1.4", statement, holds(ratio > 1), f"Iron's median peak is {ratio:.2f} times coal's.{built}"
        )
    else:
        findings.claim("§3.1.4", statement, Verdict.UNTESTED, "It needs the labels coal and iron.")
    statement = "Most of coal's energy lies at 100 to 1,000 Hz."
    if "coal" in measured:
        share = measured["coal"][1]
        findings.claim("§3.1.4", statement, holds(share > 50), f"That band has {share:.0f} %.{built}")
    else:
        findings.claim("§3.1.4", statement, Verdict.UNTESTED, "It needs the label coal.")
