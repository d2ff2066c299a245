from simulator.study.code import Code


def libraries(lab):
    return Code.of_files([lab.folder / "study.py"]).libraries


def test_only_the_libraries_that_come_before_any_statement_are_imported_ahead(lab):
    lab.study("import os, scipy\nimport helper\nimport pandas")
    lab.study("'About.'\nfrom sklearn import svm\nraise SystemExit\nimport numba", name="helper.py")
    assert libraries(lab) == ["scipy", "sklearn", "sklearn.svm"]


def test_a_study_that_its_helper_imports_is_not_taken_for_a_library(lab, monkeypatch):
    monkeypatch.syspath_prepend(lab.folder)
    lab.study("import helper\nraise SystemExit")
    lab.study("import study", name="helper.py")
    assert libraries(lab) == []
