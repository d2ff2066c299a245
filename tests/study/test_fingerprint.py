import pytest

from simulator.study.code import study_imports
from simulator.study.fingerprint import Fingerprint
from simulator.study.study import load_file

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
        study = load_file(lab.folder / "study.py")
        return Fingerprint(study.names["m"], study.code).digest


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
    ],
    ids=range(16),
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


def test_an_attribute_named_like_a_function_is_no_dependency(lab):
    source = "def m(d): return d.mean() + d.eval('a')\n"
    assert fingerprint(lab, source) == fingerprint(lab, source + "def mean(d): return 0")
