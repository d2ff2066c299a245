"""Studies that are given as functions."""

import subprocess
import sys
from functools import partial, update_wrapper

import pytest

import simulator
from lab import WAIT


@pytest.mark.long
def test_functions_from_a_script_bring_its_error_settings_and_the_globals_that_their_text_names(lab):
    script = """
        import numpy as np, pandas as pd, simulator
        np.seterr(all="raise")
        CUT = 3
        def generate(rng): return rng.normal()
        def mean(data):
            return {"x": pd.DataFrame({"a": [1]}).eval("a * @CUT")[0], "raises": np.geterr()["divide"] == "raise"}
        config = {"study": generate, "seed": 1, "replicates": 5, "design": {}, "methods": [mean]}
        assert simulator.run(config, report=False).summary.value.tolist() == [3, 1]
    """
    lab.study(script, name="script.py")
    subprocess.run([sys.executable, "script.py"], cwd=lab.folder, check=True, timeout=WAIT)


def test_an_edit_of_a_wrapped_partial_is_computed(lab):
    def run(limit):
        def generate(rng):
            return rng.normal()

        def capped(data, limit):
            return {"x": min(data, limit)}

        method = update_wrapper(partial(capped, limit=limit), capped)
        config = {"study": generate, "seed": 1, "replicates": 2000, "design": {}, "methods": [method]}
        return simulator.run(config, lab.out, 1, report=False).replicates("capped").x.max()

    assert [run(2.6), run(2.5)] == [2.6, 2.5]
