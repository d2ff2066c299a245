"""`importance`: each factor's share, and each pair's, of a measure's variation between conditions.

Each sum of squares is a quadratic form y'Ay in the conditions' values, of which Monte Carlo noise makes up tr(AΣ) on
average. That is taken out. In an unbalanced design a factor's sum is the mean of those that it gets when it comes first
and when it comes last, and a pair's is what it adds to all the single factors.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from simulator.measure.across import GAPS
from simulator.measure.estimate import Estimate, influence_covariance
from simulator.measure.reader import Reader
from simulator.measure.rows import Kind, Mistake, Row, source_rows, summarising
from simulator.values import grouped, is_number

MAX_LEVELS = 12  # a number with more levels counts as continuous, and enters as a cubic in its ranks
Form = list[tuple[float, np.ndarray]]  # a weighted sum of projections, each given by orthonormal columns
Levels = tuple[tuple[str, tuple[Any, ...]], ...]  # each factor with its level in each condition


def _rows_from(blank: Row, rows: list[Row]) -> list[Row]:
    """For each method, a row for each factor and each pair of factors."""
    chosen, found = [row for row in source_rows(blank, rows) if not row.cell.is_added], []
    if len({row.element for row in chosen}) > 1:
        raise Mistake("that measure has several elements. Pick one in its `of`, or average them with `across` first.")
    factors = list(chosen[0].cell.levels)
    for alike in grouped(chosen, lambda row: row.others(*factors)).values():
        row = summarising(blank, alike, factors)
        found += [replace(row, element=term) for term in _forms(_levels(alike))]
    if not found:
        raise Mistake("no factor varies, so there is nothing to explain.")
    return found


def _levels(rows: list[Row]) -> Levels:
    cell = rows[0].cell
    columns = {
        name: tuple(row.cell.levels[name] for row in rows) for name in cell.levels if name not in cell.determined
    }
    return tuple((name, levels) for name, levels in columns.items() if len(set(levels)) > 1)


def _columns(levels: tuple[Any, ...]) -> np.ndarray:
    distinct = list(dict.fromkeys(levels))
    if len(distinct) > MAX_LEVELS and all(map(is_number, distinct)) and 4 * len(distinct) > len(levels):
        ranks = np.unique(levels, return_inverse=True)[1]
        return np.polynomial.legendre.legvander(2 * ranks / ranks.max() - 1, 3)[:, 1:]
    codes = {level: code for code, level in enumerate(distinct)}
    return np.array([codes[level] for level in levels])[:, None] == np.arange(1, len(distinct))


def _span(columns: list[np.ndarray], size: int) -> np.ndarray:
    """Orthonormal columns for what some columns hold besides a constant."""
    matrix = np.column_stack([np.zeros(size), *columns])
    axes, lengths, _ = np.linalg.svd(matrix - matrix.mean(axis=0), full_matrices=False)
    return axes[:, lengths > 1e-8 * math.sqrt(size)]


@lru_cache(maxsize=2)
def _forms(levels: Levels) -> dict[str, Form]:
    """The quadratic form of each term. A pair that the design cannot tell from the single factors has none."""
    if not levels:
        return {}
    columns, size = {name: _columns(column) for name, column in levels}, len(levels[0][1])
    singles, forms = _span(list(columns.values()), size), {}
    for name, column in columns.items():
        others = _span([other for key, other in columns.items() if key != name], size)
        if others.shape[1] == singles.shape[1]:
            cure = "Cross it with them, or make it a `derived` factor."
            raise Mistake(f"{name} varies only together with other factors, so its part cannot be told apart. {cure}")
        forms[name] = [(0.5, _span([column], size)), (0.5, singles), (-0.5, others)]
    for first, second in itertools.combinations(columns, 2):
        if columns[first].shape[1] * columns[second].shape[1] * size <= 10**7:
            products = (columns[first][:, :, None] * columns[second][:, None]).reshape(size, -1)
            if (added := _span([products - singles @ (singles.T @ products)], size)).size:
                forms[f"{first}:{second}"] = [(1.0, added)]
    return forms


def _estimate(rows: list[Row], reader: Reader) -> list[Row]:
    for terms in grouped(rows, lambda row: id(row.sources)).values():
        sources = [row for row in terms[0].sources if math.isfinite(row.estimate.value + row.estimate.mcse)]
        shares = _shares(sources) if len(sources) > 1 else {}
        for row in terms:
            row.estimate = shares.get(str(row.element)) or Estimate(
                absence="it varies no more than chance would make it"
            )
            row.estimate.used = sum(source.estimate.used for source in sources)
            row.estimate.failed = sum(source.estimate.failed for source in row.sources)
            row.estimate.caution = GAPS if len(sources) < len(row.sources) else None
    return rows


def _shares(rows: list[Row]) -> dict[str, Estimate]:
    """Each term's share, with the delta method's error; none if the variation may be all noise."""
    noise, y = _noise(rows), np.array([row.estimate.value for row in rows])
    y -= y.mean()

    def variance(columns: np.ndarray) -> float:
        return float(np.sum(columns * noise(columns)))

    total = y @ y - sum(row.estimate.mcse**2 for row in rows) + variance(np.full(len(y), len(y) ** -0.5))
    if not total > 2 * math.sqrt(variance(2 * y)):
        return {}
    found = {}
    for term, form in _forms(_levels(rows)).items():
        fitted = sum(weight * axes @ (axes.T @ y) for weight, axes in form)
        share = (y @ fitted - sum(weight * variance(axes) for weight, axes in form)) / total
        found[term] = Estimate(value=float(share), mcse=math.sqrt(variance(2 * (fitted - share * y))) / total)
    return found


def _noise(rows: list[Row]) -> Callable[[np.ndarray], np.ndarray]:
    """Multiplication by the covariance of the rows' Monte Carlo errors."""
    variances = np.array([row.estimate.mcse**2 for row in rows])
    streams = grouped((i for i, row in enumerate(rows) if row.estimate.influences), lambda i: rows[i].cell.stream)
    blocks = [(at, influence_covariance([rows[i].estimate for i in at])) for at in streams.values() if len(at) > 1]

    def times(columns: np.ndarray) -> np.ndarray:
        product = (columns.T * variances).T
        for at, covariance in blocks:
            product[at] = covariance @ columns[at]
        return product

    return times


KIND: Kind = Kind(
    name="importance",
    about="a factor's share of another measure's variation between conditions, with Monte Carlo noise taken out",
    settings=("measure",),
    rows_from=_rows_from,
    estimate=_estimate,
    title=lambda row, words, source: f"share of the variation in {source}",
)
