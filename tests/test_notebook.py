import nbclient
import nbformat
import pytest

CELLS = [
    """
import functools
from dataclasses import dataclass
import numpy as np
import simulator
lazy from statistics import fmean

SCALE = 2

@functools.lru_cache
def weights(n):
    return np.full(n, 1 / n)

@dataclass
class Sample:
    x: np.ndarray

    @functools.cached_property
    def centre(self):
        return self.x @ weights(self.x.shape[-1])

def generate(rng, batch, n):
    return Sample(SCALE * rng.normal(size=(batch, n)))

def mean(data):
    return {"estimate": data.centre}

def top(data, rank):
    return {"estimate": np.sort(data.x)[:, -rank] * fmean([1])}
""",
    """
def go():
    methods = [mean, {top: {"rank": [1, 2]}}]
    design = {"n": np.array([4, 8])}
    return simulator.run({"study": generate, "seed": 1, "replicates": 500, "design": design, "methods": methods})
first = go()
first
""",
    """
def mean(data):
    return {"estimate": data.centre + 10}
second = go()
assert np.allclose(second.summary.value - first.summary.value, 10 * (first.summary.method == "mean"))
assert second.data(3, n=4).x.max() == second.replicates("top", n=4, rank=1).estimate[3]
""",
    "SCALE = 3\n_ = go()",
]


@pytest.mark.long
def test_functions_from_cells_run_display_and_are_recomputed_when_redefined(tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    nbclient.NotebookClient(
        notebook, timeout=120, kernel_name="python3", resources={"metadata": {"path": tmp_path}}
    ).execute()
    shown = notebook.cells[1].outputs[-1].data["text/html"]
    assert "<table" in shown
    assert "<img" in shown
    redefined, rescaled = ("".join(output.get("text", "") for output in cell.outputs) for cell in notebook.cells[2:])
    assert "top: reusing 2,000" in redefined
    assert "top: computing 2,000" in rescaled
