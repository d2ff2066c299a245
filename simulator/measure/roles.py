"""Which outcome of a method is its estimate, SE, degrees of freedom, limits or p-value."""

import re
from collections.abc import Iterable
from functools import cache

# As SciPy, statsmodels, broom and people spell them, without case and punctuation. The first that is there counts.
SPELLINGS = {
    "estimate": "estimate est coef coefficient params",
    "se": "se stderr stderror standarderror bse",
    "df": "df dfresid dof",
    "p_value": "pvalue pvalues pval pvals pt pz prt prz",
    "lower": "lower cilower cilow cilo lowerci conflow confintlow lcl low lo 0025",
    "upper": "upper ciupper cihigh cihi upperci confhigh confintupp ucl high hi 0975",
    "interval": "ci confint confidenceinterval",  # a pair of limits
}


@cache
def _role_and_rank(outcome: str) -> tuple[str, int] | None:
    if outcome in SPELLINGS:
        return outcome, -1
    spelling = re.sub(r"[\W_]", "", outcome.lower())
    if spelling in ("pt", "pz", "prt", "prz") and ">" not in outcome:  # only as in P>|t|
        return None
    for role, spellings in SPELLINGS.items():
        if spelling in spellings.split():
            return role, spellings.split().index(spelling)
    return None


def roles_of(outcomes: Iterable[str]) -> dict[str, str]:
    """The outcome for each role that some outcomes fill."""
    ranked = sorted((found, outcome) for outcome in outcomes if (found := _role_and_rank(outcome)))
    roles = {role: outcome for (role, _), outcome in reversed(ranked)}
    if ("lower" in roles) != ("upper" in roles):
        return {role: outcome for role, outcome in roles.items() if role == outcome or role not in ("lower", "upper")}
    return roles
