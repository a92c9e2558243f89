"""Slow, plain implementations of the definitions, sharing no code with the package."""

import numpy as np
from scipy.special import expit, log_expit, logsumexp, softmax


def newton(evaluate, theta):
    """Minimise a convex function, given its value, gradient and Hessian."""
    value, gradient, hessian = evaluate(theta)
    for _ in range(400):
        scale = 1 / np.sqrt(np.maximum(hessian.diagonal(), 1e-300))
        scaled = hessian * scale * scale[:, None]
        step = -scale * np.linalg.lstsq(scaled, scale * gradient, rcond=1e-15)[0]
        for length in 0.5 ** np.arange(70):
            trial = evaluate(theta + length * step)
            if trial[0] <= value + 1e-14 * abs(value):
                break
        else:
            raise ArithmeticError("The reference solver has stalled.")
        decrement = -gradient @ step
        theta, (value, gradient, hessian) = theta + length * step, trial
        if decrement < 1e-21:
            break
    return theta


def logistic_fit(A, y, weight=None, penalty=0.0, start=None, offset=0.0):
    """Fit a logistic model on the design ``A``; ``penalty`` is a precision a column."""
    weight = np.ones(len(A)) if weight is None else weight
    sign, penalty = np.where(y, 1.0, -1.0), penalty * np.ones(A.shape[1])

    def evaluate(theta):
        margin = sign * (A @ theta + offset)
        value = -weight @ log_expit(margin) + theta @ (penalty * theta) / 2
        gradient = -(weight * sign * expit(-margin)) @ A + penalty * theta
        hessian = (A.T * weight * expit(margin) * expit(-margin)) @ A
        return value, gradient, hessian + np.diag(penalty)

    return newton(evaluate, np.zeros(A.shape[1]) if start is None else start)


def limit_fit(X, y, C=np.inf):
    """Return the limit's slopes, the tilt, and the majority less the event mean."""
    n, U = y.sum(), X[y == 0] - X[y == 1].mean(axis=0)

    def evaluate(beta):
        p = softmax(U @ beta)
        centered = U - p @ U
        value = n * logsumexp(U @ beta) + beta @ beta / (2 * C)
        hessian = n * (centered.T * p) @ centered + np.eye(len(beta)) / C
        return value, n * p @ U + beta / C, hessian

    beta = newton(evaluate, np.zeros(X.shape[1]))
    return beta, softmax(U @ beta), U


def design(X):
    return np.column_stack([np.ones(len(X)), X])


def minimax(X, y, queries, C=1.0, weight=None, intercept=True, theory=False, **rule):
    """Return SMP's log-odds, both refits' probabilities and the log normaliser.

    A ``rule`` may give the added row's ``caution``, the ``shift`` of the log-odds, the
    weight that counts as one row (``unit``), and an ``offset`` column. ``C`` may differ
    by column.
    """
    caution, shift = rule.get("caution", 1), rule.get("shift", 0)
    both = np.vstack([X, queries]).astype(float)
    offsets, n = np.zeros(len(both)), len(y)
    if "offset" in rule:
        offsets, both = both[:, rule["offset"]], np.delete(both, rule["offset"], axis=1)
    weight = np.ones(n) if weight is None else weight
    if intercept:
        both = design(both - (0 if theory else np.median(both[:n], axis=0)))
    X = both[:n]
    if theory:
        C = 1 / (2 * (X**2).sum(axis=1).max())
    penalty = np.ones(X.shape[1] - (intercept and not theory)) / C
    if intercept and not theory:
        penalty = np.append(0, penalty)
    base = logistic_fit(X, y, weight, penalty, offset=offsets[:n])
    scores, bounds = np.empty((2, len(queries), 2))
    for i, label in np.ndindex(scores.shape):
        row, offset = both[n + i], offsets[n + i]
        theta = logistic_fit(
            np.vstack([X, row]),
            np.append(y, label),
            np.append(weight, caution),
            penalty,
            base if abs(row @ base) < 30 else None,
            np.append(offsets[:n], offset),
        )
        share = theta @ (penalty * theta) / 2 / (weight.sum() + rule.get("unit", 1))
        scores[i, label] = log_expit((2 * label - 1) * (row @ theta + offset)) - share
        bounds[i, label] = expit(row @ theta + offset + shift)
    return scores[:, 1] - scores[:, 0] + shift, bounds, logsumexp(scores, axis=1)


def rule_of(model):
    """Return what calibration has chosen, as ``minimax`` takes it."""
    return {"caution": model.caution_, "shift": model.shift_}
