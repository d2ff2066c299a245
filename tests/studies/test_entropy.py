import numpy as np
import pytest
from scipy import stats

import entropy

LAWS = {"f": [0.5, 0.3, 0.2], "g": [0.4, 0.4, 0.2]}


@pytest.mark.parametrize(("n", "value"), [(10, -0.275220), (100, -0.073111), (1000, -0.032841)])
def test_exact_values_match_the_table_and_scipy(n, value):
    exact = entropy.exact_values(n, **LAWS)
    assert exact["log_chance_per_draw"] == pytest.approx(value, abs=1e-6)
    assert exact["gap_to_entropy"] == pytest.approx(value + 0.025815, abs=1e-6)
    assert exact["chance"] / stats.multinomial.pmf(np.rint(np.multiply(n, LAWS["g"])), n, LAWS["f"]) == pytest.approx(1)


@pytest.mark.parametrize("method", ["counting", "importance_sampling"])
@pytest.mark.parametrize("levels", [LAWS | {"n": 10}, {"n": 4, "f": [0.6, 0.3, 0.1, 0], "g": [0.25, 0.75, 0, 0]}])
def test_both_methods_are_unbiased(condition, method, levels):
    condition(entropy, 50_000, **levels).check_exact(method)


def test_only_importance_sampling_measures_a_rare_event(condition, mcses):
    block = condition(entropy, 200_000, n=1000, **LAWS)
    assert mcses(block.run("importance_sampling")["chance"] / block.exact("importance_sampling")["chance"], 1) < 4
    assert entropy.log_chance_per_draw(block.run("counting")["chance"].mean(), 1000) == -np.inf


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"n": 7}, "whole numbers"),
        ({"n": 100_000}, "underflow"),
        ({"f": [0.5, 0.5]}, "same length"),
        ({"f": [0.5, 0.3, 0.3]}, "f must sum to 1"),
        ({"f": [0.5, 0.5, 0]}, "impossible"),
    ],
)
def test_impossible_settings_are_refused(refusal, settings, words):
    assert words in refusal(entropy, "counting", **LAWS | {"n": 10} | settings)
