"""The measures that `simulator summarize` takes of a table."""

from typing import Any, NamedTuple

from simulator.errors import InputError
from simulator.external.estimates import Columns


class Asked(NamedTuple):
    """The options of `summarize` that are settings of measures."""

    versus: str | None = None
    level: float | None = None
    against: float | None = None


def default_measures(columns: Columns, truth: Any, asked: Asked, relative: bool) -> list[Any]:
    """Every measure that the columns allow, as a config lists them."""
    of, roles, versus = columns.name("estimate"), columns.roles, asked.versus
    se = columns.name("se") if roles.keys() & {"se", "variance"} else None
    errors: dict[str, Any] = {"se": se} if se else {}
    if "lower" in roles:
        errors = {"lower": columns.name("lower"), "upper": columns.name("upper")}
    elif se and "df" in roles:
        errors["df"] = columns.name("df")
    test: dict[str, Any] = {"of": columns.name("p_value")} if "p_value" in roles else dict(errors)
    if asked.against is not None:
        if not errors:
            raise InputError("--against tests with an interval. Give --se, or --lower and --upper.")
        test = errors | {"against": asked.against}
    if asked.level is not None:
        if not test:
            raise InputError("--level is that of intervals and tests. Give --se, --lower and --upper, or --p-value.")
        test["alpha"] = round(1 - asked.level, 12)
        errors = errors and errors | {"level": asked.level}
    known, paired = truth is not None, versus is not None
    wanted = [
        ("bias", known, {"truth": truth}),
        ("coverage", known and errors, {"truth": truth} | errors),
        ("empirical_se", True, {}),
        ("mse", known, {"truth": truth}),
        ("model_se_error", se, {"se": se}),
        ("rejection", test, test),
        ("relative_precision", paired, {"versus": versus}),
        ("mean", True, {}),
        ("relative_bias", known and relative, {"truth": truth}),
        ("rmse", known, {"truth": truth}),
        ("model_se", se, {"se": se}),
        ("bias_eliminated_coverage", errors, errors),
        ("width", errors, errors),
        ("difference", paired, {"versus": versus}),
        ("ratio", paired and known, {"versus": versus, "truth": truth, "name": "mse_ratio"}),
    ]
    return [{kind: {"of": of} | settings} for kind, applies, settings in wanted if applies]
