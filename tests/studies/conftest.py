import inspect
import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "studies"))


def by_name(function, *first, **available):
    names = inspect.signature(function).parameters
    return function(*first, **{name: value for name, value in available.items() if name in names})


class Condition:
    """One block of a study's replicates, with every function's arguments filled by name."""

    def __init__(self, study, batch, **levels):
        self.study = study
        self.levels = levels | {"rng": np.random.default_rng(1), "batch": batch}
        if hasattr(study, "prepare"):
            self.levels["prepared"] = self.prepared = by_name(study.prepare, **self.levels)
        self.data = by_name(study.generate, **self.levels)

    def run(self, method, **options):
        by_name(self.study.validate, method=method, **self.levels, **options)
        return by_name(getattr(self.study, method), self.data, **self.levels, **options)

    def exact(self, method, **options):
        return by_name(self.study.exact_values, method=method, **self.levels, **options)

    def check_exact(self, method, **options):
        """Hold every exact mean and frequency to 4 MCSEs, and return them."""
        outcomes, exact = self.run(method, **options), self.exact(method, **options)
        assert exact
        for key, target in exact.items():
            name, _, value = key.partition(" = ")
            if value:
                hits = outcomes[name] == int(value)
                assert abs(hits.mean() - target) <= 4 * np.sqrt(target * (1 - target) / len(hits)) + 1e-4, key
            elif name in outcomes:
                assert mcses_from(outcomes[name], target) < 4, key
        return exact


def mcses_from(values, target, target_mcse=0.0):
    mcse = np.hypot(values.std(ddof=1) / np.sqrt(len(values)), target_mcse)
    return abs(values.mean() - target) / max(mcse, 1e-10 * (1 + abs(target)))


@pytest.fixture
def condition():
    return Condition


@pytest.fixture
def mcses():
    """How many MCSEs the mean of some values lies from a target."""
    return mcses_from


@pytest.fixture
def refusal():
    """The message with which a study refuses a method at some levels and options."""

    def message(study, method, **settings):
        with pytest.raises(ValueError) as error:
            by_name(study.validate, method=method, **settings)
        return str(error.value)

    return message
