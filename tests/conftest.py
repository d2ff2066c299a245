import gc
import os

import pytest

from lab import Lab

gc.set_threshold(200_000)  # as the command does; searching the objects of so many libraries is slow


@pytest.fixture
def lab(tmp_path):
    yield (made := Lab(tmp_path))
    made.close()


@pytest.fixture
def no_check(monkeypatch):
    """Compute no sample again, so that a test shows what another mechanism does by itself."""
    monkeypatch.setattr("simulator.runner.check.Checker.mismatches", lambda *_: {})


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call():
    """Workers are reused only while the environment is unchanged, and pytest writes each test's name into it."""
    os.environ.pop("PYTEST_CURRENT_TEST", None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = set()
    for item in items:
        if item.get_closest_marker("long_after_first") and item.function in seen:
            item.add_marker("long")
        seen.add(item.function)
