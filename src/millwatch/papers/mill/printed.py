"""The figures that the ball-mill paper prints. Triples run from underload to overload."""

COINCIDENCE = 0.9
"""§2.1.3: how closely each mode follows its component of Eq. 12. The paper says "close to" it."""

FILLS_PCT = (10, 30, 50)

THRESHOLDS = (0.21437, 0.23872, 0.19905)
N_MODES, N_SENSITIVE = 10, 3

TABLE_1 = {
    "original": (7.91, 9.58, 7.02),
    "EMD": (13.97, 15.35, 14.61),
    "classic EWT": (17.22, 18.94, 19.07),
    "adaptive EWT": (21.23, 22.36, 24.54),
}
"""The signal-to-noise ratio in dB."""

TABLE_2 = (
    (1.19, 1.31, 1.03, 1.42, 1.30),
    (1.01, 0.88, 0.92, 0.73, 1.11),
    (0.45, 0.59, 0.45, 0.38, 0.57),
)
TABLE_2_MEANS = (1.25, 0.93, 0.48)

TABLE_3 = {"BP network": 89.3, "Bayes discriminant": 92.0, "PNN": 94.0, "AEPSO-PNN": 97.3}
"""Accuracy in per cent."""
