"""Check that claims, findings, figures and precision refer to things that exist."""

from simulator.config.document import Document, Place
from simulator.config.model import Config, Figure, Selection
from simulator.errors import Mistakes, listing, unknown
from simulator.measure.claims import RELATIONS, relations
from simulator.measure.rows import QUANTITY, ROW_KEYS
from simulator.report.findings import NUMBERS, PLACEHOLDER


class References:
    """A name counts as known if the study has it, even where this config leaves it out: it then matches nothing."""

    def __init__(
        self, document: Document, outcomes: list[str], measures: list[str], parameters: list[str], methods: list[str]
    ) -> None:
        self.document, self.methods, self.mistakes = document, methods, Mistakes()
        self.measures = list(dict.fromkeys(measures))
        self.quantities = list(dict.fromkeys([*outcomes, *measures]))
        self.parameters = parameters
        self.keys = [*parameters, "method", QUANTITY, *ROW_KEYS]

    def require(self, place: Place, what: str, names: list[str], allowed: list[str]) -> None:
        """Note the names that are not allowed."""
        for name in names:
            if name not in allowed:
                self.mistakes.add(self.document.error(place, unknown(what, name, allowed)))

    def selection(self, place: Place, selection: Selection, quantities: list[str] | None = None) -> None:
        """Check what a selection names. Its `of` may name `quantities`, by default those of the summary."""
        self.require((*place, "of"), "outcome or measure", selection.of, quantities or self.quantities)
        self.require((*place, "measure"), "measure", selection.measure, self.measures)
        for setting in ("filter", "at"):
            for name in getattr(selection, setting, {}):
                self.require((*place, setting, name), "column", [name], self.keys)

    def figure(self, place: Place, settings: Figure, quantities: list[str] | None) -> None:
        """Check what a figure names."""
        self.selection(place, settings, quantities)
        for role in ("x", "y", "colour", "dash", "row", "column"):
            if name := getattr(settings, role):
                self.require((*place, role), "column", [name], self.keys)
        names = [name for name in settings.reference if isinstance(name, str)]
        self.require((*place, "reference"), "reference", names, ["exact", "point", *self.parameters])
        if isinstance(settings.mark, str) and not settings.mark.startswith("exact."):
            self.require((*place, "mark"), "factor", [settings.mark], self.parameters)

    def check(self, config: Config) -> None:
        """Check what the claims, the tables and the findings name."""
        for wanted in config.benchmark:
            if isinstance(wanted, str):
                self.require(("benchmark",), "method", [wanted], self.methods)
            else:
                self.require(("benchmark",), "option", list(wanted), [*self.parameters, "method"])
        for number, claim in enumerate(config.claims):
            place: Place = ("claims", number)
            self.selection(place, claim)
            if len(relations(claim)) != 1 or not claim.of or (claim.within and claim.equals is None):
                rule = f"a claim has `of` and one of {listing(RELATIONS)}. Only `equals` takes `within`."
                self.mistakes.add(self.document.error(place, rule))
                continue
            [relation] = relations(claim)
            target, allowed = getattr(claim, relation), [*self.parameters, "point", "element"]
            if isinstance(target, dict):
                self.require((*place, relation), "option", list(target), [*self.parameters, "method"])
            elif isinstance(target, str):
                allowed += {"equals": ["exact"], "rises": [], "falls": []}.get(relation, ["exact", *self.methods])
                self.require((*place, relation), "name", [target], allowed)
        for number, table in enumerate(config.tables):
            self.selection(("tables", number), table)
            for setting in ("rows", "columns"):
                self.require(("tables", number, setting), "column", getattr(table, setting), self.keys)
        for number, finding in enumerate(config.findings):
            self.selection(("findings", number), finding)
            self.require(("findings", number, "each"), "column", finding.each, self.keys)
            names = [name for name, _ in PLACEHOLDER.findall(finding.text) if not name.startswith("exact.")]
            self.require(("findings", number, "text"), "placeholder", names, [*NUMBERS, *self.keys])
