"""What all the models share: checking shapes, dropping rows, conditioning columns, and putting results together."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simulator.models.algebra import Array, diagonal, group_codes, invert, times

CHUNK = 2**17  # values of x that are fitted at once
COLLINEAR = 1e-5  # with a smaller share of a column's squares left by the earlier ones, x is orthogonalised
SINGULAR = 1e-7  # the same for its length, as in R's lm


@dataclass(frozen=True)
class Fit:
    """A model's fits. Without a batch axis in the data, these have none.

    Attributes:
        estimate: The coefficients, (batch, columns).
        se: Their standard errors.
        df: The degrees of freedom of each one's t distribution; infinite for a normal one.
        loglik: The maximised log-likelihood, (batch,).
        converged: Whether each fit succeeded. If not, all its other values are NaN.
        nuisance: Other parameters by name, each (batch,): `variance`, `group_variance` or `shape`.
    """

    estimate: Array
    se: Array
    df: Array
    loglik: Array
    converged: Array
    nuisance: dict[str, Array] = field(default_factory=dict)

    def column(self, index: int) -> "Fit":
        """The fits with only one coefficient, so that `estimate`, `se`, `df` and `p_value` are (batch,)."""
        return replace(self, estimate=self.estimate[..., index], se=self.se[..., index], df=self.df[..., index])

    @property
    def p_value(self) -> Array:
        """The two-sided p-value of each coefficient's Wald test."""
        from scipy.special import ndtr, stdtr

        with np.errstate(all="ignore"):
            below = -abs(self.estimate / self.se)
        return 2 * (stdtr(self.df, below) if np.isfinite(self.df).any() else ndtr(below))


@dataclass
class Solution:
    """A model's fits to the columns of a Design."""

    estimate: Array
    covariance: Array
    loglik: Array
    df: Array | float = np.inf  # (batch, 1 or columns)
    nuisance: dict[str, Array] = field(default_factory=dict)


class Design:
    """Some replicates' data, with 0 in dropped rows. `x` is (1 or batch, columns, n), and well conditioned.

    The coefficients of the given columns are `back` times those of `x`.
    """

    def __init__(self, x: Array, arrays: dict[str, Array], is_centred: bool) -> None:
        self.x = np.ascontiguousarray(x.mT, float)
        self.kept = np.ones((1, x.shape[1]), bool)
        self.gram = self.x @ self.x.mT
        if np.isnan(self.gram).any() or any((values != values).any() for values in arrays.values()):
            self.kept = ~np.isnan(self.x).any(axis=1)
            for values in arrays.values():
                self.kept = self.kept & (values == values)
            self.x = np.where(self.kept[:, None], self.x, 0)
            self.gram = self.x @ self.x.mT
            arrays = {name: np.where(self.kept, values, 0) for name, values in arrays.items()}
        self.arrays, self.n = arrays, self.kept.sum(axis=1)
        if is_centred:
            self._centre()
        self._condition()

    def _centre(self) -> None:
        centred = (self.x - self.x.sum(axis=2, keepdims=True) / self.n[:, None, None]) * self.kept[:, None]
        varies = np.vecdot(centred, centred) > 1e-26 * diagonal(self.gram)
        self.x = centred * varies[..., None]
        self.gram = self.x @ self.x.mT

    def _condition(self) -> None:
        """Replace nearly collinear columns by orthonormal ones, and singular ones by NaN."""
        columns, n = self.x.shape[1:]
        self.inverse, pivots = invert(self.gram)
        self.back: Array | None = None
        if not (poor := ~(pivots > COLLINEAR * diagonal(self.gram)).all(axis=1)).any():
            return
        self.x, self.back = self.x.copy(), np.tile(np.eye(columns), (len(self.x), 1, 1))
        x = np.pad(self.x[poor], [(0, 0), (0, 0), (0, max(0, columns - n))])
        q, r = np.linalg.qr(np.where(np.isfinite(x).all(axis=(1, 2), keepdims=True), x, 0).mT)
        is_regular = (abs(diagonal(r)) > SINGULAR * np.sqrt(diagonal(self.gram[poor]))).all(axis=1)[:, None, None]
        self.x[poor] = (
            np.where(is_regular, q.mT[..., :n], np.nan) * self.kept[poor if len(self.kept) > 1 else [0], None]
        )
        self.back[poor] = np.linalg.inv(np.where(is_regular, r, np.eye(columns)))
        self.gram[poor] = self.inverse[poor] = np.eye(columns)

    def regress(self, y: Array) -> Array:
        """The least-squares coefficients of y."""
        return times(self.inverse, times(self.x, y))

    def variances(self, covariance: Array) -> Array:
        """The variances of the given columns' coefficients."""
        return diagonal(covariance if self.back is None else self.back @ covariance @ self.back.mT)


def fit_batch(solve: Callable[[Design], Solution], x: ArrayLike, is_centred: bool = False, **given: Any) -> Fit:
    """Fit a model to a few replicates at a time. The `given` arrays that are not None have a value for each row."""
    x = np.asarray(x, float)
    arrays = {name: np.asarray(own) for name, own in given.items() if own is not None}
    if x.ndim not in (2, 3) or 0 in x.shape:
        raise ValueError(f"x must be (batch, n, columns) or (n, columns), but its shape is {x.shape}.")
    has_batch, (n, columns) = x.ndim == 3 or any(own.ndim == 2 for own in arrays.values()), x.shape[-2:]
    x = x.reshape(-1, n, columns)
    batch = max([len(x), *(len(own) for own in arrays.values() if own.ndim == 2)])
    for name, own in arrays.items():
        if own.shape not in ((n,), (1, n), (batch, n)) or len(x) not in (1, batch):
            raise ValueError(f"x has {len(x)} × {n} rows, so {name} cannot have the shape {own.shape}.")
        arrays[name] = _as_numbers(name, own.reshape(-1, n))
    step, fits = max(1, CHUNK // (n * max(columns, 4))), []
    with np.errstate(all="ignore"):
        for start in range(0, batch, step):
            own_x, *rest = (own if len(own) == 1 else own[start : start + step] for own in (x, *arrays.values()))
            design = Design(own_x, dict(zip(arrays, rest, strict=True)), is_centred)
            fits.append(_fields(design, solve(design)))
    joined = {name: np.concatenate([fit[name] for fit in fits])[slice(None) if has_batch else 0] for name in fits[0]}
    main = {name: joined.pop(name) for name in ("estimate", "se", "df", "loglik", "converged")}
    return Fit(**main, nuisance=joined)


def _as_numbers(name: str, values: Array) -> Array:
    if name != "groups":
        return values.astype(float, order="C", copy=False)
    is_known = values == values
    if is_known.all():
        return group_codes(values)
    return np.where(is_known, group_codes(np.where(is_known, values, values[is_known][0])), np.nan)


def _fields(design: Design, solution: Solution) -> dict[str, Array]:
    estimate = solution.estimate if design.back is None else times(design.back, solution.estimate)
    se = np.sqrt(design.variances(solution.covariance))
    converged = np.isfinite(estimate).all(axis=1) & ~np.isnan(solution.loglik)
    by_column = {"estimate": estimate, "se": se, "df": solution.df}
    fields = {
        name: np.where(converged[:, None], own, np.full_like(estimate, np.nan)) for name, own in by_column.items()
    }
    for name, own in ({"loglik": solution.loglik} | solution.nuisance).items():
        fields[name] = np.where(converged, own, np.nan)
    return fields | {"converged": converged}
