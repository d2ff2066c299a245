"""The part of the page that describes the experiment: its factors, methods and measures, in the reader's words."""

import re
from collections.abc import Iterator
from typing import Any

from simulator.config.model import Measure, entries
from simulator.errors import listing
from simulator.measure.kinds import KINDS
from simulator.plan.cells import Cell
from simulator.plan.experiment import Experiment
from simulator.report.words import Words, sentence
from simulator.store.record import Record
from simulator.values import as_list, counted, grouped, is_number, text

# The sentence for each setting of a measure that a reader needs to know of.
_SENTENCES = {
    "of": "It is taken of: {}.",
    "measure": "The measure is: {}.",
    "truth": "The truth is {}.",
    "versus": "The other method is {}.",
    "se": "The standard error is {}.",
    "df": "Intervals use the t distribution, with {} degrees of freedom.",
    "lower": "The lower limit is {}.",
    "upper": "The upper limit is {}.",
    "level": "The confidence level is {}.",
    "alpha": "The level of the test is {}.",
    "against": "The null value is {}.",
    "q": "The probability is {}.",
    "over": "It is taken over: {}.",
    "between": "The limits of the range are {}.",
    "factor": "The factor is {}.",
    "value": "The target is {}.",
    "calibrate": "The critical value is found at {}.",
}


def design_facts(experiment: Experiment, record: Record, words: Words) -> dict[str, Any]:
    """What the page says under "Design"."""
    cells, about = experiment.cells, record.study.functions

    def named(name: str) -> str:
        return words(name) if words(name).split()[-1:] == [name] else f"{words(name)} ({name})"

    methods = {}
    for method, alike in grouped(cells, lambda cell: cell.method).items():
        options = "".join(f" It is run with {words(name)}: {_levels(name, alike, words)}." for name in alike[0].options)
        purpose, returns, _ = about.get(method, "").partition(". Returns ")  # the names of outcomes are for authors
        methods[named(method)] = purpose + returns[:1] + options
    measures = []
    for _, name, settings in entries("measures", experiment.config.measures):
        meaning = f"{sentence(KINDS[name].about)}." if name in KINDS else about.get(name, "")
        measures.append((named(settings.name or name), " ".join([meaning, *_settings(settings, words)])))
    set_in_config = {name for cell in cells for name in cell.labels}
    defaults = {name: value for cell in cells for name, value in cell.values.items() if name not in set_in_config}
    mentioned = set(re.findall(r"\w+", " ".join([record.study.about, *about.values()])))
    counts = [cell.replicates for cell in cells]
    return {
        "factors": {named(name): _levels(name, cells, words) for name in cells[0].levels},
        "defaults": _spelt(
            {
                name: default
                for name, default in defaults.items()
                if isinstance(default, str) or (is_number(default) and name in mentioned)
            },
            words,
        ),
        "common": ", ".join(map(words, experiment.config.common)),
        "conditions": len({cell.condition for cell in cells}),
        "replicates": " to ".join(dict.fromkeys(f"{count:,}" for count in (min(counts), max(counts)))),
        "search": _search(experiment),
        "methods": methods,
        "measures": measures,
    }


def _search(experiment: Experiment) -> str:
    """What the search for a crossing added to the design."""
    if not experiment.added:
        return ""
    most: dict[int, int] = {}
    for cell in [*experiment.cells, *experiment.added]:
        most[cell.condition] = max(cell.replicates, most.get(cell.condition, 0))
    added = counted(len(most) - len({cell.condition for cell in experiment.cells}), "condition")
    return f"The search for a crossing added {added}, so that the run used {sum(most.values()):,} replicates in all."


def _levels(name: str, cells: list[Cell], words: Words) -> str:
    shown = []
    for cell in {text(cell.label(name)): cell for cell in cells if cell.label(name) is not None}.values():
        label, value = words.of(name, cell.label(name)), text(cell.value(name))
        shown.append(label if text(cell.label(name)) == value else f"{label} = {value}")
    return listing(shown)


def _settings(settings: Measure, words: Words) -> Iterator[str]:
    for name, wording in _SENTENCES.items():
        if name in settings.model_fields_set:
            yield wording.format(_spelt(getattr(settings, name), words))
    if settings.where:
        yield f"It counts only some replicates: {words.where(settings.where)}."
    for control in settings.controls:
        source = f" for the method “{_spelt(control.method, words)}”" if control.method else ""
        yield (
            f"Its error is reduced by a control variate: an outcome whose true mean is known, so that it shows how far "
            f"chance has pushed these replicates. That outcome is the {words(control.of)}{source}."
        )


def _spelt(value: Any, words: Words) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{words(name)} = {words.of(name, level)}" for name, level in value.items())
    return ", ".join(map(words, as_list(value)))
