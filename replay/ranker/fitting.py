"""Gradient descent on a softmax over each example's candidates."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from replay.ranker.examples import ABSENT_LOGIT, Example
from scoring.hybrid.weights import SHAPES, Weights

BATCH = 128
LEAST_STEPS = 600
LEARNING_RATE = 0.006
WEIGHT_DECAY = 0.05
# A gate is the sum of many weights, which must move more slowly than the rest.
GATES_PACE = 0.3
# Otherwise the ranker does best by neglecting tracks that are new to the listener.
UNHEARD_WEIGHT = 1.3


def logits(weights: Weights, features: np.ndarray, context: np.ndarray) -> list[np.ndarray]:
    """For a batch: the gates, each layer's output, and last of all the logits."""
    gates = context @ weights["gates"] + weights["gates_bias"]
    first = features @ (gates[:, :, None] * weights["first"])
    first += (context @ weights["context"] + weights["first_bias"])[:, None]
    first = np.maximum(first, 0, out=first).reshape(-1, first.shape[2])
    second = np.maximum(first @ weights["second"] + weights["second_bias"], 0)
    return [gates, first, second, (second @ weights["output"]).reshape(features.shape[:2])]


def gradients(weights: Weights, batch: Example) -> Weights:
    """Of the mean cross-entropy. `batch` holds examples stacked, field by field."""
    gates, first, second, scores = logits(weights, batch.features, batch.context)
    scores += batch.offsets
    error = np.exp(np.maximum(scores - scores.max(1, keepdims=True), -30))
    error /= error.sum(1, keepdims=True)
    error[:, 0] -= 1
    error *= np.where(batch.unheard, UNHEARD_WEIGHT, 1)[:, None] / len(error)
    at_second = error.reshape(-1, 1) * weights["output"] * (second > 0)
    at_first = at_second @ weights["second"].T
    at_first *= first > 0
    at_first = at_first.reshape(*error.shape, -1)
    at_context = np.ones(error.shape[1], np.float32) @ at_first
    at_gated = batch.features.transpose(0, 2, 1) @ at_first
    at_gates = np.einsum("bfu,fu->bf", at_gated, weights["first"])
    return {
        "first": np.einsum("bfu,bf->fu", at_gated, gates),
        "context": batch.context.T @ at_context,
        "gates": batch.context.T @ at_gates,
        "gates_bias": at_gates.sum(0),
        "first_bias": at_context.sum(0),
        "second": first.T @ at_second,
        "second_bias": np.ones(len(second), np.float32) @ at_second,
        "output": error.ravel() @ second,
    }


def random_weights(random: np.random.Generator) -> Weights:
    """With the gates open."""
    weights = {
        name: random.normal(0, 0 if "bias" in name else shape[0] ** -0.5, shape).astype(np.float32)
        for name, shape in SHAPES.items()
    }
    return weights | {"gates": 0 * weights["gates"], "gates_bias": 1 + weights["gates_bias"]}


def _stacked(examples: Sequence[Example], which: np.ndarray) -> Example:
    fields = zip(*(examples[at] for at in which), strict=True)
    return Example._make(np.array(field, np.float32) for field in fields)


class _Standard:
    """A shift and a scale for each feature, which bring its values to about 0 ± 1."""

    def __init__(self, values: np.ndarray) -> None:
        # Nothing can be learned of a feature that never varies here, so it must have no effect.
        spread = values.std(0, dtype=float).astype(np.float32)
        self.scale = (spread > 1e-4) / (spread + 0.2)
        self.shift = -values.mean(0) * self.scale

    def apply(self, values: np.ndarray) -> None:
        values *= self.scale
        values += self.shift


def _on_raw_features(weights: Weights, features: _Standard, context: _Standard) -> Weights:
    """Weights that give the same logits with nothing standardised."""
    shifts = features.shift[:, None] * weights["first"]
    of_context = weights["context"] + weights["gates"] @ shifts
    bias = weights["first_bias"] + weights["gates_bias"] @ shifts + context.shift @ of_context
    return weights | {
        "first": features.scale[:, None] * weights["first"],
        "context": context.scale[:, None] * of_context,
        "gates": context.scale[:, None] * weights["gates"],
        "gates_bias": weights["gates_bias"] + context.shift @ weights["gates"],
        "first_bias": bias,
    }


def fit(
    examples: Sequence[Example],
    epochs: int,
    random: np.random.Generator,
    progress: Callable[[int, int], None],
) -> Weights:
    """AdamW from random weights, on standardised features."""
    sample = _stacked(examples, random.integers(len(examples), size=4000))
    features = _Standard(sample.features[sample.offsets > ABSENT_LOGIT])
    context, weights = _Standard(sample.context), random_weights(random)
    speed = {name: np.zeros_like(it) for name, it in weights.items()}
    size = {name: np.zeros_like(it) for name, it in weights.items()}
    paces = dict.fromkeys(weights, 1.0) | {"gates": GATES_PACE, "gates_bias": 0.0}
    steps = max(LEAST_STEPS, epochs * len(examples) // BATCH)
    order = np.concatenate(
        [random.permutation(len(examples)) for _ in range(steps * BATCH // len(examples) + 1)]
    )
    for step in range(1, steps + 1):
        batch = _stacked(examples, order[(step - 1) * BATCH : step * BATCH])
        features.apply(batch.features)
        context.apply(batch.context)
        rate = LEARNING_RATE * min(step / 50, (1 + math.cos(math.pi * step / steps)) / 2)
        for name, slope in gradients(weights, batch).items():
            speed[name] += 0.1 * (slope - speed[name])
            size[name] += 0.01 * (slope**2 - size[name])
            direction = speed[name] / (np.sqrt(size[name] / (1 - 0.99**step)) + 1e-8)
            weights[name] -= rate * paces[name] * (direction + WEIGHT_DECAY * weights[name])
        if step % 50 == 0 or step == steps:
            progress(step, steps)
    return _on_raw_features(weights, features, context)
