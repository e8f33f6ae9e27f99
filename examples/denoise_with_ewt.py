"""Denoise the mill paper's test signal with the adaptive EWT, and draw each step to ewt.png."""

from matplotlib import pyplot

from millwatch import dsp, report, simulate

signal = simulate.paper_signal(snr_db=3, rate_hz=1000)
for bands in ("classic", "adaptive"):
    parts = dsp.ewt(signal.noisy, rate_hz=1000, bands=bands)
    chosen = dsp.sensitive_modes(signal.noisy, parts.modes)
    print(
        f"{bands}: {len(parts.modes)} modes, SNR {signal.snr_db(chosen.signal):.1f} dB (simulated, from 3 dB)"
    )

figure, axes = pyplot.subplot_mosaic("BC;MM", figsize=(10, 6), layout="constrained")
report.plot_ewt_bands(parts, ax=axes["B"])
report.plot_mode_correlations(chosen, ax=axes["C"])
report.plot_ewt_modes(parts, selected=chosen, ax=axes["M"])
figure.suptitle("Adaptive EWT of a simulated signal")
figure.savefig("ewt.png")
