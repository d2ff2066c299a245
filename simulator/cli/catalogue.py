"""`simulator list` and `simulator new`."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from simulator.config.document import read
from simulator.config.locate import named_configs, shipped_studies
from simulator.config.schema import schema
from simulator.errors import PACKAGE, InputError
from simulator.plan.calls import SUPPLIED
from simulator.study.code import study_imports
from simulator.study.function import Function
from simulator.study.study import Study, load_file


def catalogue() -> Iterator[str]:
    """The lines that describe the configs and the shipped studies."""
    yield "Configs"
    for name, path in sorted(named_configs().items()):
        try:
            title = read(path).data.get("title", "")
        except (InputError, AttributeError):
            title = "(cannot be read: try `simulator check`)"
        yield f"  {name:<26}{title}"
    for name, path in shipped_studies().items():
        with study_imports():
            yield from _describe(name, load_file(path))


def _describe(name: str, study: Study) -> Iterator[str]:
    def wrapped(line: str) -> str:
        return textwrap.fill(line, 110, initial_indent="  ", subsequent_indent="      ")

    def parameters(function: Function) -> list[str]:
        names = [name for name in function.parameters if name not in SUPPLIED]
        return [f"{n}={function.defaults[n]!r}" if function.defaults.get(n) is not None else n for n in names]

    yield f"\nStudy {name}"
    yield wrapped(study.about)
    makers = [hook for hook in (study.hook("prepare"), study.hook("generate")) if hook]
    yield wrapped("factors: " + ", ".join(dict.fromkeys(p for maker in makers for p in parameters(maker))))
    for function in study.public():
        first = next(iter(inspect.signature(study.names[function]).parameters))
        kind = {"ax": "drawing", "data": "method"}.get(first, "measure")
        own = study.function(function, kind != "measure")
        yield wrapped(f"{kind} {function}({', '.join(parameters(own))}): {own.summary}")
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
