"""Check that claims, findings, figures and precision refer to things that exist."""

import re

from simulator.config.document import Document, Place
from simulator.config.model import Config, Selection, entries
from simulator.errors import listing, unknown
from simulator.measure.claims import RELATIONS, relations
from simulator.measure.rows import QUANTITY, ROW_KEYS, Row

PLACEHOLDER = re.compile(r"\{(\w+)(?::(\.\d[f%]))?\}")
NUMBERS = ("value", "percent", "mcse", "exact_value", "used", "failed", "left_out", "variance_gain")


class References:
    """A name counts as known if the study has it, even where this config leaves it out: it then matches nothing."""

    def __init__(self, document: Document, rows: list[Row], parameters: list[str], methods: list[str]) -> None:
        self.document, self.methods = document, methods
        self.measures = list(dict.fromkeys(row.measure for row in rows))
        self.quantities = list(dict.fromkeys([*(row.outcome for row in rows), *self.measures]))
        self.parameters = parameters
        self.keys = [*parameters, "method", QUANTITY, *ROW_KEYS]

    def require(self, place: Place, what: str, names: list[str], allowed: list[str]) -> None:
        for name in names:
            if name not in allowed:
                raise self.document.error(place, unknown(what, name, allowed))

    def selection(self, place: Place, selection: Selection, quantities: list[str] | None = None) -> None:
        self.require((*place, "of"), "outcome or measure", selection.of, quantities or self.quantities)
        self.require((*place, "measure"), "measure", selection.measure, self.measures)
        for setting in ("filter", "at"):
            for name in getattr(selection, setting, {}):
                self.require((*place, setting, name), "column", [name], self.keys)

    def check(self, config: Config) -> None:
        for number, claim in enumerate(config.claims):
            place: Place = ("claims", number)
            self.selection(place, claim)
            if len(relations(claim)) != 1 or not claim.of or (claim.within and claim.equals is None):
                rule = f"a claim has `of` and one of {listing(RELATIONS)}. Only `equals` takes `within`."
                raise self.document.error(place, rule)
            [relation] = relations(claim)
            target, allowed = getattr(claim, relation), [*self.parameters, "point", "element"]
            if isinstance(target, dict):
                self.require((*place, relation), "option", list(target), [*self.parameters, "method"])
            elif isinstance(target, str):
                allowed += {"equals": ["exact"], "rises": [], "falls": []}.get(relation, ["exact", *self.methods])
                self.require((*place, relation), "name", [target], allowed)
        for number, finding in enumerate(config.findings):
            self.selection(("findings", number), finding)
            self.require(("findings", number, "each"), "column", finding.each, self.keys)
            names = [name for name, _ in PLACEHOLDER.findall(finding.text)]
            self.require(("findings", number, "text"), "placeholder", names, [*NUMBERS, *self.keys])


def wanted_outcomes(config: Config) -> set[str]:
    """The outcomes that the config's measures name."""
    return {
        name for _, kind, settings in entries("measures", config.measures) if kind != "crossing" for name in settings.of
    }
