"""What a large design shows by default: the factors that drive each measure, and averages over the rest."""

import statistics
from collections import Counter
from contextlib import suppress
from typing import Any

from simulator.config.model import Measure
from simulator.measure import across, importance
from simulator.measure.reader import Reader
from simulator.measure.rows import Kind, Mistake, Row
from simulator.values import grouped

LARGE = 100  # conditions, over three factors or more
MAX_MEASURES, MAX_LEVELS, MAX_LINES = 6, 10, 30


def digest(rows: list[Row], reader: Reader) -> list[Row]:
    """Rows across conditions for the first measures, and the summary's own such rows. A small design has none."""
    single = [row for row in rows if not row.sources]
    conditions = {row.cell.condition: row.cell for row in single}.values()
    if len(conditions) < LARGE:
        return []
    factors = [name for name in single[0].cell.levels if name not in single[0].cell.determined]
    sizes = {name: size for name in factors if (size := len({cell.levels[name] for cell in conditions})) > 1}
    if len(sizes) < 3:
        return []
    found = []
    for alike in list(grouped(single, lambda row: (row.place, row.outcome)).values())[:MAX_MEASURES]:
        drivers: list[Row] = []
        with suppress(Mistake):  # the design cannot tell its factors apart
            drivers = _made(importance.KIND, alike, reader)
        kept = _leading(drivers, sizes)
        found += [*drivers, *_made(across.KIND, alike, reader, over=[name for name in sizes if name not in kept])]
        if between := _acceptable(alike):
            found += _made(across.KIND, alike, reader, over=[n for n in sizes if n not in kept[:1]], between=between)
    return found + [row for row in rows if row.sources]


def _made(kind: Kind, rows: list[Row], reader: Reader, **settings: Any) -> list[Row]:
    assert kind.rows_from and kind.estimate
    first = rows[0]
    place = (*first.place, kind.name, len(settings))
    blank = Row(cell=first.cell, place=place, kind=kind, base=kind, settings=Measure(measure=first.measure, **settings))
    return [row for row in kind.estimate(kind.rows_from(blank, rows), reader) if not row.estimate.absence]


def _leading(drivers: list[Row], sizes: dict[str, int]) -> list[str]:
    """The one or two factors with few levels that explain most."""
    shares = Counter[str]()
    for row in drivers:
        for name in (names := str(row.element).split(":")):
            shares[name] += row.estimate.value / len(names)  # type: ignore[assignment]
    kept = sorted((name for name in sizes if sizes[name] <= MAX_LEVELS), key=lambda name: -shares[name])[:2]
    return kept if len(kept) == 2 and sizes[kept[0]] * sizes[kept[1]] <= MAX_LINES else kept[:1]


def _acceptable(rows: list[Row]) -> list[float]:
    """For a rate with one nominal value, Bradley's range: errors from a half to one and a half times the nominal."""
    point = rows[0].point
    if rows[0].kind.null != "point" or not isinstance(point, float) or any(row.point != point for row in rows):
        return []
    if rows[0].kind.point == "alpha" and statistics.median(row.estimate.value for row in rows) > 3 * point:
        return []  # these are powers
    half = min(point, 1 - point) / 2
    return [round(point - half, 10), round(point + half, 10)]
