"""`simulator list` and `simulator new`."""

import ast
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from simulator.config.locate import named_configs, open_config, shipped_studies
from simulator.config.schema import schema
from simulator.errors import PACKAGE, InputError, unknown
from simulator.plan.calls import SUPPLIED
from simulator.study.function import Function
from simulator.study.loading import study_imports
from simulator.study.study import Study, load_files, load_study

WIDTH = 100


def overview() -> Iterator[str]:
    """The lines that name the configs and the shipped studies."""
    yield "Studies"
    for name, path in shipped_studies().items():
        about = " ".join((ast.get_docstring(ast.parse(path.read_bytes())) or "").split())
        yield f"  {name:<16}{textwrap.shorten(about.partition('. ')[0], WIDTH - 18, placeholder=' ...')}"
    yield "Configs"
    yield from textwrap.wrap(", ".join(sorted(named_configs())), WIDTH, initial_indent="  ", subsequent_indent="  ")
    yield "`simulator list NAME` describes a study or a config."


def description(name: str) -> Iterator[str]:
    """The lines that describe a shipped study, a study file, or a config and its study."""
    studies, configs = shipped_studies(), named_configs()
    with study_imports():
        if name in studies or (name.endswith(".py") and Path(name).is_file()):
            yield from _describe(load_files(studies.get(name) or Path(name).resolve()))
        elif name in configs:
            config, study = load_study(open_config(name))
            yield from textwrap.wrap(f"Config {name}: {config.title or ''}. {config.description or ''}", WIDTH)
            yield from _describe(study)
        else:
            raise InputError(unknown("study or config", name, [*studies, *configs]))


def _describe(study: Study) -> Iterator[str]:
    def wrapped(line: str) -> str:
        return textwrap.fill(line, WIDTH, initial_indent="  ", subsequent_indent="      ")

    def parameters(function: Function) -> list[str]:
        names = [name for name in function.parameters if name not in SUPPLIED]
        return [f"{n}={function.defaults[n]!r}" if function.defaults.get(n) is not None else n for n in names]

    yield f"Study {study.name.removesuffix('.py')}"
    yield wrapped(study.about)
    makers = [hook for hook in (study.hook("prepare"), study.hook("generate")) if hook]
    yield wrapped("factors: " + ", ".join(dict.fromkeys(p for maker in makers for p in parameters(maker))))
    for function in study.offered():
        first = next(iter(study.function(function).parameters), "")
        kind = {"ax": "drawing", "data": "method"}.get(first, "measure")
        described = study.function(function, kind != "measure")
        yield wrapped(f"{kind} {function}({', '.join(parameters(described))}): {described.summary}")
    if score := study.hook("score"):
        yield wrapped(f"score: {score.summary}")


def new(name: str) -> str:
    """Write a config and a study to start from, and say how to run them."""
    if not re.fullmatch(r"\w[\w-]*", name):
        raise InputError(f"'{name}' cannot name a file. Use letters, digits, _ and -.")
    files = {Path("studies", f"{name}.py"): "study.py.txt", Path("configs", f"{name}.yaml"): "config.yaml"}
    for path in files:
        if path.exists():
            raise InputError(f"{path} exists already. Choose another name.")
    for path, template in files.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text((PACKAGE / "templates" / template).read_text("utf-8").replace("NAME", name), "utf-8")
    if not (beside := Path("configs", "schema.json")).exists():
        beside.write_text(schema() + "\n", "utf-8")
    return f"Wrote {' and '.join(map(str, files))}. Run it with: simulator run {name}"
