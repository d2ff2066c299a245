"""Reported MCSEs against the true spread over repeated studies: the table in docs/measures.md.

Usage: python calibration.py [STUDIES]
"""

import sys
import tempfile
from pathlib import Path

import simulator

STUDY = str(Path(__file__).parent / "studies" / "calibration.py")
TRUTH, RIVAL = {"truth": 1}, {"versus": "second"}
MEASURES = [
    {"mean": {"of": "estimate"}},
    *[
        {"sd": {"of": "estimate"}},
        {"variance": {"of": "estimate"}},
        "median",
        "trimmed_mean",
        "median_error",
        "correlation",
        {"quantile": {"q": [0.05, 0.5]}},
        {"frequency": {"of": "rounded"}},
    ],
    *[{name: TRUTH} for name in ("bias", "relative_bias", "mse", "rmse", "coverage")],
    *["empirical_se", "model_se", "model_se_error", "bias_eliminated_coverage", "width", "rejection", "inverse"],
    *[{name: RIVAL} for name in ("relative_precision", "difference", "ratio")],
    *[{name: RIVAL | TRUTH | {"name": f"{name} in MSE"}} for name in ("difference", "ratio")],
    *[
        {"difference": RIVAL | {"name": f"difference in {name}", "measure": name}}
        for name in ("median", "trimmed_mean")
    ],
    {
        "mean": {
            "of": "estimate",
            "name": "with a control",
            "controls": [{"of": "estimate", "method": "second", "mean": 1}],
        }
    },
]


def _run(folder, studies, replicates, shift=0, methods=("first", "second"), laws=("normal", "skewed"), **more):
    design = {"law": laws, "shift": shift, "copy": range(studies)}
    config = {"study": STUDY, "seed": 1, "replicates": replicates, "design": design, "methods": methods} | more
    summary = simulator.run(config, folder, 2, report=False, quiet=True).summary
    return summary[summary.method == "first"]


def ratios(folder, studies, replicates=1000):
    """The median reported MCSE over the standard deviation of the values, by measure and law."""
    import pandas as pd

    crossing = ["rejection", {"crossing": {"of": "rejection", "factor": "shift", "value": 0.4}}]
    found = [_run(folder, studies, replicates, measures=MEASURES)]
    for name, common in (("crossing", []), ("crossing, common numbers", ["shift"])):
        rows = _run(folder, studies, replicates, [0.25, 1.25], ["first"], measures=crossing, common=common)
        found.append(rows[rows.measure == "crossing"].assign(measure=name))
    for name, common in (("calibrated power", []), ("calibrated power, common numbers", ["shift"])):
        power = [{"rejection": {"name": name, "calibrate": {"shift": -1}}}]
        rows = _run(folder, studies, replicates, [-1, 0], ["first"], measures=power, common=common)
        found.append(rows[rows["shift"] == 0])
    for name, common in (("across", []), ("across, common numbers", ["shift"])):
        across = [{"coverage": {"truth": "1 + shift"}}, {"across": {"name": name, "of": "coverage", "over": "shift"}}]
        rows = _run(folder, studies, replicates, [-1, 0, 0.25], ["first"], measures=across, common=common)
        found.append(rows[rows.measure == name])
    rows = pd.concat(found)
    pointed = rows.measure.isin(["quantile", "frequency"])
    rows["measure"] += rows.point.map(" {:g}".format).where(pointed, "")
    groups = rows.groupby(["measure", "law"], sort=False)
    return (groups.mcse.median() / groups.value.std()).unstack(sort=False)


def coverage_after_stopping(folder, studies, laws=("normal", "skewed"), mcse=0.04):
    """How often value ± 1.96 MCSE holds the truth when each study stops at a target precision."""
    precision = {"of": "estimate", "mcse": mcse}
    rows = _run(folder, studies, 10**5, methods=["first"], laws=laws, measures=MEASURES[:1], precision=precision)
    return ((rows.mc_low <= 1) & (rows.mc_high >= 1)).groupby(rows.law).mean()


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    with tempfile.TemporaryDirectory() as scratch:
        print(ratios(scratch, count).round(2).to_string(), coverage_after_stopping(scratch, count), sep="\n")
        print(coverage_after_stopping(scratch, count, ["lognormal"], mcse=0.03))
