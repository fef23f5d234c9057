"""This small variational autoencoder takes a prior for each row, and is trained by Adam."""

from typing import Any

import numpy as np

from cdrisk.contracts.arrays import Floats

_BATCH, _RATE, _MOMENTUM, _MEMORY = 32, 1e-3, 0.9, 0.999
# A small cohort needs as many steps as a large one before its codes mean anything.
_LEAST_BATCHES = 6
_LOG_VARIANCE_LIMIT = 10

Array = np.ndarray[Any, Any]


class Vae:
    """One rectified layer encodes, and one linear layer decodes. Rows are centred, so that needs no bias."""

    def __init__(
        self, width: int, units: int, codes: int, random: np.random.Generator, dtype: type = np.float32
    ) -> None:
        def layer(inputs: int, outputs: int) -> Array:
            weights: Array = (random.uniform(-1, 1, (inputs, outputs)) / np.sqrt(inputs)).astype(dtype)
            return weights

        self.weights = [
            *(layer(width, units), np.zeros(units, dtype)),
            *(layer(units, 2 * codes), np.zeros(2 * codes, dtype)),
            layer(codes, width),
        ]
        self._moments = [(np.zeros_like(one), np.zeros_like(one)) for one in self.weights]
        self._random, self._codes, self._steps = random, codes, 0

    def encode(self, x: Array) -> tuple[Array, Array, Array]:
        """It gives the hidden layer, and the means and variances of the codes."""
        inner, inner_bias, outer, outer_bias, _ = self.weights
        hidden = np.maximum(x @ inner + inner_bias, 0)
        mean, log_variance = np.hsplit(hidden @ outer + outer_bias, 2)
        return hidden, mean, np.exp(np.minimum(log_variance, _LOG_VARIANCE_LIMIT))

    def train(self, x: Floats, prior: Floats, precision: float, epochs: int) -> None:
        rows, means = x.astype(np.float32), prior.astype(np.float32)
        batches = max(-(-len(x) // _BATCH), min(_LEAST_BATCHES, len(x)))
        for _ in range(epochs):
            for batch in np.array_split(self._random.permutation(len(x)), batches):
                noise = self._random.standard_normal((len(batch), self._codes), np.float32)
                self._step(self.gradients(rows[batch], means[batch], precision, noise))

    def gradients(self, x: Array, prior: Array, precision: float, noise: Array) -> list[Array]:
        """The loss is the summed squared error plus each code's divergence from N(prior, 1 / precision)."""
        _, _, outer, _, decoder = self.weights
        hidden, mean, variance = self.encode(x)
        deviation = np.sqrt(variance) * noise
        code = mean + deviation
        by_output = 2 * (code @ decoder - x)
        by_code = by_output @ decoder.T
        by_heads = np.hstack(
            [by_code + precision * (mean - prior), (by_code * deviation + precision * variance - 1) / 2]
        )
        by_hidden = (by_heads @ outer.T) * (hidden > 0)
        return [x.T @ by_hidden, by_hidden.sum(axis=0), hidden.T @ by_heads, by_heads.sum(axis=0), code.T @ by_output]

    def _step(self, gradients: list[Array]) -> None:
        self._steps += 1
        rate = _RATE * (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        for weight, (first, second), gradient in zip(self.weights, self._moments, gradients, strict=True):
            # The small constant keeps a dead unit's moments from decaying into slow subnormal numbers.
            gradient += 1e-12
            first += (1 - _MOMENTUM) * (gradient - first)
            second += (1 - _MEMORY) * (gradient * gradient - second)
            weight -= rate * first / (np.sqrt(second) + 1e-8)
