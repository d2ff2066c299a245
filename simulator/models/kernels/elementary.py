"""exp and log of whole vectors. numba calls the C library for each value, which takes five times as long."""

import math

import numpy as np

from simulator.models.compiling import loops

Array = np.ndarray

_LOG_2, _LOG_2_HIGH = math.log(2), 0.6931471803691238  # the second has so few bits that its multiples are exact
_LOG_2_LOW = 1.9082149292705877e-10
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_LOG_SERIES = tuple(2 / k for k in range(21, 0, -2))
_ROOT_HALF = int(np.float64(0.5**0.5).view(np.int64))
_IN_ORDER = frozenset({"contract"})


def _exp(values: Array) -> None:
    """Replace each x by exp(x) = 2^k exp(r), for a small r. Below -708 that is 0, and above 709 it stays at 1e308."""
    for i in range(len(values)):
        x = 709.0 if values[i] > 709 else values[i]
        k = np.floor(x * (1 / _LOG_2) + 0.5)
        r, total = x - k * _LOG_2_HIGH - k * _LOG_2_LOW, 0.0
        for term in _EXP_SERIES:
            total = total * r + term
        power = np.int64(np.float64(k + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)
        values[i] = 0.0 if x < -708 else total * power


def _log(values: Array) -> None:
    """Replace each positive, finite x = 2^k m by its logarithm, with log m = 2 atanh((m - 1)/(m + 1))."""
    for i in range(len(values)):
        bits = np.float64(values[i]).view(np.int64)
        k = (bits - _ROOT_HALF) >> 52
        m = np.int64(bits - (k << 52)).view(np.float64)
        s, total = (m - 1) / (m + 1), 0.0
        for term in _LOG_SERIES:
            total = total * (s * s) + term
        values[i] = np.int32(k) * _LOG_2 + s * total


exp, log = loops(_exp, _IN_ORDER), loops(_log, _IN_ORDER)
