"""The dB that spectral subtraction gains on real impacts mixed with real motor noise.

    python benchmarks/subtraction_gain.py DATA

DATA holds `bulk-material/*.wav` (Spors and Schultz, University of Rostock) and `motor/*.mat` (Sehri and
Dumond, University of Ottawa Electric Motor Dataset). Every sound is mixed with the microphone of every motor
recording. The noise spectrum comes from that recording's first second, and the noise that is mixed in from
the rest. SNR is the sound's energy over that of all that differs from it, so distortion counts as noise.

The sounds are mostly pauses, where noise is easy to remove. So the gain is also given for the loudest quarter
second of each, mixed by itself at the same SNR.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import scipy.io
import soundfile
import soxr
from timing import Table

from millwatch import dsp

RATE_HZ = 42_000
MICROPHONE = 1
INPUT_SNRS_DB = (-10, -5, 0, 5, 10, 20)


def read_sound(path: Path) -> np.ndarray:
    samples, rate_hz = soundfile.read(path, always_2d=True)
    sound = soxr.resample(samples[:, 0], rate_hz, RATE_HZ)
    return sound - sound.mean()


def read_motor(path: Path) -> np.ndarray:
    """Less its offset, which is no sound and would be trivial to remove."""
    microphone = scipy.io.loadmat(path)["data"][:, MICROPHONE]
    return microphone - microphone.mean()


def loudest(sound: np.ndarray) -> np.ndarray:
    length, energy = RATE_HZ // 4, np.cumsum(sound**2)
    start = np.argmax(energy[length:] - energy[:-length])
    return sound[start : start + length]


def gain_db(sound: np.ndarray, motor: np.ndarray, snr_db: float) -> float:
    length = min(len(sound), len(motor) - RATE_HZ)
    sound, idle, noise = sound[:length], motor[:RATE_HZ], motor[RATE_HZ : RATE_HZ + length]
    sound = sound * np.sqrt(np.sum(noise**2) / np.sum(sound**2) * 10 ** (snr_db / 10))
    cleaned = dsp.spectral_subtraction(sound + noise, idle, rate_hz=RATE_HZ)
    return 10 * np.log10(np.sum(noise**2) / np.sum((cleaned - sound) ** 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    sounds = [read_sound(path) for path in sorted(folder.glob("bulk-material/*.wav"))]
    motors = [read_motor(path) for path in sorted(folder.glob("motor/*.mat"))]
    if not (sounds and motors):
        parser.error(f"{folder} must hold bulk-material/*.wav and motor/*.mat.")
    for part, clips in (("whole sounds", sounds), ("loudest 0.25 s", [loudest(sound) for sound in sounds])):
        table = Table(f"SNR gained on the {part}: {len(clips)} sounds x {len(motors)} motor recordings")
        for snr_db in INPUT_SNRS_DB:
            gains = [gain_db(clip, motor, snr_db) for clip, motor in product(clips, motors)]
            table.note(
                f"input SNR {snr_db:+d} dB",
                f"mean {np.mean(gains):+.1f} dB; from {min(gains):+.1f} to {max(gains):+.1f} dB",
            )


if __name__ == "__main__":
    main()
