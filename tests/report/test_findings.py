from lab import VECTORISED


def found(lab, finding, **changes):
    config = {"replicates": 2000, "design": {"n": [4, 16], "shift": [0, 5]}, "measures": ["empirical_se"]} | changes
    return lab.run(findings=[finding], **config).record["findings"]


def test_a_finding_names_the_levels_that_its_text_leaves_out_and_drops_what_it_cannot_say(lab):
    [text] = found(lab, {"text": "At n = {n} it is {value:.1f}. It should be {exact_value}.", "at": {"n": 15}})
    assert text in ("At n = 16 it is 0.2, for shift = 0.", "At n = 16 it is 0.3, for shift = 0.")  # it is 0.25


def test_a_tie_is_not_passed_off_as_a_win(lab):
    finding = {"text": "{method} wins.", "pick": "lowest"}
    assert found(lab, finding, design={"n": 9}, methods=["median", "mean"]) == ["Mean wins."]
    assert "cannot be told from" in found(lab, finding, design={"n": 2}, methods=["median", "mean"])[0]


def test_likely_slips_are_pointed_out(lab):
    source = VECTORISED.replace("rng.normal(shift, 1, (batch, n))", "np.ones((batch, n))")
    lab.study(source, "def typo(data):\n    return {'guess': data[:, 0]}")
    notes = " ".join(lab.run(methods=["mean", "typo"], measures=[{"bias": {"truth": 0}}]).record["notes"])
    assert "No measure uses typo, which returns guess." in notes
    assert "Every replicate gave the same outcomes" in notes
