"""After any edit a run computes only what is missing, and ends equal to a clean run."""

import random

import pytest

from lab import CHECKS

STUDY = '''
    """A study."""
    import numpy as np
    import tools

    SPREAD = 1.0

    def prepare(table):
        return np.loadtxt(table)

    def generate(rng, n, prepared):
        log("generate")
        return tools.centre(prepared) + SPREAD * rng.normal(size=n)

    def _cut(data, trim):
        return np.sort(data)[trim:]

    def mean(data):
        log("mean")
        return data.mean()

    def trimmed(data, trim):
        log("trimmed")
        return _cut(data, trim).mean()

    def score(data, result):
        return {"estimate": result + 0}
'''


@pytest.fixture
def stored(lab):
    lab.study(STUDY)
    lab.study("def centre(values):\n    return values.mean()", name="tools.py")
    lab.study("1 2 3", name="table.txt")
    lab.run(replicates=40, design={"n": [5, 6], "table": "table.txt"}, methods=["mean", {"trimmed": {"trim": 1}}])
    lab.calls()
    return lab


def assert_computes(lab, mean=0, trimmed=0, median=0, **changes):
    before = lab.stored()
    lab.run(**changes)
    calls, stored = lab.calls(), lab.stored() - before
    for name, count in (("mean", mean), ("trimmed", trimmed), ("median", median)):
        assert stored[name] == count
        assert count <= calls[name] <= count + CHECKS, calls
    lab.assert_clean()


@pytest.mark.long_after_first
def test_no_change_and_changes_of_presentation_compute_nothing(stored):
    assert_computes(stored)
    claims, figures = [{"of": "sd", "above": 0}], [{"line": {"x": "n"}}]
    assert_computes(stored, title="New", measures=["sd"], claims=claims, figures=figures)


@pytest.mark.long_after_first
def test_more_replicates_levels_or_option_values_compute_only_those(stored):
    assert_computes(stored, 20, 20, replicates=50)
    assert_computes(stored, 50, 50, design={"table": "table.txt", "n": [5, 4, 6]})
    assert_computes(stored, 0, 150, methods=["mean", {"trimmed": {"trim": [2, 1]}}])


@pytest.mark.long_after_first
def test_a_new_function_with_a_new_import_computes_only_that_method(stored):
    new = "import statistics\nHALF = 0.5\ndef median(data):\n    log('median')\n"
    new += "    return HALF * statistics.median(data)\n"
    stored.edit("def score", new + "def score")
    assert_computes(stored, median=80, methods=[*stored.config["methods"], "median"])


@pytest.mark.parametrize(
    ("file", "old", "new", "mean", "trimmed", "reason"),
    [
        ("study.py", "return data.mean()", "return data.max()", 80, 0, "(mean changed)"),
        ("study.py", "[trim:]", "[:-trim]", 0, 80, "_cut changed, which trimmed uses"),
        ("study.py", "rng.normal", "rng.laplace", 80, 80, "(generate changed)"),
        ("study.py", "np.loadtxt(table)", "np.loadtxt(table) + 1", 80, 80, "(prepare changed)"),
        ("study.py", "result + 0", "result + 1", 80, 80, "(score changed)"),
        ("study.py", "SPREAD = 1.0", "SPREAD = 2.0", 80, 80, "SPREAD changed, which generate uses"),
        ("study.py", "SPREAD = 1.0", "SPREAD = 1.0\ntools.centre = max", 80, 80, "`tools.centre = max`"),
        ("tools.py", "mean", "max", 80, 80, "centre in tools changed"),
        ("table.txt", "3", "4", 80, 80, "table.txt changed"),
        (
            "study.py",
            "    return data.mean()",
            "    # Plain.\n    return (\n        data . mean( )\n    )",
            0,
            0,
            "reusing",
        ),
        ("study.py", "def mean(data):\n", '\n\ndef mean(data):\n    """The mean."""\n', 0, 0, "Reusing"),
        ("tools.py", "def centre", "# A comment\n\ndef centre", 0, 0, "reusing"),
    ],
)
@pytest.mark.long_after_first
def test_an_edit_computes_what_depends_on_it_and_says_why(stored, capsys, file, old, new, mean, trimmed, reason):
    stored.edit(old, new, file)
    capsys.readouterr()
    assert_computes(stored, mean, trimmed)
    assert reason in capsys.readouterr().out


@pytest.mark.long_after_first
def test_a_new_seed_computes_everything(stored, capsys):
    assert_computes(stored, 80, 80, seed=2)
    assert "the seed changed" in capsys.readouterr().out


@pytest.mark.long_after_first
def test_going_down_and_back_computes_nothing(stored):
    whole = dict(stored.config)
    assert_computes(stored, replicates=17, design={"n": 6, "table": "table.txt"}, methods=["mean"])
    assert_computes(stored, **whole)


@pytest.mark.long_after_first
def test_renaming_a_level_relabels_the_stored_rows(stored):
    assert_computes(stored, design={"n": {"few": 5, "more": 6}, "table": "table.txt"})


def test_a_vectorised_study_redoes_at_most_its_last_block(lab):
    lab.edit("    return rng", "    for _ in range(batch): log('replicate')\n    return rng")
    lab.study((lab.folder / "study.py").read_text())
    lab.run(replicates=1000)
    lab.calls()
    lab.run(replicates=1280)
    assert lab.calls()["replicate"] <= 280 + 128 + 2 * 128  # and one block each to check the old and the new work
    lab.assert_clean()


@pytest.mark.long
def test_another_library_version_is_not_mixed_in(stored, monkeypatch, capsys):
    site = stored.folder / "site"
    (site / "gadget-1.0.dist-info").mkdir(parents=True)
    (site / "gadget.py").write_text("ONE = 1")
    (about := site / "gadget-1.0.dist-info" / "METADATA").write_text("Name: gadget\nVersion: 1.0\n")
    (about.parent / "RECORD").write_text("gadget.py,,\n")
    monkeypatch.syspath_prepend(site)
    stored.edit("return data.mean()", "import gadget\n    return gadget.ONE * data.mean()")
    assert_computes(stored, 80)
    about.write_text("Name: gadget\nVersion: 1.1\n")
    assert_computes(stored, 80)
    assert "gadget went from 1.0 to 1.1" in capsys.readouterr().out


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.long
def test_random_edits_always_end_equal_to_a_clean_run(stored, seed):
    rng = random.Random(seed)

    def some(values):
        return rng.sample(values, rng.randint(1, len(values)))

    def toggle(name, first, second):
        stored.edit(*((first, second) if first in (stored.folder / name).read_text() else (second, first)), name)

    edits = [
        lambda: stored.save(replicates=rng.randint(1, 90)),
        lambda: stored.save(seed=rng.randint(1, 2)),
        lambda: stored.save(design={"n": some([4, 5, 6, 7]), "table": "table.txt"}),
        lambda: stored.save(methods=some(["mean", {"trimmed": {"trim": some([1, 2, 3])}}])),
        lambda: toggle("study.py", "[trim:]", "[:-trim]"),
        lambda: toggle("study.py", "result + 0", "int(result * 9)"),
        lambda: toggle("tools.py", "mean", "max"),
        lambda: toggle("table.txt", "3", "4"),
        stored.clean,
        lambda: (part := rng.choice(stored.parts())).write_bytes(part.read_bytes()[:-9]),
    ]
    for _ in range(12):
        for edit in rng.sample(edits, 2):
            edit()
        stored.run()
        stored.assert_clean()


def test_outcomes_seen_only_in_superseded_rows_leave_no_trace(lab):
    lab.study("""
        def generate(rng):
            return rng.random()
        def mean(data, n):
            rare = data > 0.99 or n == 7
            return {"flag": 0.5 if rare else False, "vector": [data] * (2 + rare), **({"extra": 1} if rare else {})}
    """)
    lab.run(replicates=1000, design={"n": [5, 6, 7]})
    assert set(lab.run(replicates=5, design={"n": 6}).summary.outcome) == {"flag", "vector"}
    lab.assert_clean()


def test_settings_made_on_import_apply_to_that_study_alone(lab):
    body = "def generate(rng): return rng.normal()\ndef mean(data, n): return {'x': np.exp(np.float64(1000 * data))}"
    lab.study("import numpy as np\n_ = np.seterr(all='raise')", body)
    assert lab.run().summary.failed[0] > 0
    lab.study("import numpy as np", body)
    assert lab.run().summary.failed[0] == 0


def test_annotations_for_type_checkers_and_moved_classes_change_nothing(lab):
    lab.study(
        """
        from dataclasses import dataclass
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            from numpy.random import Generator
            from decimal import Decimal
        @dataclass
        class Data:
            x: float
        def generate(rng: Generator, n: int, scale: Decimal | None = None) -> Data:
            return Data(rng.normal(size=n).sum())
        def mean(data: Data):
            return {"x": data.x}
    """
    )
    lab.run(design={"n": 3, "scale": 2})
    stored = lab.parts()
    lab.edit("@dataclass", "# A comment.\n@dataclass")
    lab.run()
    assert lab.parts() == stored


def test_lazy_imports_give_methods_and_generators_and_their_edits_are_noticed(lab):
    lab.study(
        """
        lazy import not_installed
        lazy from helper import draw, mean
        type Size = float
        def generate(n: Size):
            return draw() + n / 2
        """
    )
    helper = "lazy import numpy as np\nrng = np.random.default_rng()\ndraw = lambda: rng.normal()\n"
    lab.study(helper + "def mean(data): return {'x': data * 1}", name="helper.py")
    assert lab.run().record["noisy"] == {}
    lab.edit("* 1", "* 1.001", name="helper.py")
    lab.run()
    lab.assert_clean()
