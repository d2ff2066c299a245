import sys

from simulator.study.code import Code, SourceFile


def preload(lab):
    study = lab.folder / "study.py"
    Code(str(lab.folder)).preload(SourceFile(str(study), study.read_bytes()))


def test_preloading_imports_only_the_libraries_that_come_before_any_statement(lab, monkeypatch):
    libraries = ["colorsys", "sched", "wave", "netrc"]
    for name in libraries:
        monkeypatch.delitem(sys.modules, name, raising=False)
    lab.study("import colorsys\nimport helper\nimport netrc")
    lab.study("'About.'\nimport sched\nraise SystemExit\nimport wave", name="helper.py")
    preload(lab)
    assert [name for name in [*libraries, "helper"] if name in sys.modules] == ["colorsys", "sched"]


def test_preloading_does_not_run_a_study_that_its_helper_imports(lab, monkeypatch):
    monkeypatch.syspath_prepend(lab.folder)
    lab.study("import helper\nraise SystemExit")
    lab.study("import study", name="helper.py")
    preload(lab)
    assert "helper" not in sys.modules
