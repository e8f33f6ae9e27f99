"""Adam on a network of rectified units, in 64 bits."""

import numpy as np


def descend(layers, examples, draws, offsets, firsts, rate, negative_weight):
    layers = [layer.astype(float) for layer in layers]
    means, squares = [0] * len(layers), [0] * len(layers)
    is_positive = np.repeat([[1], [0]], draws.shape[2], axis=0)
    for step, (rows, first) in enumerate(zip(draws, firsts, strict=True), 1):
        x = np.vstack([examples[0][rows[0]], examples[1][rows[1]]])
        x, inputs = x + offsets[first : first + len(x)], []
        for layer in layers:
            inputs.append(np.column_stack([x, np.ones(len(x))]))
            odds = inputs[-1] @ layer
            x = np.maximum(odds, 0)
        error = (1 / (1 + np.exp(-odds)) - is_positive) * np.where(is_positive, 1, negative_weight) / len(x)
        size = rate * min(step / 20, 1) * (1.02 - step / len(draws))
        for k in reversed(range(len(layers))):
            gradient = inputs[k].T @ error
            error = (error @ layers[k].T * (inputs[k] > 0))[:, :-1]
            means[k], squares[k] = 0.9 * means[k] + 0.1 * gradient, 0.99 * squares[k] + 0.01 * gradient**2
            move = means[k] / np.sqrt(squares[k] / (1 - 0.99**step) + 1e-16)
            layers[k] = layers[k] - size * (0.01 * layers[k] + move)
    return layers
