"""The two fits behind every shipped model of the verdict."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from shingle.arrays import Doubles
from shingle.verdict.chance import Evidence, Tail, Weights

TAIL_POINTS = 12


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


def fit_tail(values: Doubles, *, pairs: float, highest: int = 50) -> Tail:
    """From the values that so many unrelated pairs reached. Pairs with no value are below all.

    The exponential is the maximum-likelihood fit to the `highest` of them.
    """
    falling = np.sort(values)[::-1]
    ranks = np.unique(np.geomspace(highest + 1, len(falling), TAIL_POINTS).astype(int))[::-1]
    scale = float(np.mean(falling[:highest] - falling[highest]))
    return Tail(falling[ranks - 1].tolist(), np.log(ranks / pairs).tolist(), scale)
