"""What a config may say. The JSON Schema for editors is generated from these models."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from simulator.config.document import Document, Place
from simulator.config.rules import wanted
from simulator.errors import InputError, Mistakes, is_near, unknown
from simulator.values import as_list, grouped, plain, text

MAX_REPLICATES = 10**11

Probability = Annotated[float, Field(gt=0, lt=1)]
Formula = Annotated[str, Field(strict=True)]  # so that a number is not taken for text
GridOrTable = dict[str, Any] | str | list[dict[str, Any]]
Number = Annotated[float, Field(strict=True)]  # so that `true` is not 1
Quantity = Number | str | list[Number | str] | list[list[Number | str]] | dict[str, Number | str]


def _many(item: Any) -> BeforeValidator:
    return BeforeValidator(as_list, json_schema_input_type=item | list[item])


def _entry(value: Any) -> Any:
    """Methods, measures and figures share one form: a name, or `name: {settings}`."""
    if isinstance(value, str):
        return {value: {}}
    if not isinstance(value, dict) or len(value) != 1:
        raise ValueError("write each entry as `- name` or `- name: {setting: value}`, with settings indented further")
    return {name: {} if settings is None else settings for name, settings in value.items()}


def _entries(settings: Any) -> BeforeValidator:
    return BeforeValidator(_entry, json_schema_input_type=str | dict[str, settings | None])


def _grid_or_table() -> BeforeValidator:
    def check(value: Any) -> Any:
        if not isinstance(value, dict | str | list):
            raise ValueError("write factors with their levels, as in {n: [10, 20]}, or the path of a table")
        return value

    return BeforeValidator(check, json_schema_input_type=GridOrTable)


Names = Annotated[list[str], _many(str)]
Probabilities = Annotated[list[Probability], Field(min_length=1), _many(float)]
Range = Annotated[list[float], Field(min_length=2, max_length=2)]
Limits = Annotated[list[Annotated[float, Field(allow_inf_nan=False)] | None], Field(min_length=2, max_length=2)]


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Control(Model):
    of: str = Field(description="An outcome whose mean is known")
    mean: float | str = Field(description="That mean: a number, a factor, or `exact`")
    method: str | dict[str, Any] | None = Field(
        default=None, description="The method that returns it, if it is another"
    )


class Measure(Model):
    of: Names = Field(default=[], description="The outcome or outcomes to summarise")
    name: str | None = Field(default=None, description="Fills the summary's `measure` column")
    where: str | None = Field(
        default=None, description="A condition on outcomes, which may use `finite` and `all_succeeded`"
    )
    best: Literal["lowest", "highest"] | float | None = Field(default=None, description="Which value wins a comparison")
    controls: list[Control] = Field(default=[], description="Control variates")
    truth: Quantity | None = Field(default=None, description="A number or an expression; for elements, a list or names")
    se: Quantity | None = None
    df: Quantity | None = None
    lower: Quantity | None = None
    upper: Quantity | None = None
    level: Probability | Formula = Field(default=0.95, description="Confidence level: a number, or a factor")
    alpha: Annotated[list[Probability | Formula], Field(min_length=1), _many(float | str)] = [0.05]
    against: Quantity = Field(default=0.0, description="The null value of a test")
    failures: Literal["drop", "count"] = Field(default="drop", description="`count`: not rejected or not covered")
    q: Probabilities = [0.5]
    values: Annotated[list[bool | float | str], _many(bool | float | str)] = Field(
        default=[], description="Values to count even if they never occur"
    )
    versus: str | dict[str, Any] | None = Field(default=None, description="The method to compare against")
    measure: str | None = Field(default=None, description="The measure to compare or to cross")
    factor: str | None = Field(default=None, description="The factor whose level `crossing` finds")
    value: Annotated[list[float], _many(float)] = Field(default=[], description="What `crossing` looks for")
    step: float | None = Field(default=None, gt=0, description="The spacing of the levels that `crossing` may add")
    over: Names = Field(
        default=[], description="The factors, or `element`, that `across` averages over; by default all"
    )
    between: Range = Field(default=[], description="The values that `across` counts as acceptable")
    calibrate: dict[str, Any] = Field(
        default={}, description="The levels at which `rejection` finds its critical value"
    )


class Selection(Model):
    """Some rows of the summary."""

    of: Names = Field(default=[], description="An outcome, or a measure's name")
    measure: Names = Field(default=[], description="The measure, where an outcome has several")
    filter: dict[str, Any] = Field(default={}, description="Keep rows with these levels, methods, options or points")


class Precision(Selection):
    mcse: float = Field(gt=0, description="Stop a condition when its MCSE is this small")


class Claim(Selection):
    text: str | None = None
    equals: float | str | None = Field(default=None, description="A number, a factor, or `exact`")
    within: float | None = Field(default=None, gt=0, description="The tolerance of an approximate `equals`")
    above: float | str | dict[str, Any] | None = Field(
        default=None, description="A number, a factor, or another method"
    )
    below: float | str | dict[str, Any] | None = Field(
        default=None, description="A number, a factor, or another method"
    )
    rises: str | None = Field(default=None, description="A factor or option")
    falls: str | None = Field(default=None, description="A factor or option")


class Finding(Selection):
    text: str = Field(description="A sentence with placeholders such as {value} and {n}")
    at: dict[str, Any] = Field(default={}, description="Prefer these levels, where the design has them")
    each: Names = Field(default=[], description="Write the sentence once for each level of these")
    pick: Literal["first", "lowest", "highest"] = "first"


class Figure(Selection):
    title: str | None = None
    caption: str | None = None
    x: str | None = None
    y: str | None = None
    colour: str | None = None
    dash: str | None = None
    row: str | None = None
    column: str | None = None
    at: dict[str, Any] = Field(default={}, description="Show one level of each of these, this one if the design has it")
    log: Annotated[list[Literal["x", "y"]], _many(str)] = []
    reference: Annotated[list[float | str], _many(float | str)] = Field(
        default=[], description="Numbers, factors or `exact`"
    )
    versus: str | dict[str, Any] | None = Field(default=None, description="The method on the other axis")
    free: bool = Field(default=False, description="Give each panel its own scale of values")
    xlim: Limits = Field(default=[], description="The ends of the axis; null leaves one open")
    ylim: Limits = Field(default=[], description="The ends of the axis; null leaves one open")
    band: Range = Field(default=[], description="A range of values to shade")
    intervals: bool = Field(default=True, description="Draw the Monte Carlo intervals")
    mark: float | str | None = Field(default=None, description="A level of x to mark: a number, a factor or exact.NAME")
    xlabel: str | None = None
    ylabel: str | None = None


class Table(Selection):
    title: str | None = None
    rows: Names = Field(default=[], description="What goes down first: `measure`, `method`, factors or options")
    columns: Names = Field(default=[], description="What goes across; by default the methods")
    digits: int | None = Field(default=None, ge=0, le=15, description="Decimals; by default they follow each MCSE")
    mcse: bool = Field(default=True, description="Show each MCSE; otherwise a note gives the largest")
    marks: bool = Field(default=True, description="Mark the best method")


def _inches(width: Any) -> float:
    if not (found := re.fullmatch(r"([\d.]+) ?(mm|cm|in|pt)", str(width).lower())):
        raise ValueError("give the width with its unit, as in 85mm, 8.5cm, 3.3in or 240pt")
    return float(found[1]) / {"mm": 25.4, "cm": 2.54, "in": 1, "pt": 72.27}[found[2]]


class Style(Model):
    width: Annotated[float, Field(ge=1.5, le=40), BeforeValidator(_inches, json_schema_input_type=str)] | None = None
    font: str | None = None
    size: float | None = Field(default=None, ge=4, le=30, description="Of the text, in points")
    dpi: int | None = Field(default=None, ge=30, le=1200)
    grayscale: bool = False
    use: Names = Field(default=[], description="Names or files of matplotlib styles")


def _style(value: Any) -> Any:
    return {"use": value} if isinstance(value, str | list) else value


def _text_keys(value: Any) -> Any:
    return {text(key): words for key, words in value.items()} if isinstance(value, dict) else value


class Source(Model):
    """Tables of estimates, and their columns, as `simulator summarize` takes them."""

    files: Names
    estimate: Annotated[Names, Field(min_length=1)]
    se: Names = []
    variance: Names = []
    df: Names = []
    lower: Names = []
    upper: Names = []
    p_value: Names = []
    truth: float | str | dict[str, float] | None = None
    method: Names = []
    by: Names = []
    replicate: str | None = None
    outcomes: Names = Field(default=[], description="Further columns of numbers, for measures and expressions")


class Config(Model):
    title: str | None = None
    description: str | None = Field(default=None, description="The aims of the experiment")
    study: Annotated[list[str], Field(min_length=1), _many(str)] = Field(
        description="A path relative to this file or the name of a shipped study; or several, of which the later extend"
    )
    seed: int = Field(ge=0, strict=True)
    replicates: int = Field(ge=1, le=MAX_REPLICATES, strict=True)
    design: Annotated[list[Annotated[Any, _grid_or_table()]], Field(min_length=1), _many(GridOrTable)] = [{}]
    depends: Names = Field(
        default=[], description="Files, folders and $VARIABLES that the run cannot see the study use"
    )
    exclude: Names = Field(default=[], description="Expressions that drop conditions, or options in conditions")
    derived: dict[str, str] = Field(default={}, description="Further factors and outcomes, as expressions")
    methods: list[Annotated[dict[str, dict[str, Any]], _entries(dict[str, Any])]] = Field(min_length=1)
    measures: list[Annotated[dict[str, Measure], _entries(Measure)]] = Field(
        default=[{"mean": Measure()}], min_length=1
    )
    benchmark: Annotated[list[str | dict[str, Any]], _many(str | dict[str, Any])] = Field(
        default=[], description="Methods, or settings of options, that are shown but not ranked"
    )
    precision: Precision | None = None
    timeout: float | None = Field(default=None, gt=0, description="Seconds for one replicate of one method")
    common: Names = Field(default=[], description="Factors whose levels share their random numbers")
    findings: list[Finding] = []
    claims: list[Claim] = []
    figures: list[Annotated[dict[str, Figure], _entries(Figure)]] = []
    table: Source | None = Field(default=None, description="Results from elsewhere, in place of a study")
    tables: list[Table] = []
    style: Annotated[Style, BeforeValidator(_style, json_schema_input_type=Style | str | list[str])] = Style()
    labels: Annotated[dict[str, str], BeforeValidator(_text_keys)] = Field(
        default={}, description="Words to show in place of names"
    )

    @property
    def has_search(self) -> bool:
        """Whether a run adds levels of its own."""
        return any("crossing" in entry for entry in self.measures)


_SECTIONS: dict[Any, type[Model]] = {
    "controls": Control,
    "measures": Measure,
    "precision": Precision,
    "claims": Claim,
    "findings": Finding,
    "figures": Figure,
    "tables": Table,
    "table": Source,
    "style": Style,
}


def entries[T](section: str, listed: list[dict[str, T]]) -> Iterator[tuple[Place, str, T]]:
    """The place, name and settings of each method, measure or figure."""
    for index, entry in enumerate(listed):
        for name, settings in entry.items():
            yield (section, index, name), name, settings


def checked(document: Document) -> Config:
    """The config that a document holds. Raises InputError with all its mistakes."""
    levels = {key: document.data[key] for key in ("design", "methods") if key in document.data}  # 1.0 stays a float
    try:
        return Config.model_validate(plain(document.data) | levels)
    except ValidationError as errors:
        found = sorted(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
    strays = [error["loc"] for error in found if error["type"] == "extra_forbidden"]
    mistakes = Mistakes()
    for place, errors_there in grouped(found, lambda error: _place(error["loc"])).items():
        siblings = [stray[-1] for stray in strays if stray[:-1] == place[:-1]]
        if errors_there[0]["type"] != "missing" or not is_near(place[-1], siblings):  # or it is only misspelt
            mistakes.add(_mistake(document, place, errors_there))
    raise mistakes.error()


def _mistake(document: Document, place: Place, errors: list[Any]) -> InputError:
    """What pydantic found at one place, in the config's words."""
    error = errors[0]
    location, key = error["loc"], str(error["loc"][-1])
    if error["type"] == "extra_forbidden":
        model = next((model for name, model in _SECTIONS.items() if name in location[:-1]), Config)
        if key.count(")") + key.count("]") > key.count("(") + key.count("["):
            return document.error(location, "a comma ends a value here. Put quotes around an expression that has one.")
        return document.error(location, unknown("key", key, model.model_fields))
    if error["type"] == "missing":
        return document.error(location[:-1], f"'{key}' is missing. Add a line `{key}: ...`.")
    if error["type"] == "too_short" and not error["input"]:
        return document.error(location, "this is empty. List at least one entry.")
    rule = str(error["ctx"]["error"]) if error["type"] == "value_error" else f"this should be {wanted(errors)}"
    shown = "nothing" if error["input"] is None else f"{error['input']!r:.80}"
    return document.error(place, f"{rule}; found {shown}.")


def _place(location: Place) -> Place:
    """A place as pydantic gives it, without the names of a union's alternatives."""
    return tuple(
        takewhile(lambda key: not re.fullmatch(r"(constrained-)?(float|str)|bool|\w*\[.*\]", str(key)), location)
    )
