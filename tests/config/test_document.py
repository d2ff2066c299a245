import pytest

from lab import ROOT
from simulator import InputError
from simulator.config.document import Parser, read
from simulator.config.locate import open_config
from simulator.config.schema import schema


def parse(text):
    return Parser("c.yaml").parse(text)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[
            ("1e-3", 0.001),
            ("100_000", 100000),
            ("1e5", 100000),
            ("50.0", 50.0),
            ("-.5", -0.5),
            ("010", 10),
            ("−2", -2),
        ],
        *[("no", "no"), ("on", "on"), ("1:30", "1:30"), ("'5'", "5"), ("TRUE", True), ("~", None), ("硬貨", "硬貨")],
        *[("1..3", [1, 2, 3]), ("0..0.3 by 0.1", [0.0, 0.1, 0.2, 0.3]), ("[0, 5..6]", [0, 5, 6]), ("'1..3'", "1..3")],
    ],
)
def test_scalars_mean_what_people_type(typed, meant):
    assert repr(parse(f"x: {typed}")["x"]) == repr(meant)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_and_crlf_change_nothing(tmp_path, encoding):
    (tmp_path / "c.yaml").write_bytes("title: 硬貨\r\nn: [1, 2]\r\n".encode(encoding))
    assert read(tmp_path / "c.yaml").data == {"title": "硬貨", "n": [1, 2]}


def test_merge_keys_and_aliases_work():
    assert parse("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"] == {"x": 1, "y": 3}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", r"c.yaml:3: duplicate key 'a' \(first on line 1\)"),
        ("a: [1, 2\nb: 3", "c.yaml:2: not valid YAML.*from line 1"),
        ("a: " + "[" * 50_000, "nested at most 20 deep"),
        ("a: &a [*a]", "nested at most 20 deep"),
        (BOMB, "at most 200,000 values"),
        ("a: 1..1e12", "at most 200,000 values"),
        ("a: 3..1", "is empty"),
        ("a: !!python/object/apply:os.getcwd []", "tags"),
        ("n: [1,000, 2,000]", "Write thousands as"),
        ("title: 硬貨".encode("shift_jis"), "Save the file as UTF-8"),
    ],
    ids=range(10),
)
def test_bad_yaml_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


def test_set_reaches_factors_options_and_every_grid():
    config = {"design": [{"n": 1}, {"n": 2}], "methods": ["a", {"b": {"k": 1}}]}
    changed = open_config(config, ["n=[3, 4]", "methods.b.k=5", "methods.a.j=x", "seed=1e3"]).data
    assert changed == {"design": [{"n": [3, 4]}] * 2, "methods": [{"a": {"j": "x"}}, {"b": {"k": 5}}], "seed": 1000}
    assert config["design"] == [{"n": 1}, {"n": 2}]


@pytest.mark.long
def test_the_shipped_schema_is_current_and_accepts_every_shipped_config():
    import json

    import jsonschema
    import yaml

    assert json.loads((ROOT / "configs/schema.json").read_text()).keys() == json.loads(schema()).keys()
    shipped = json.loads((ROOT / "configs/schema.json").read_text())
    for name, definition in json.loads(schema())["$defs"].items():
        assert shipped["$defs"][name]["properties"].keys() == definition["properties"].keys()
    for path in (ROOT / "configs").glob("*.yaml"):
        assert "$schema=schema.json" in path.read_text("utf-8")
        jsonschema.validate(yaml.safe_load(path.read_text("utf-8")), shipped)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(path.read_text("utf-8")) | {"sede": 1}, shipped)
