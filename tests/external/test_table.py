import pandas as pd
import pytest

from simulator import InputError
from simulator.tabular.read import read_matrix, read_tables


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2\n3,-4\n5,.25\n0,1",
        '\ufeff"dose","年齢"\r\n1.5,2\r\n3,-4\r\n5,.25\r\n0,1\r\n\r\n',
        "\ufeff1.5;2\n3;-4\n5;.25\n0;1\n",
        "My design\n\na;b\n1,5;2\n;\n3;-4\n5;0,25\n0;1\n",
        ",0,1\n0,1.5,2\n1,3,-4\n2,5,.25\n3,0,1",
        "Doses for trial 2, 2026\na b\nr1 1.5 2\nr2 3 -4\nr3 5 .25\nr4 0 1",
        'a,b,\n"1,5",2,\n3,-4,\n5,"0,25",\n0,1,\n',
    ],
)
def test_csv_dialects_give_the_same_columns(tmp_path, text):
    (tmp_path / "x.csv").write_bytes(text.encode())
    assert read_matrix(tmp_path / "x.csv").tolist() == [[1.5, 2], [3, -4], [5, 0.25], [0, 1]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "no rows"),
        (b"a,b\n", "no rows"),
        (b"0,1\n3,4\n", "may be a header"),
        (b"1,\n3,4\n5,6\n7,9\n", "line 1"),
        (b"a,sex\n1,f\n3,4\n", "sex is 'f'"),
        (b"\xff\xfe1\x00", "UTF-8"),
        (b'a,b\n"1,234",1\n2,3\n', "may or may not be thousands"),
        (b"1\n2\n3\n", "coefficients needs 2 values"),
        (b"1,2\n1,3\n1,5\n", "linearly dependent"),
    ],
)
def test_bad_files_are_refused(lab, content, words):
    (lab.folder / "x.csv").write_bytes(content)
    design = {"coefficients": [1, 2, 3], "x": "x.csv"}
    assert words in lab.refusal(study="regression", design=design, methods=[{"fit": {"k": 1}}])


def test_a_table_is_one_level_among_others_and_arrives_as_its_numbers(lab):
    lab.study("a;b\n1,5;2\n3;-4\n5;0,25\n0;1\n", name="x.csv")
    config = {"study": "regression", "methods": [{"fit": {"k": 1}}]}
    design = {"coefficients": [1, 2, 3], "n": 4, "x": ["x.csv", "fixed"]}
    assert set(lab.run(design=design, **config).summary.x) == {"x.csv", "fixed"}
    assert "'orthogonal', or a list or the path of a table" in lab.refusal(design=design | {"x": "fixd"})


@pytest.mark.parametrize("first_row", [",1.25", "about 0.5,1.25"])
def test_a_bad_first_row_of_a_matrix_is_not_taken_for_its_header(tmp_path, first_row):
    (tmp_path / "x.csv").write_text(f"a,b\n{first_row}\n-1.5,2\n3,0.125\n")
    with pytest.raises(InputError, match="line 2"):
        read_matrix(tmp_path / "x.csv")


def test_an_index_that_pandas_stored_is_a_column_only_if_it_has_a_name(tmp_path):
    frame, path = pd.DataFrame({"a": [1, 2, 3], "b": pd.array([0.1, 0.2, 0.3], "Float32")}), tmp_path / "x.parquet"
    frame.iloc[[2, 0, 1]].to_parquet(path)
    assert read_matrix(path).tolist() == [[3, 0.3], [1, 0.1], [2, 0.2]]
    frame.rename_axis("rep").to_parquet(path)
    assert read_tables(path, ["a"])[0].values("rep") == [0, 1, 2]


def test_an_error_in_a_spreadsheet_is_not_a_missing_value(tmp_path):
    pd.DataFrame({"a": [1, "#DIV/0!"], "b": [1, 2]}).to_excel(path := tmp_path / "x.xlsx", index=False)
    with pytest.raises(InputError, match="row 3: a is '#DIV/0!'"):
        read_tables(path, ["a"])[0].numbers("a")
