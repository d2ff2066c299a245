import pytest

from simulator.study.fingerprint import Fingerprinter
from simulator.study.loading import study_imports
from simulator.study.study import load_files

IMPORTS = "import dataclasses, functools, re, threading\n"
IMPORTS += "import numpy as np, pandas as pd, pydantic\nfrom scipy import stats\n"
SCALED = """
class Scaled:
    def __init__(self, f, k): self.k = k; functools.update_wrapper(self, f)
    def __call__(self, d): return self.k * self.__wrapped__(d)
m = Scaled(lambda d: d, 1)
"""


def fingerprint(lab, source):
    lab.study(IMPORTS + source)
    with study_imports():
        study = load_files(lab.folder / "study.py")
        return Fingerprinter(study.code, ["m"], study.loaded).of_function("m").digest


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        ("LOSS = np.abs\ndef m(d): return LOSS(d)", "abs", "square"),
        ("def h(x): return x + 1\nH = np.frompyfunc(h, 1, 1)\ndef m(d): return H(d)", "+ 1", "+ 2"),
        ("T = {'a': lambda d: 1, 'b': lambda d: 2}\nm = T['a']", "T['a']", "T['b']"),
        ("def mk(k): return lambda: k\nA, B = mk(1), mk(2)\nT = [A, B, A]\ndef m(d): return T[2]()", "B, A]", "B, B]"),
        (
            "@dataclasses.dataclass\nclass P:\n    def go(self): return 1\ndef m(d, p: 'P | None'): return p.go()",
            "1",
            "2",
        ),
        ("class P(pydantic.BaseModel):\n    a: int = 1\ndef m(d, p: list[P]): return p[0].a", "= 1", "= 2"),
        (SCALED, "d, 1)", "d, 2)"),
        ("CUT = 1\ndef m(d): return d.query('a > @CUT')", "= 1", "= 2"),
        ("R = re.compile('a')\ndef m(d): return R.match(d)", "'a'", "'b'"),
        ("D = pd.DataFrame({'a': [1], 'b': ['x']})\ndef m(d): return D", "'x'", "'y'"),
        ("LAW = stats.t(3)\ndef m(d): return LAW.cdf(d)", "t(3)", "t(4)"),
        ("def h(d, k): return k\nm = functools.partial(h, k=1)", "k=1", "k=2"),
        ("@functools.cache\ndef h(): return 1\ndef m(d): return h()", "return 1", "return 2"),
        ("def h(): return 1\ndef m(d): return globals()['h']()", "return 1", "return 2"),
        ("old = np.seterr(all='ignore')\ndef m(d): return d", "ignore", "raise"),
        ("L, S = threading.Lock(), {'a', 'b'}\ndef m(d): return L, S", "'b'", "'c'"),
        ("def h(x): return x ** 2\ndef m(d): return d.fit('y ~ h(x)')", "** 2", "** 3"),
        ("def h(x): return x ** 2\ndef m(d, f='h'): return d.fit(f'y ~ {f}(x)')", "** 2", "** 3"),
        ("import sys\ndef h(): return 1\ndef m(d): return getattr(sys.modules[__name__], 'h')()", "n 1", "n 2"),
        ("T = {}\ndef add(f): T[f.__name__] = f\n@add\ndef h(): return 1\ndef m(d): return T['h']()", "n 1", "n 2"),
        ("R = np.random.default_rng(1)\nA = R.random(2)\nB = R.random()\nC = A\ndef m(d): return B", "(2)", "(3)"),
        ("def f():\n    global K\n    K = 1\nA = f()\ndef g(): return A\ndef m(d): return K", "= 1", "= 2"),
        ("K = 1\nK = 2\ndef m(d): return K", "K = 1\nK = 2", "K = 2\nK = 1"),
        ("class A: pass\nclass B(A): k = 1\ndef m(d): return A.__subclasses__()[0].k", "= 1", "= 2"),
        ("k = 1\ndef m(d): return [d[k] for k in range(2)], [v > k for v in d]", "k = 1", "k = 2"),
        ("A = np.random.random(2)\nB = np.random.random()\ndef m(d): return B", "(2)", "(3)"),
        ("_ = re.purge()\ndef m(d): return d", "purge()", "compile('a')"),
    ],
    ids=range(27),
)
def test_an_edit_changes_the_fingerprint_and_a_comment_does_not(lab, source, old, new):
    before = fingerprint(lab, source)
    assert fingerprint(lab, "# A comment\n" + source) == before
    assert fingerprint(lab, source.replace(old, new)) != before


@pytest.mark.parametrize(
    ("source", "helper"),
    [
        ("import helper\ndef m(d): return d", "print(1)"),
        ("def m(d):\n    from helper import K\n    return K", "K = 1"),
        ("import importlib\ndef m(d): return importlib.import_module('helper').K", "K = 1"),
    ],
)
def test_a_local_module_counts_however_it_is_imported(lab, source, helper):
    lab.study(helper, name="helper.py")
    before = fingerprint(lab, source)
    lab.edit("1", "2", "helper.py")
    assert fingerprint(lab, source) != before


@pytest.mark.parametrize(
    "other",
    [
        "def mean(d): return 0",
        "GRID = np.linspace(0, 1, 5)",
        "W = np.ones(3)\ndef other(d): return W",
        "@functools.cache\ndef h(): return K\ndef other(d): return h()",
        "@dataclasses.dataclass\nclass P:\n    x: int = 1",
        "if __name__ == '__main__':\n    print(m(1))",
    ],
)
def test_what_only_others_use_is_no_dependency(lab, other):
    source = "K = 2\ndef m(d, mean=1): return K * mean * d.mean() + d.eval('a')\n"
    assert fingerprint(lab, source) == fingerprint(lab, source + other) == fingerprint(lab, other + "\n" + source)
