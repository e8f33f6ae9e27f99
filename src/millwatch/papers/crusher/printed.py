"""The figures that the crusher paper prints. A case is its materials, sorted."""

ALL, COAL_IRON, COAL_WOOD = ("coal", "iron", "wood"), ("coal", "iron"), ("coal", "wood")

PEAK_MAGNITUDE = {"coal": 0.16, "iron": 0.35}
"""§3.1.4, in the paper's own units."""

COAL_BAND_HZ = (100, 1000)

TABLE_3 = {
    100: (73.89, 2.6411),
    200: (81.28, 2.1089),
    300: (83.00, 1.4856),
    400: (82.56, 0.8589),
    500: (84.24, 0.5925),
    600: (81.19, 0.9979),
}
"""By data size, the mean validation accuracy and its SD."""

TABLE_7: dict[tuple[str, ...], tuple[float, ...]] = {
    ALL: (0.2271, 0.0784, 89.38, 5.4486, 0.5925, 0.0476, 84.24, 0.6107),
    COAL_IRON: (0.0002, 0.0003, 100.0, 0.0, 0.2262, 0.0337, 93.78, 0.4464),
    COAL_WOOD: (0.2619, 0.0816, 84.69, 5.1254, 0.5380, 0.0630, 80.07, 0.9597),
}
"""Training loss, training accuracy, validation loss and validation accuracy, each followed by its SD."""

ACCURACY: dict[tuple[str, ...], float] = {ALL: 84.0, COAL_IRON: 93.5, COAL_WOOD: 80.1}

TABLE_8: dict[tuple[str, ...], dict[str, tuple[float, ...]]] = {
    ALL: {
        "coal": (75.1, 86.3, 83.7, 80.3),
        "iron": (98.1, 88.3, 99.0, 92.9),
        "wood": (80.0, 74.8, 93.2, 77.3),
    },
    COAL_IRON: {"coal": (88.8, 99.4, 87.7, 93.8), "iron": (99.3, 87.7, 99.4, 93.1)},
    COAL_WOOD: {"coal": (81.3, 85.1, 73.2, 83.2), "wood": (78.3, 73.2, 85.1, 75.7)},
}
"""Precision, sensitivity, specificity and F1."""


def case_of(labels: tuple[str, ...]) -> tuple[str, ...]:
    """The key of these tables for a user's labels."""
    return tuple(sorted(label.casefold() for label in labels))
