"""Gradient descent on a softmax over each example's candidates."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from replay.ranker.examples import ABSENT_LOGIT, Example
from scoring.hybrid.weights import SHAPES, Weights

BATCH = 128
LEAST_STEPS = 600
LEARNING_RATE = 0.006
WEIGHT_DECAY = 0.01
# Otherwise the ranker does best by neglecting tracks that are new to the listener.
UNHEARD_WEIGHT = 1.3


def logits(weights: Weights, features: np.ndarray, context: np.ndarray) -> list[np.ndarray]:
    """Each layer's output for a batch, one row for each candidate. The last is the logits."""
    first = (features.reshape(-1, features.shape[2]) @ weights["first"]).reshape(
        *features.shape[:2], -1
    )
    first += (context @ weights["context"] + weights["first_bias"])[:, None]
    first = np.maximum(first, 0, out=first).reshape(-1, first.shape[2])
    second = np.maximum(first @ weights["second"] + weights["second_bias"], 0)
    return [first, second, (second @ weights["output"]).reshape(features.shape[:2])]


def gradients(weights: Weights, batch: Example) -> Weights:
    """Of the mean cross-entropy. `batch` holds examples stacked, field by field."""
    first, second, scores = logits(weights, batch.features, batch.context)
    scores += batch.offsets
    error = np.exp(np.maximum(scores - scores.max(1, keepdims=True), -30))
    error /= error.sum(1, keepdims=True)
    error[:, 0] -= 1
    error *= np.where(batch.unheard, UNHEARD_WEIGHT, 1)[:, None] / len(error)
    at_second = error.reshape(-1, 1) * weights["output"] * (second > 0)
    at_first = at_second @ weights["second"].T
    at_first *= first > 0
    ones = np.ones(error.shape[1], np.float32)
    at_context = ones @ at_first.reshape(*error.shape, -1)
    return {
        "first": batch.features.reshape(len(first), -1).T @ at_first,
        "context": batch.context.T @ at_context,
        "first_bias": at_context.sum(0),
        "second": first.T @ at_second,
        "second_bias": np.ones(len(second), np.float32) @ at_second,
        "output": error.ravel() @ second,
    }


def random_weights(random: np.random.Generator) -> Weights:
    return {
        name: random.normal(0, 0 if "bias" in name else shape[0] ** -0.5, shape).astype(np.float32)
        for name, shape in SHAPES.items()
    }


def _stacked(examples: Sequence[Example], which: np.ndarray) -> Example:
    fields = zip(*(examples[at] for at in which), strict=True)
    return Example._make(np.array(field, np.float32) for field in fields)


def fit(
    examples: Sequence[Example],
    epochs: int,
    random: np.random.Generator,
    progress: Callable[[int, int], None],
) -> Weights:
    """AdamW from random weights, on standardised features."""
    sample = _stacked(examples, random.integers(len(examples), size=2000))
    real = sample.features[sample.offsets > ABSENT_LOGIT]
    means = {"first": real.mean(0), "context": sample.context.mean(0)}
    scales = {"first": 1 / (real.std(0) + 0.2), "context": 1 / (sample.context.std(0) + 0.2)}

    def on_raw_features(weights: Weights) -> Weights:
        raw = weights | {name: weights[name] * scales[name][:, None] for name in scales}
        return raw | {"first_bias": raw["first_bias"] - sum(means[it] @ raw[it] for it in means)}

    weights = random_weights(random)
    for name, values in (("first", real), ("context", sample.context)):
        # Nothing can be learned of a feature that never varies here, so it must have no effect.
        scales[name] *= values.std(0) > 1e-4
    speed = {name: np.zeros_like(it) for name, it in weights.items()}
    size = {name: np.zeros_like(it) for name, it in weights.items()}
    steps = max(LEAST_STEPS, epochs * len(examples) // BATCH)
    order = np.concatenate(
        [random.permutation(len(examples)) for _ in range(steps * BATCH // len(examples) + 1)]
    )
    for step in range(1, steps + 1):
        slopes = gradients(
            on_raw_features(weights), _stacked(examples, order[(step - 1) * BATCH : step * BATCH])
        )
        for name in scales:
            slopes[name] = (slopes[name] - np.outer(means[name], slopes["first_bias"])) * scales[
                name
            ][:, None]
        rate = LEARNING_RATE * min(step / 50, (1 + math.cos(math.pi * step / steps)) / 2)
        for name, slope in slopes.items():
            speed[name] += 0.1 * (slope - speed[name])
            size[name] += 0.01 * (slope**2 - size[name])
            direction = speed[name] / (np.sqrt(size[name] / (1 - 0.99**step)) + 1e-8)
            weights[name] -= rate * (direction + WEIGHT_DECAY * weights[name])
        if step % 50 == 0 or step == steps:
            progress(step, steps)
    return on_raw_features(weights)
