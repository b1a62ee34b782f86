"""The fits behind every shipped model of the verdict."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from shingle.arrays import Doubles
from shingle.verdict.chance import Evidence, Tail, Weights
from shingle.verdict.network import Network

TAIL_POINTS = 12
MEMBERS, STEPS = 4, {"maxiter": 400}
Loss = Callable[[Doubles], tuple[float, Doubles]]  # of all outputs: its value, and its slopes


def fit_weights(
    true: Sequence[Evidence], false: Sequence[Evidence], names: Sequence[str], *, ridge: float = 1
) -> Weights:
    """Logistic regression. The ridge acts on evidence in units of its own deviation."""
    rows = np.array([[case[name] for name in names] for case in [*true, *false]], np.float64)
    signs = np.repeat([1.0, -1.0], [len(true), len(false)])
    mean, deviation = rows.mean(axis=0), rows.std(axis=0) + 1e-9
    signed = signs[:, None] * np.column_stack([(rows - mean) / deviation, np.ones(len(rows))])
    penalties = np.append(np.full(len(names), ridge), 0)

    def loss(weights: Doubles) -> tuple[float, Doubles]:
        margins = signed @ weights
        total = np.logaddexp(0, -margins).sum() + penalties @ weights**2 / 2
        return float(total), penalties * weights - signed.T @ expit(-margins)

    *fitted, constant = minimize(loss, np.zeros(len(names) + 1), jac=True, method="L-BFGS-B").x
    weights = np.array(fitted) / deviation
    return Weights(
        float(constant - weights @ mean), dict(zip(names, weights.tolist(), strict=True))
    )


def fit_network(
    cases: Sequence[Evidence],
    names: Sequence[str],
    loss: Loss,
    *,
    units: tuple[int, int],
    decay: float,
) -> Network:
    """With so many hidden and output `units`. The decay acts on inputs at unit deviation."""
    rows = np.array([[case[name] for name in names] for case in cases], np.float64)
    mean, deviation = rows.mean(axis=0), rows.std(axis=0) + 1e-9
    inputs = np.column_stack([(rows - mean) / deviation, np.ones(len(rows))])
    cut = inputs.shape[1] * units[0]

    def matrices(flat: Doubles) -> tuple[Doubles, Doubles]:
        return flat[:cut].reshape(-1, units[0]), flat[cut:].reshape(-1, units[1])

    def penalised(flat: Doubles) -> tuple[float, Doubles]:
        first, second = matrices(flat)
        hidden = np.tanh(inputs @ first)
        total, errors = loss(hidden @ second[:-1] + second[-1])
        to_hidden = inputs.T @ (errors @ second[:-1].T * (1 - hidden**2))
        slopes = np.concatenate([to_hidden, hidden.T @ errors, errors.sum(axis=0)], axis=None)
        return total + float(decay * flat @ flat), slopes + 2 * decay * flat

    size = cut + (units[0] + 1) * units[1]
    members = [
        matrices(minimize(penalised, start, jac=True, method="L-BFGS-B", options=STEPS).x)
        for start in np.random.default_rng(0).normal(0, 0.2, (MEMBERS, size))
    ]
    # The mean of their outputs is one wider network, which depends less on where a fit started.
    first, seconds = np.hstack([own[0] for own in members]), np.array([own[1] for own in members])
    output = np.vstack([*seconds[:, :-1], seconds[:, -1].sum(axis=0)]) / MEMBERS
    hidden = first[:-1] / deviation[:, None]
    return Network(list(names), np.vstack([hidden, first[-1] - mean @ hidden]), output)


def fit_tail(values: Doubles, *, pairs: float, highest: int = 50) -> Tail:
    """From the values that so many unrelated pairs reached. Pairs with no value are below all.

    The exponential is the maximum-likelihood fit to the `highest` of them.
    """
    falling = np.sort(values)[::-1]
    ranks = np.unique(np.geomspace(highest + 1, len(falling), TAIL_POINTS).astype(int))[::-1]
    scale = float(np.mean(falling[:highest] - falling[highest]))
    return Tail(falling[ranks - 1].tolist(), np.log(ranks / pairs).tolist(), scale)
