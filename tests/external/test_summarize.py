import random

import numpy as np
import pandas as pd
import pytest

import simulator
from lab import ROOT

REFERENCE = ROOT.parent / "shared" / "reference"
NAMES = {"bias": "bias", "rbias": "relative_bias", "empse": "empirical_se", "mse": "mse", "modelse": "model_se"}
NAMES |= {"relerror": "model_se_error", "relprec": "relative_precision", "cover": "coverage", "power": "rejection"}
NAMES |= {"becover": "bias_eliminated_coverage", "thetamean": "mean"}
MISIM = {"estimate": "b", "truth": 0.5, "method": "method", "replicate": "dataset", "versus": "CC"}
RELHAZ = {"estimate": "theta", "truth": -0.5, "method": "model", "replicate": "dataset", "versus": "Cox"}
TT = {"estimate": "diff", "truth": -1, "method": "method", "replicate": "repno", "versus": 1, "df": "df"}


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="needs rsimsum's example data and outputs")
@pytest.mark.parametrize(
    ("data", "output", "columns", "by", "wrong"),
    [
        ("MIsim", "MIsim", MISIM, [], ""),
        ("MIsim_missing", "MIsim_missing", MISIM, [], "relprec"),  # rsimsum pairs by row position
        ("relhaz", "relhaz", RELHAZ, ["n", "baseline"], ""),
        ("tt", "tt_df", TT, ["dgm"], "power"),  # rsimsum ignores df
    ],
)
def test_values_and_errors_match_rsimsum(tmp_path, data, output, columns, by, wrong):
    ours = simulator.summarize(REFERENCE / f"{data}.csv", out=tmp_path, se="se", by=by, report=False, **columns).summary
    theirs = pd.read_csv(REFERENCE / f"{output}_simsum.csv").query("stat != @wrong")
    theirs = theirs.assign(measure=theirs.stat.map(NAMES), method=theirs[columns["method"]].astype(str))
    both = theirs.dropna(subset="measure").merge(ours, "left", ["measure", "method", *by], suffixes=("_r", ""))
    assert len(both) >= 30
    assert np.allclose(both.value, both.est, rtol=1e-9, atol=1e-9)
    sound = both[~both.stat.isin(["empse", "relerror", "relprec"]) & (both.mcse_r > 0)]
    shares = sound.stat.isin(["cover", "becover", "power"])
    assert np.allclose(sound.mcse * np.sqrt(1 - shares / sound.used), sound.mcse_r, rtol=1e-9, atol=1e-9)
    if wrong == "relprec":
        found = ours.query("measure == 'relative_precision' and method == 'MI_LOGT'").value.item()
        assert found == pytest.approx(31.38, abs=0.005)


def clean_table():
    rng = np.random.default_rng(1)
    rows = [f"{i},{m},{n},{rng.normal():.4f},{rng.uniform(1, 2):.4f}" for i in range(12) for m in "AB" for n in (5, 10)]
    return "\n".join(["rep,arm,n,b,se", *rows, "12,A,5,,1.5", ""])


def summarize(folder, text, name="table.csv", **changes):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    columns = {"se": "se", "truth": 0.1, "method": "arm", "by": ["n"], "replicate": "rep", "versus": "A"} | changes
    return simulator.summarize(folder / name, "b", folder / "out", report=False, **columns).summary


def shuffled(text):
    header, *rows = text.splitlines()
    return "\n".join([header, *random.Random(1).sample(rows, len(rows))])


def with_row_names(text, corner, mark=","):
    return "\n".join(
        (f'"{i}"{mark}' if i else corner) + line.replace(",", mark) for i, line in enumerate(text.splitlines())
    )


@pytest.mark.parametrize(
    "change",
    [
        shuffled,
        lambda text: with_row_names(text.replace(",,", ",NA,"), '"",'),
        lambda text: with_row_names(text.replace(",,", ",NA,"), "", " "),
        lambda text: text.replace(",,", ",.,"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").replace("rep\tarm", "Rep\t ARM"),
        lambda text: "Results for b, March\n\n" + text.replace("\n1,", "\n,,,,\n\n1,"),
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(tmp_path, change):
    pd.testing.assert_frame_equal(
        summarize(tmp_path, change(clean_table())), summarize(tmp_path, clean_table()), check_exact=True
    )


def test_parquet_gives_the_same_and_a_missing_estimate_counts_as_failed(tmp_path):
    expected = summarize(tmp_path, clean_table())
    parquet = pd.read_csv(tmp_path / "table.csv").to_parquet()
    pd.testing.assert_frame_equal(summarize(tmp_path, parquet, "table.parquet"), expected)
    assert expected.query("measure == 'model_se' and n == 5").failed.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text + "3,B,10,1,1\n", "line 51: a duplicate of line 17"),
        (lambda text: text.replace("12,A,5,,", "12,A,5,high,"), "line 50: b is 'high', which is not a number"),
        (lambda text: text.replace("12,A,5,,1.5", "12,A,5,0,3,1.5"), "line 50: 6 fields"),
        (lambda text: text.replace("12,A,5", "12,,5"), "line 50: arm is missing"),
        (lambda text: text.replace("12,A,5", "12,a,5"), "line 50: arm is 'a' here and 'A' above"),
        (lambda text: text.replace(",se", ",see"), "Did you mean 'see'"),
        (lambda text: text.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_row(tmp_path, change, message):
    with pytest.raises(simulator.InputError, match=message):
        summarize(tmp_path, change(clean_table()))
    assert not (tmp_path / "out").exists()


def test_a_method_named_like_a_path_stays_inside_the_folder(tmp_path):
    summarize(tmp_path, clean_table().replace(",B,", ",../x,"))
    assert len(simulator.load(tmp_path / "out").replicates("../x")) == 25
    assert not (tmp_path / "out" / "x").exists()
