"""A rerun equals a clean run, however the study reaches the thing that changed.

The check of a sample is off here, since it would find most changes whether they were recorded or not.
"""

import json
import pickle
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

import simulator
from lab import ROOT, WAIT, contents
from simulator.study.events import is_installed
from simulator.study.libraries import Versions

pytestmark = pytest.mark.usefixtures("no_check")

HEAD = """
    import os, subprocess, sys
    from pathlib import Path
    import numpy as np
    HERE = Path(__file__).parent
    def generate(rng, n): return rng.normal(size=n)
"""
RARE = "def mean(data): return {'x': float(value()) if data[0] > 2.3 else 0.5}"  # in one replicate of a hundred


def reruns_right(lab, change):
    """An unchanged study is reused, and after the change the results are new and those of a clean run."""
    first = lab.run(replicates=400).summary.value.tolist()
    stored = lab.parts()
    assert lab.run().summary.value.tolist() == first
    assert lab.parts() == stored
    change()
    assert lab.run().summary.value.tolist() != first
    lab.assert_clean()
    assert set(stored) <= set(lab.parts())


@pytest.mark.parametrize(
    "source",
    [
        "def k_one(): return 1\ndef value(): return getattr(sys.modules[__name__], 'k_' + 'one')()",
        "import enum\nclass K(str, enum.Enum):\n    A = ' 1'\ndef value(k=K.A): return k.value",
        "import pandas as pd\nK = 1\ndef value(): return pd.DataFrame({'a': [5]}).eval('a * @K')[0]",
        "import pandas as pd\n@pd.api.extensions.register_series_accessor('k')\nclass K:\n"
        "    def __init__(self, _): self.k = 1\ndef value(): return pd.Series([0]).k.k",
        "np.random.seed(5)\nOTHER = np.random.random( 1)\nK = np.random.random()\ndef value(): return K",
        "def table(): ' 1'\ndef value(): return table.__doc__",
    ],
    ids=["lookup", "enum", "text", "registered", "shared_generator", "docstring"],
)
@pytest.mark.long_after_first
def test_code_that_is_reached_indirectly(lab, source):
    lab.study(HEAD, source, RARE)
    reruns_right(lab, lambda: lab.edit(" 1", " 2"))


@pytest.mark.long
def test_a_helper_that_a_formula_names_also_from_the_config(lab):
    lab.study("""
        import pandas as pd, statsmodels.formula.api as smf
        def basis(x): return x ** 2
        def generate(rng, n): return pd.DataFrame({"x": rng.random(n), "y": rng.random(n)})
        def mean(data, formula): return {"slope": smf.ols(formula, data).fit().params.iloc[1]}
    """)
    first = lab.run(replicates=20, methods=[{"mean": {"formula": "y ~ basis(x)"}}]).summary.value[0]
    lab.edit("** 2", "** 3")
    assert lab.run().summary.value[0] != first
    lab.assert_clean()


@pytest.mark.parametrize(
    ("source", "name", "text"),
    [
        ("def value(): return (HERE / ('k' + '.txt')).read_text()", "k.txt", "1"),
        ("K = np.loadtxt(HERE / ('k' + '.txt'))\ndef value(): return K", "k.txt", "1"),
        ("import pyarrow.csv as c\ndef value(): return c.read_csv(str(HERE / 'k.csv'))[0][0].as_py()", "k.csv", "k\n1"),
        ("def value(): return os.popen(f'sh {HERE}/' + 'k' + '.sh').read()", "k.sh", "echo 1"),
        ("import runpy\ndef value(): return runpy.run_path(HERE / 'a' / 'b.py')['K']", "a/b.py", "K = 1"),
        ("def value():\n    sys.path.append(f'{HERE}/{7}')\n    import late\n    return late.K", "7/late.py", "K = 1"),
    ],
    ids=["opened", "on_import", "compiled_reader", "script", "run_path", "late_import"],
)
@pytest.mark.long_after_first
def test_a_file_that_the_study_reads_or_runs(lab, source, name, text):
    lab.study(HEAD, source, RARE)
    lab.study(text, name=name)
    reruns_right(lab, lambda: lab.edit("1", "2", name))


@pytest.mark.parametrize("entry", ["7/k.txt", "7", "$MU"])
@pytest.mark.long
def test_what_depends_names(lab, monkeypatch, capsys, entry):
    lab.study(HEAD, "def value(): return os.popen(f'cat {HERE}/7/*; echo $MU').read().strip()", RARE)
    lab.study("1", name="7/k.txt")
    lab.save(depends=entry)
    reruns_right(lab, lambda: monkeypatch.setenv("MU", "2") if entry == "$MU" else lab.edit("1", "2", "7/k.txt"))
    assert f"{entry}, under `depends`, changed" in capsys.readouterr().out
    assert "there is no file or folder" in lab.refusal(depends=["nowhere"])


def test_a_new_file_in_a_listed_folder_that_the_study_also_writes_to(lab, capsys):
    count = "def value():\n    open(HERE / '7' / 'progress.log', 'a').close()\n    return len([*HERE.glob('7/*.csv')])"
    lab.study(HEAD, count, RARE)
    (lab.folder / "7").mkdir()
    reruns_right(lab, (lab.folder / "7" / "new.csv").touch)
    assert "the list of files in 7 changed" in capsys.readouterr().out


def test_a_file_that_could_not_be_opened_and_appears(lab):
    look = "def value():\n    try: return (HERE / str(7)).read_text()\n    except OSError: return 1"
    lab.study(HEAD, look, RARE)
    reruns_right(lab, lambda: lab.study("2", name="7"))


@pytest.mark.parametrize("look", ["os.getenv('m' + 'u', 1)", "COPY.get('mu', 1)"])
@pytest.mark.long_after_first
def test_an_environment_variable_whose_value_is_not_stored(lab, monkeypatch, look):
    lab.study(HEAD, "COPY = dict(os.environ)", f"def value(): return {look}", RARE)
    reruns_right(lab, lambda: monkeypatch.setenv("mu", "31415926"))
    assert not any(b"31415926" in path.read_bytes() for path in [*lab.parts(), lab.out / "run.json"])


def test_a_helper_beside_a_library_that_was_installed_into_the_same_folder(lab):
    lab.study("gadget.py,,", name="gadget-1.0.dist-info/RECORD")
    lab.study("K = 1", name="helper.py")
    lab.study(HEAD, "import helper\ndef value(): return helper.K", RARE)
    reruns_right(lab, lambda: lab.edit("1", "2", "helper.py"))


@pytest.mark.parametrize("path", ["/run/media/me/stick/k.csv", "/dev/shm/k.csv"])
def test_a_usb_drive_and_shared_memory_are_not_the_systems(path):
    assert not is_installed(path)


@pytest.mark.long_after_first
@pytest.mark.parametrize("is_spawned", [False, True])
def test_what_the_study_does_not_use_is_no_dependency(lab, monkeypatch, is_spawned):
    if is_spawned:
        monkeypatch.setenv("SIMULATOR_START_METHOD", "spawn")
    files = {"data/real.txt": "1", "src/est.py": "def f(x): return x", "src/plots.py": "", "paper/draft.tex": ""}
    for name, text in files.items():
        lab.study(text, name=name)
    (lab.folder / "tuned.pkl").write_bytes(pickle.dumps(1))
    lab.study(
        HEAD,
        """
        import pickle
        sys.path.insert(0, str(HERE / "src"))
        from est import f
        K = np.loadtxt(HERE / "data" / "real.txt") + pickle.loads((HERE / "tuned.pkl").read_bytes())
        def mean(data, kind): return f(data[0] + K)
        """,
    )
    lab.run(design={"n": 5, "kind": "paper"})
    stored = lab.parts()
    for name in ("data/README.md", "src/plots.py", "paper/draft.tex", "plot.py"):
        lab.study("a = 2", name=name)
    lab.edit("def f", "# A comment.\ndef f", "src/est.py")
    lab.run()
    assert lab.parts() == stored


def test_a_cache_of_the_studys_own_is_no_dependency(lab):
    cached = "import joblib\n@joblib.Memory(HERE / 'cache', verbose=0).cache\ndef limit(n): return n / 4"
    lab.study(HEAD, cached, "def mean(data, n): return data.max() > limit(n)\ndef other(data, n): return limit(n)")
    lab.run(design={"n": [5, 6]}, methods=["mean", "other"])
    lab.run()
    lab.edit("data.max()", "abs(data).max()")
    lab.run()
    assert lab.stored() == {"mean": 800, "other": 400}


def test_a_package_that_an_import_hook_finds_elsewhere(lab, monkeypatch):
    """As after `pip install -e`."""
    lab.study("K = 1", name="package/mylib/__init__.py")
    hook = f"""
        import sys
        from importlib.machinery import PathFinder
        class Finder:
            find_spec = lambda name, *_: PathFinder.find_spec(name, [{str(lab.folder / "package")!r}])
        sys.meta_path.append(Finder)
    """
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    lab.study(HEAD, hook, "def value():\n    from mylib import K\n    return K", RARE)
    reruns_right(lab, lambda: lab.edit("1", "2", "package/mylib/__init__.py"))


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_compiled_library(lab):
    def build(value):
        lab.study(f"int k(void) {{ return {value}; }}", name="k.c")
        subprocess.run(["cc", "-shared", "-o", "k.so", "k.c"], cwd=lab.folder, check=True, timeout=WAIT)

    build(1)
    lab.study(HEAD, "import ctypes\nLIBRARY = ctypes.CDLL(f'{HERE}/k' + '.so')\ndef value(): return LIBRARY.k()", RARE)
    reruns_right(lab, lambda: build(2))


@pytest.mark.long
def test_numbas_cache_does_not_keep_old_code(lab):
    lab.study("from numba import njit\n@njit(cache=True)\ndef shift(m): return m + 0.0", name="helper.py")
    outer = "from numba import njit\nfrom helper import shift\n@njit(cache=True)\ndef outer(x): return shift(x)"
    lab.study(HEAD, outer, "def mean(data): return {'x': outer(data[0])}")
    first = lab.run(jobs=1).summary.value[0]
    lab.edit("0.0", "5.0", "helper.py")
    assert lab.run(jobs=1).summary.value[0] == pytest.approx(first + 5)


def test_a_file_that_one_method_reads_concerns_it_alone(lab):
    lab.study(HEAD, "def value(): return (HERE / 'k.txt').read_text()", RARE, "def other(data): return {'x': data[0]}")
    lab.study("1", name="k.txt")
    lab.run(methods=["mean", "other"])
    lab.edit("1", "2", "k.txt")
    lab.run()
    assert lab.stored() == {"mean": 400, "other": 200}


@pytest.mark.parametrize(
    "source",
    [
        "ARMS = list({'a', 'b', 'c', 'd', 'e'})\ndef value(): return ARMS.index('a')",
        "import time\nBEGAN = time.time()\ndef value(): return BEGAN > 0",
        "def value():\n    (path := HERE / f'{os.getpid()}.tmp').write_text('1')\n    return path.read_text()",
        "def value():\n    os.system(f'echo 1 > {HERE}/{os.getpid()}.tmp')\n"
        "    return (HERE / f'{os.getpid()}.tmp').read_text()",
        "class Site: pass\nGRID = [Site() for _ in range(5000)]\n"
        "for i, site in enumerate(GRID): site.near = GRID[i - 1], GRID[i - 70]\ndef value(): return len(GRID[0].near)",
    ],
    ids=["set", "clock", "own_output", "programs_output", "lattice"],
)
@pytest.mark.long_after_first
def test_an_unchanged_study_is_reused_by_another_process(lab, source):
    lab.study(HEAD, source, RARE)
    lab.run(replicates=400)
    assert "Nothing has changed" in lab.command("run", lab.path, "--out", lab.out, "--no-report").stdout


def test_a_file_that_the_studys_own_measure_reads(lab):
    lab.study(HEAD, RARE.replace("value()", "1"), "def scaled(x): return x * int((HERE / str(7)).read_text())")
    lab.study("1", name="7")
    first = lab.run(measures=["scaled"]).summary.value[0]
    lab.study("2", name="7")
    assert lab.run().summary.value[0] == 2 * first


def test_libraries_count_with_those_that_they_require(lab):
    assert "scipy" in lab.run(study="intervals", design={"n": 8}, methods=["student"]).record["versions"]
    lab.study(HEAD, "def mean(data):\n    if data[0] > 9: import statsmodels\n    return {'x': data[0]}")
    assert {"scipy", "pandas"} <= lab.run("own", study="study.py", methods=["mean"]).record["versions"].keys()


def test_a_placeholder_does_not_hide_the_library_of_its_name(lab, monkeypatch):
    for project, files in (("gadget", ""), ("real_gadget", "gadget/__init__.py,,")):
        lab.study(f"Name: {project}\nVersion: 1.0", name=f"site/{project}-1.0.dist-info/METADATA")
        lab.study(files, name=f"site/{project}-1.0.dist-info/RECORD")
    lab.study("", name="site/gadget/__init__.py")
    monkeypatch.syspath_prepend(lab.folder / "site")
    assert "real_gadget" in Versions().of(["gadget"])


def test_work_of_the_first_release_is_computed_again_once_and_kept(lab, capsys):
    shutil.copytree(ROOT / "tests/store/format_1", lab.out)
    old, before = lab.parts(), contents(lab.out)
    config = json.loads((lab.out / "run.json").read_text())["config"]
    results = simulator.run(config, lab.out, report=False)
    assert "release 0.1.0 did not record" in capsys.readouterr().out
    assert set(old) < set(lab.parts())
    assert results.replicates("fit").loglik.tolist() == pytest.approx(before["fit"].loglik.tolist(), rel=1e-12)


def test_a_run_leaves_the_callers_lock_on_a_database(lab):
    lab.study(HEAD, "def mean(data): return {'x': len('limits.db')}")
    write = [sys.executable, "-c", "import sqlite3; sqlite3.connect('limits.db', timeout=0).execute('begin immediate')"]
    with closing(sqlite3.connect(lab.folder / "limits.db")) as database:
        database.executescript("create table t(x); begin immediate")
        lab.run()
        lab.run()
        assert b"locked" in subprocess.run(write, cwd=lab.folder, capture_output=True, timeout=WAIT).stderr


def test_a_commit_that_is_still_in_a_databases_log(lab):
    lab.study("""
        import sqlite3
        from contextlib import closing
        from pathlib import Path
        def generate(rng, n):
            return rng.normal()
        def mean(data):
            address = Path(__file__).with_name("limits.db").as_uri() + "?mode=ro"
            with closing(sqlite3.connect(address, uri=True)) as database:
                return {"x": min(data, database.execute("select highest from t").fetchone()[0])}
    """)
    for limit in (2, 2.1):
        change = f"pragma journal_mode=wal; drop table if exists t; create table t as select {limit} as highest"
        code = f"import os, sqlite3; (kept := sqlite3.connect('limits.db')).executescript({change!r}); os._exit(0)"
        subprocess.run([sys.executable, "-c", code], cwd=lab.folder, check=True, timeout=60)
        assert lab.run().replicates("mean").x.max() == limit


def test_a_module_in_a_zip_file(lab):
    def pack(k):
        with zipfile.ZipFile(lab.folder / "course.zip", "w") as archive:
            archive.writestr("course.py", f"def value(): return {k}")

    pack(1)
    lab.study(HEAD, "sys.path.insert(0, str(HERE / 'course.zip'))\nfrom course import value", RARE)
    reruns_right(lab, lambda: pack(2))


@pytest.mark.parametrize(
    ("first", "reader", "change"),
    [("K = 1", "def value(k=K): return k", "K = 2"), ("K = [1]", "L = K[0]\ndef value(): return L", "K[0] = 2")],
)
@pytest.mark.long_after_first
def test_a_statement_that_is_moved_past_a_change_of_what_it_reads(lab, first, reader, change):
    lab.study(HEAD, first, reader, change, RARE)
    reruns_right(lab, lambda: lab.study(HEAD, first, change, reader, RARE))
