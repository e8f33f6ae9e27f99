"""The probabilistic neural network as its equations are printed."""

import numpy as np


def posterior(row, patterns, targets, widths, priors):
    """Eq. 21 and 22. `widths` has a row for each class and a column for each feature."""
    joint = []
    for target, (sigma, prior) in enumerate(zip(widths, priors, strict=True)):
        own = patterns[targets == target]
        total = sum(np.exp(-np.sum((row - pattern) ** 2 / (2 * sigma**2))) for pattern in own)
        joint.append(prior * total / (len(own) * (2 * np.pi) ** (len(row) / 2) * np.prod(sigma)))
    return np.array(joint) / sum(joint)


def held_out_loss(patterns, targets, groups, widths, priors):
    """The log-loss with each row's group left out, each class weighing as its prior."""
    losses = np.array(
        [
            -np.log(
                posterior(row, patterns[groups != group], targets[groups != group], widths, priors)[target]
            )
            for row, target, group in zip(patterns, targets, groups, strict=True)
        ]
    )
    return sum(prior * losses[targets == target].mean() for target, prior in enumerate(priors))
