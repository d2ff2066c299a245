"""What a model's fits give, and their tests."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np
lazy from scipy.special import chdtrc, fdtrc, ndtr, stdtr

Array = np.ndarray


class Failure(IntEnum):
    """Why a fit, or one coefficient, lacks a value."""

    NONE = 0
    NO_SE = 1  # only its SE is lacking
    REDUNDANT = 2
    DIVERGES = 3
    NO_ROWS = 4  # from here on, the whole fit has failed
    INFINITE = 5
    NO_EVENTS = 6
    NO_CONVERGENCE = 7
    NO_GROUP_VARIANCE = 8
    NO_RESIDUAL_VARIANCE = 9


_REASONS = np.array(
    [
        None,
        "the data leave no variance for a standard error",
        "a column is empty, or is a combination of earlier ones",
        "a coefficient diverges, as it does when a group has no events",
        "no row is complete",
        "a value is infinite",
        "there are no events",
        "the fit did not converge",
        "the groups do not determine their variance",
        "nothing varies within the groups",
    ]
)


@dataclass(frozen=True)
class Fit:
    """A model's fits. Without a batch axis in the data, these have none.

    Attributes:
        estimate: The coefficients, (batch, columns).
        se: Their standard errors.
        df: The degrees of freedom of each one's t distribution; infinite for a normal one.
        covariance: Of the coefficients, (batch, columns, columns).
        loglik: The maximised log-likelihood, (batch,).
        nuisance: Other parameters by name, each (batch,): `variance`, `group_variance` or `shape`.
    """

    estimate: Array
    se: Array
    df: Array
    covariance: Array
    loglik: Array
    nuisance: dict[str, Array]
    _failures: Array = field(repr=False)  # of each coefficient
    _satterthwaite: tuple[Array, Array] | None = field(default=None, repr=False)  # as in `kernels/multilevel.py`

    def column(self, index: int) -> Fit:
        """The fits with only one coefficient, so that `estimate`, `se`, `df` and `p_value` are (batch,)."""
        return replace(
            self,
            estimate=self.estimate[..., index],
            se=self.se[..., index],
            df=self.df[..., index],
            _failures=self._failures[..., index],
        )

    @property
    def _is_one_column(self) -> bool:
        return np.ndim(self.estimate) == np.ndim(self.loglik)

    @property
    def converged(self) -> Array:
        """Whether each fit has a finite maximum; after `column`, whether that coefficient has an estimate."""
        if self._is_one_column:
            return self._failures < Failure.REDUNDANT
        return self._failures.max(axis=-1) < Failure.DIVERGES

    @property
    def failure(self) -> Array:
        """For each fit, why an estimate or an SE is missing, as text; None if none is."""
        return _REASONS[self._failures if self._is_one_column else self._failures.max(axis=-1)]

    @property
    def p_value(self) -> Array:
        """The two-sided p-value of each coefficient's Wald test. For one that diverges it is 1, its limit."""
        below = -abs(self.estimate / self.se)
        p_value = 2 * (stdtr(self.df, below) if np.isfinite(self.df).any() else ndtr(below))
        return np.where(self._failures == Failure.DIVERGES, 1.0, p_value)[()]

    def test(self, columns: Sequence[int] | int) -> Array:
        """Test that some coefficients are all 0.

        Args:
            columns: Their positions. One that is redundant is left out, and one that diverges adds nothing.

        Returns:
            The p-value of a joint Wald test, or of an F test where the coefficients have t distributions, (batch,).
        """
        if self._is_one_column:
            raise ValueError("Call test on the whole fit, and not on one column of it.")
        chosen = np.atleast_1d(np.arange(self.estimate.shape[-1])[np.asarray(columns)])
        failures, block = self._failures[..., chosen], (..., chosen[:, None], chosen)
        is_used, count = failures == Failure.NONE, np.sum(failures != Failure.REDUNDANT, axis=-1)
        both = is_used[..., None] & is_used[..., None, :]
        with np.errstate(all="ignore"):
            scale = np.where(is_used, self.se[..., chosen], 1)
            correlation = self.covariance[block] / (scale[..., None] * scale[..., None, :])
            variances, axes = np.linalg.eigh(np.where(both, correlation, np.eye(len(chosen))))
            z = np.where(is_used, self.estimate[..., chosen] / scale, 0)
            wald = np.sum((z[..., None, :] @ axes)[..., 0, :] ** 2 / variances, axis=-1)
            df = np.fmax.reduce(self.df[..., chosen], axis=-1)
            if self._satterthwaite:
                df = _joint_df(np.where(both, self.covariance[block], 0), self._satterthwaite, block, count)
            p_value = np.where(np.isfinite(df), fdtrc(count, df, wald / count), chdtrc(count, wald))
        is_valid = (is_used | (failures == Failure.REDUNDANT) | (failures == Failure.DIVERGES)).all(axis=-1)
        return np.where(is_valid & (count > 0) & (variances[..., 0] > 1e-12), p_value, np.nan)[()]


def _joint_df(covariance: Array, satterthwaite: tuple[Array, Array], block: tuple, count: Array) -> Array:
    """The df of an F test whose mean is that of the squared t statistics of independent contrasts, as in lmerTest."""
    residual_df, change = satterthwaite
    variances, axes = np.linalg.eigh(covariance)
    is_real = np.arange(variances.shape[-1]) >= variances.shape[-1] - count[..., None]
    changes = np.sum(axes * (np.nan_to_num(change[block]) @ axes), axis=-2)
    each = np.where(is_real, 1 / (1 / residual_df[..., None] + (changes / variances) ** 2), np.nan)
    low, high, mean = np.fmin.reduce(each, -1), np.fmax.reduce(each, -1), np.nansum(each / (each - 2), axis=-1)
    return np.where(high - low < 1e-8, low, np.where(low <= 2, 2, 2 * mean / (mean - count)))
