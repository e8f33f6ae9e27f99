"""Subtract a crusher's idle noise from a blow of iron, and draw before and after to scalograms.png."""

import numpy as np
from matplotlib import pyplot

from millwatch import dsp, report, simulate

RATE_HZ = 10_240
crusher = simulate.Crusher(seed=0)
idle = crusher.run(3).samples[0]
before = crusher.run(1, iron=True).samples[0]
after = dsp.spectral_subtraction(before, idle, rate_hz=RATE_HZ)
print(f"Subtraction left {np.var(after) / np.var(before):.0%} of the power (simulated)")

figure, axes = pyplot.subplot_mosaic("SS;BA", figsize=(10, 6.5), layout="constrained")
report.plot_subtraction(before, after, noise=idle, rate_hz=RATE_HZ, ax=axes["S"])
images = [dsp.scalogram(x, rate_hz=RATE_HZ) for x in (before, after)]
top = images[0].magnitude.max()
report.plot_scalogram(images[0], top=top, colourbar=False, ax=axes["B"]).set_title("Before")
report.plot_scalogram(images[1], top=top, ax=axes["A"]).set_title("After")
figure.suptitle("Iron in a simulated crusher")
figure.savefig("scalograms.png")
