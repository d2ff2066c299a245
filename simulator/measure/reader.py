"""Read the outcomes of stored replicates, and what is computed from them."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
from threadpoolctl import threadpool_limits

from simulator.measure.catalog import Catalog, Column, LacksElement, Lead
from simulator.plan.cells import Cell
from simulator.plan.experiment import Experiment
from simulator.store.index import Index
from simulator.store.parts import column_name


class Reader:
    """Reads the columns of an experiment's cells."""

    def __init__(self, experiment: Experiment, index: Index, threads: Executor, cores: int) -> None:
        self.index, self.threads, self.cores = index, threads, cores
        self.catalog = Catalog(experiment, index.outcome_types)

    def read(self, column: Column, start: int, stop: int) -> np.ndarray:
        """The values of some replicates, with NaN where they are missing."""
        if column.compute:
            values = column.compute(*(self.read(source, start, stop) for source in column.sources))
            return (
                values if np.ndim(values) else np.full(stop - start, values, object if type(values) is str else float)
            )
        if isinstance(column.element, str):
            return self.index.read(column.cell, column_name(column.outcome, column.element), None, start, stop)
        return self.index.read(column.cell, column.outcome, column.element, start, stop)

    def derived_columns(self, cell: Cell) -> dict[str, np.ndarray]:
        """The derived outcomes of all a cell's replicates, with a column for each element."""
        found, catalog = {}, self.catalog
        for name in (name for name in catalog.derived if name in catalog.types[cell.method]):
            for element in catalog.elements(cell, name):
                with suppress(LacksElement):
                    column = catalog.column(cell, name, Lead(cell, name, element))
                    label = name if element is None else column_name(name, str(element))
                    found[label] = self.read(column, 0, cell.replicates)
        return found


@contextmanager
def reading(experiment: Experiment, index: Index, cores: int) -> Iterator[Reader]:
    """A reader, in surroundings where sums do not depend on the number of cores."""
    with ThreadPoolExecutor(min(cores, 8)) as threads, threadpool_limits(1), np.errstate(all="ignore"):
        yield Reader(experiment, index, threads, cores)
