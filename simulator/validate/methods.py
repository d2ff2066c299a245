"""Try the methods that have no stored work, and check the config against what every method returns."""

from simulator.errors import Mistakes, RunError
from simulator.measure.catalog import Catalog
from simulator.runner.check import Checker
from simulator.runner.log import replay_command
from simulator.runner.outcomes import BATCH_MEANING
from simulator.runner.trial import try_methods
from simulator.runner.trying import Trial
from simulator.store.describe import describe_study
from simulator.store.parts import OutcomeType
from simulator.validate.config import check_against, wanted_outcomes


def try_and_check(
    checker: Checker, stored: dict[str, list[OutcomeType]], advice: str = ""
) -> tuple[Catalog | None, list[str]]:
    """The methods' outcomes, if each gave some, and what is allowed but may be a slip. Raises all the mistakes.

    `stored` has what each method has returned so far. `advice` takes the place of the command that replays a failure.
    """
    dispatcher, plan = checker.dispatcher, checker.dispatcher.plan
    unseen = wanted_outcomes(plan.experiment).difference(*(Trial(types).outcomes() for types in stored.values()))
    methods = [method for method, types in stored.items() if unseen or not types]
    trials = try_methods(checker, methods, unseen) if methods else {}
    types = {method: known + trials.get(method, Trial()).types for method, known in stored.items()}
    with Mistakes() as mistakes:
        for method, trial in trials.items():
            if trial.failure and not types[method]:
                cell, incident = trial.failure
                lines = [f"{method} failed on every replicate that was tried.", incident.traceback]
                if plan.generations[0].is_vectorised:
                    lines.append(BATCH_MEANING)
                lines.append(advice or f"To debug: {replay_command(dispatcher.folder, cell, 0)}")
                mistakes.add(RunError("\n".join(lines)))
    if not all(Trial(found).outcomes() for found in types.values()):
        return None, []
    catalog = Catalog.from_trials(plan.experiment, types)
    return catalog, check_against(plan.experiment, describe_study(plan), catalog)
