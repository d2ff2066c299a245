"""Run the examples of the README and the docs.

A block that starts with `# name.ext` is a file, another Python block is a script, and a console block is commands.
"""

import re
import shlex

import pytest

from lab import ROOT
from simulator.cli import execute

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text("utf-8")], ids=lambda p: p.stem
)
@pytest.mark.long
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, block in re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if named := re.match(r"# (\w+\.\w+)\n", block):
            (tmp_path / named[1]).write_text(block, "utf-8")
        elif language == "python":
            exec(block, {"__name__": "__main__"})
        elif language == "console":
            for line in block.splitlines():
                assert execute(shlex.split(line)[1:]) == 0, line
    assert list(tmp_path.glob("results/*/summary.parquet"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
