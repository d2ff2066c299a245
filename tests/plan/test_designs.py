"""Designs that are not grids."""

import numpy as np
import pandas as pd
import pytest

import simulator
from lab import mcses, row
from simulator.measure.reader import reading
from simulator.measure.summary import summarise
from simulator.outputs.stored import stored_experiment
from simulator.report.choose import figures_of
from simulator.store.folder import Folder
from simulator.store.index import Index

TABLE = "n,shift,scenario\n5,1,first\n10,,second\n20,NA,third\n"


def layouts(lab):
    folder = Folder(lab.out)
    experiment, _ = stored_experiment(folder, folder.record(), may_load_study=False)
    with reading(experiment, Index(folder.parts, {cell.shelf for cell in experiment.cells}), 1) as reader:
        return figures_of(experiment, reader.catalog, summarise(experiment, reader).rows)


@pytest.mark.parametrize("table", [TABLE, "\ufeffScenarios\r\n" + TABLE.replace(",", ";").replace("shift", "Shift ")])
@pytest.mark.long_after_first
def test_a_table_gives_a_condition_for_each_row(lab, table):
    lab.study(table, name="scenarios.csv")
    results = lab.run(design=["scenarios.csv", {"n": 40}], measures=[{"bias": {"truth": "shift"}}])
    assert results.summary[["n", "shift"]].values.tolist() == [[5, 1], [10, 0], [20, 0], [40, 0]]
    assert mcses(row(results, scenario="first"), 0) < 4
    lab.edit("20", "30", "scenarios.csv")
    lab.run()
    assert lab.stored()["mean"] == 5 * 200
    lab.edit("first", "renamed", "scenarios.csv")
    assert row(lab.run(), scenario="renamed").n == 5
    assert lab.stored()["mean"] == 5 * 200


def test_a_misspelt_column_is_refused(lab):
    lab.study(TABLE.replace("shift", "shifft"), name="scenarios.csv")
    assert "scenarios.csv" in (refusal := lab.refusal(design="scenarios.csv"))
    assert "Did you mean 'shift'" in refusal


@pytest.mark.parametrize("cell", ["(1.5)", "1 500", "#DIV/0!"])
def test_a_misspelt_number_is_refused(lab, cell):
    lab.study(TABLE.replace("NA", cell), name="scenarios.csv")
    assert "scenarios.csv:4" in lab.refusal(design="scenarios.csv")


def test_exclude_drops_conditions_and_options_and_says_how_many(lab):
    lab.save(design={"n": [2, 4, 8]}, methods=["mean", {"noisy": {"scale": [1, 5]}}], exclude=["n == 2", "scale > n"])
    assert "drops 1 condition and 1 combination" in lab.command("check", lab.path).stdout
    summary = lab.run(measures=[{"mean": {"of": "estimate"}}]).summary
    assert summary[["n", "scale"]].fillna(0).values.tolist() == [[4, 0], [4, 1], [8, 0], [8, 1], [8, 5]]


def test_validate_points_to_exclude(lab):
    lab.edit("import numpy as np", "import numpy as np\ndef validate(n):\n    if n < 3:\n        raise ValueError('n')")
    assert "exclude" in lab.refusal(design={"n": [2, 4]})
    assert "exclude" not in lab.refusal(design={"n": [1, 2]})


def test_a_derived_factor_reaches_the_study_and_is_no_facet(lab):
    results = lab.run(
        design={"n": [4, 16, 17]}, derived={"shift": "8 // sqrt(n)"}, measures=[{"mean": {"of": "estimate"}}]
    )
    assert list(results.summary["shift"]) == [4, 2, 1]
    assert mcses(row(results, n=4), 4) < 4
    [layout] = layouts(lab)
    assert (layout.roles, layout.facets) == ({"x": "n"}, [])


@pytest.mark.long
def test_random_scenarios_make_a_scatter(lab):
    rng = np.random.default_rng(0)
    design = pd.DataFrame({"n": rng.integers(5, 60, 200), "shift": rng.normal(size=200)})
    config = lab.config | {
        "study": str(lab.folder / "study.py"),
        "design": design,
        "replicates": 20,
        "measures": ["empirical_se"],
    }
    for more in ({}, {"figures": [{"point": {"x": "n"}}]}):
        simulator.run(config | more, lab.out, 2, quiet=True)
        [layout] = layouts(lab)
        assert (len(layout.rows), len(layout.panels()), len(layout.pooled)) == (200, 1, 1)


def test_a_table_is_crossed_with_the_rest_of_its_grid(lab):
    (lab.folder / "rows.csv").write_text("name,shift\nnull,0\nshifted,1\n")
    crossed = lab.run(design={"scenarios": "rows.csv", "n": [3, 4]}).replicates("mean")
    assert crossed[["name", "n"]].drop_duplicates().values.tolist() == [
        ["null", 3],
        ["null", 4],
        ["shifted", 3],
        ["shifted", 4],
    ]
    assert lab.run(design="rows.csv", how={"set": ["n=[3, 4]"]}).replicates("mean").equals(crossed)
    assert "{scenarios: FILE, n: ...}" in lab.refusal(design=["rows.csv", {"n": 3}])
