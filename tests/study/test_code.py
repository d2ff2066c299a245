import sys

from simulator.study.code import MAIN, Code


def test_preloading_imports_only_the_libraries_that_come_before_any_statement(lab, monkeypatch):
    libraries = ["colorsys", "sched", "wave", "netrc"]
    for name in libraries:
        monkeypatch.delitem(sys.modules, name, raising=False)
    lab.study("import colorsys\nimport helper\nimport netrc")
    lab.study("'About.'\nimport sched\nraise SystemExit\nimport wave", name="helper.py")
    Code.of_files([lab.folder / "study.py"]).preload(MAIN, set())
    assert [name for name in [*libraries, "helper"] if name in sys.modules] == ["colorsys", "sched"]
