"""Three simpler uses of a smooth neighbour loss, in NumPy, as baselines for GuidedSearch."""

import numpy as np
from baselines import best_first
from protocol import SIZES, cut
from scipy.special import expit


def loss_and_slopes(kept, y):
    """The loss on these columns, and its derivative by each pair's squared distance."""
    norms = (kept**2).sum(axis=1)
    distances = norms[:, np.newaxis] + norms - 2 * kept @ kept.T
    mean = distances.mean() + 1e-9
    logits = -10 / mean * distances
    np.fill_diagonal(logits, -np.inf)
    shares = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(-40))
    shares /= shares.sum(axis=1, keepdims=True)
    is_same = y[:, np.newaxis] == y
    own = (shares * is_same).sum(axis=1, keepdims=True)
    slopes = shares * (is_same - own) / (own + 0.1)
    return -np.log(own + 0.1).mean(), slopes - np.vdot(slopes, distances) / distances.size / mean


def gains(X, y, kept):
    """Each column's first-order effect, in standard deviations over the columns."""
    slopes = loss_and_slopes(kept, y)[1]
    effects = 2 * (slopes @ X * X).sum(axis=0) - (slopes.sum(axis=0) + slopes.sum(axis=1)) @ X**2
    return (effects - effects.mean()) / (effects.std() + 1e-12)


def smooth_cut(ranking, X, y):
    def cost(size):
        return loss_and_slopes(X[:, ranking[:size]], y)[0] + 1e-4 * size

    return ranking[: min(SIZES.clip(max=len(ranking)), key=cost)]


def greedy_forward(X, y, seed):
    """Of the five columns with the best gradient, adds the one with the least loss."""
    X, ranking = X.astype(np.float32), []
    for _ in range(min(80, X.shape[1])):
        promise = gains(X, y, X[:, ranking] if ranking else X)
        tried = [column for column in best_first(promise) if column not in ranking][:5]
        ranking.append(min(tried, key=lambda new: loss_and_slopes(X[:, [*ranking, new]], y)[0]))
    return smooth_cut(np.array(ranking), X, y)


def feature_weights(X, y, seed):
    rng, total = np.random.default_rng(seed), 0
    for _ in range(10):
        rows = rng.permutation(len(y))[: min(256, int(0.8 * len(y)))]
        sample, weights = X[rows].astype(np.float32), np.ones(X.shape[1], np.float32)
        for _ in range(20):
            weights *= np.exp(0.3 * gains(sample, y[rows], sample * np.sqrt(weights)).clip(-3, 3))
            weights = np.minimum(weights / weights.sum(), 1 / 30)
        total += weights
    return cut(best_first(total), X, y)


def sampled_masks(X, y, seed):
    rng, X = np.random.default_rng(seed), X.astype(np.float32)
    logits, total = np.zeros(X.shape[1]), 0
    goals = np.geomspace(X.shape[1] / 2, min(30, X.shape[1] / 2), 100)
    for step in range(300):
        for _ in range(3):
            logits += np.log(goals[min(step, 99)] / expit(logits).sum())
        chances = expit(logits)
        total += chances * (step >= 100)
        rows = rng.permutation(len(y))[:256]
        mask = rng.random(len(chances)) < chances
        logits += 0.2 * gains(X[rows], y[rows], X[rows][:, mask]).clip(-3, 3)
    return smooth_cut(best_first(total), X, y)
