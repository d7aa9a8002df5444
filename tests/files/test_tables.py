import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosil import InputError
from neurosil.files.cells import plain_numbers
from neurosil.files.columns import infer_task
from neurosil.files.formats import read_data
from neurosil.files.patterns import read_patterns

from support import DIGITS, ROOT, shared, write_csv

CLEAN = "size,mass,kind\n1.5,3750,Adélie\n-0.25,NA,b c\n2,4100,b c\n"


def table(tmp_path, text, encoding="utf-8"):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return read_data(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace("\n", "\r\n"), "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace(",", " | ").replace("\n", "\r"), "utf-8"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("3750", "3.750"), "utf-8"),
        (CLEAN.replace("3750", '"3,750"').replace("NA", "?").replace("-", "\N{MINUS SIGN}"), "utf-8"),
        (CLEAN.replace("b c", '"b c"').replace(",", "   "), "utf-8"),
        ("Birds, measured in May\n\n" + CLEAN.replace("\n", "\n\n") + "Source: a notebook\n", "utf-8"),
        ("Birds,,,,\n,,,,\n" + "".join(f",{line},\n" for line in CLEAN.splitlines()) + ",Total,7850,,\n", "utf-8"),
        ("sep=;\n" + CLEAN.replace(",", ";") + "size;mass;kind\n", "utf-8"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    found = table(tmp_path, text, encoding)
    assert found.names == ["size", "mass", "kind"]
    np.testing.assert_array_equal([found.numbers(0), found.numbers(1)], [[1.5, -0.25, 2], [3750, np.nan, 4100]])
    assert list(found.columns[found.find(" KIND")]) == ["Adélie", "b c", "b c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1,500;x\n2,250;y\n", "line 2, column 'a': the comma in '1,500' may mark decimals or thousands"),
        ("a,b\n1,x\n2,y\n3O,x\n", "line 4, column 'a': '3O' is not a usable number"),
        ("a,b\n1,x\n2,y\ninf,x\n", "line 4, column 'a': 'inf'"),
        ("a,b,c\n1,2,x\n3,4\n5,6,y\n", "line 3: 2 cells, where the table has 3"),
        ("a,b\n", "a header but no rows"),
        ("\n \n", "is empty"),
        ("PK\x03\x04\0\0", "not a text file"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        table(tmp_path, text).numbers(0)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("1,2,x\n3,4,y\n", False),
        ("?,2,x\n3,4,y\n5,6,y\n", False),
        ("0,1,2\n0.5,4,1\n", True),
        ("colour,kind\nred,a\nblue,a\n", True),
        ("red,a\nblue,a\nred,b\n", False),
        ("400,410,420,430,440,kind\n" + "5,4,3,2,1,a\n" * 20, True),
    ],
)
def test_a_header_is_told_from_a_first_row(tmp_path, text, named):
    assert table(tmp_path, text).named == named


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([2, 4] * 5, "classify"),
        (list(range(33)) * 6, "classify"),
        ([0.5, 1.5] * 9, "regress"),
        (list(range(18, 70)) * 3, "regress"),
    ],
)
def test_the_task_follows_the_target(tmp_path, values, task):
    assert infer_task(read_data(write_csv(tmp_path / "t.csv", [["x", "y"], *([1, v] for v in values)])), 1) == task


@pytest.mark.parametrize(
    ("name", "rows", "columns", "named"),
    [
        ("csv/AirQualityUCI.csv", 9357, 15, True),
        ("csv/auto-mpg.data", 398, 9, True),
        ("csv/breast-cancer-wisconsin.data", 699, 11, False),
        ("csv/winequality-red.csv", 1599, 12, True),
        ("handwriting/optdigits.tes", 1797, 65, False),
        ("cmu/sonar.csv", 208, 61, False),
    ],
)
def test_real_files_have_their_published_shapes(name, rows, columns, named):
    found = read_data(shared(name))
    assert (len(found.lines), len(found.names), found.named) == (rows, columns, named)


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.floats(-1e9, 1e9), min_size=3, max_size=3), min_size=1, max_size=8), st.sampled_from(",;\t| ")
)
def test_any_numbers_come_back_exactly(tmp_path_factory, rows, delimiter):
    text = "".join(delimiter.join(map(str, row)) + "\n" for row in [["a", "b", "c"], *rows])
    found = table(tmp_path_factory.getbasetemp(), text)
    assert np.transpose([found.numbers(k) for k in range(3)]).tolist() == rows


@settings(max_examples=300)
@given(st.text('01-.,; \t\n\n"#aX', max_size=40))
def test_any_text_is_read_or_refused_clearly(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text(text)
    try:
        patterns = read_patterns(path)
    except InputError as error:
        assert "any.txt" in str(error)
    else:
        assert patterns.bits.shape == (len(patterns.labels), np.prod(patterns.shape))


def drawn(on, off, between="", name=""):
    pictures = DIGITS.reshape(10, 7, 7)
    return "\n".join(
        name.format(k) + "".join(between.join(on if b > 0 else off for b in row) + "\n" for row in p)
        for k, p in enumerate(pictures)
    )


@pytest.mark.parametrize(
    "text",
    [
        drawn("#", "."),
        drawn("X", "-", " "),
        drawn("*", " "),
        drawn("1", "0"),
        drawn("1", "0", " "),
        drawn("1", "0", name="{}\n"),
        drawn("#", ".", name="# digit {}\n"),
        "Ten digits\n\n" + drawn("#", "."),
        "\n".join(",".join(map(str, row)) for row in DIGITS),
        "\n\n".join(" ".join(f"{bit:+d}" for bit in row) for row in DIGITS),
        "\n".join("".join(str(int(bit > 0)) for bit in row) for row in DIGITS),
        "\n".join(";".join(str(int(bit > 0)) for bit in row) + f";p{k}" for k, row in enumerate(DIGITS)),
    ],
    ids=range(12),
)
def test_patterns_read_the_same_in_every_form(tmp_path, text):
    (tmp_path / "p.txt").write_text(text)
    patterns = read_patterns(tmp_path / "p.txt")
    np.testing.assert_array_equal(patterns.bits, DIGITS)
    assert patterns.shape == (7, 7)


def test_the_demos_digits_are_the_books():
    patterns = read_patterns(ROOT / "neurosil/flows/digits.txt")
    np.testing.assert_array_equal(patterns.bits, DIGITS)
    assert patterns.labels == list("0123456789")


@pytest.mark.parametrize(
    ("text", "message"),
    [("##\n..\n\n##\n..\n\n#.\n", "line 7: this picture"), ("1,-1\n1,2\n", "line 2.*'2' is neither")],
)
def test_a_bad_pattern_is_named(tmp_path, text, message):
    (tmp_path / "p.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_patterns(tmp_path / "p.txt")


@settings(max_examples=25)
@given(
    st.sampled_from([",", ";", "\t", " , ", " "]),
    st.booleans(),
    st.dictionaries(st.integers(1, 3999), st.sampled_from(["blank", "empty", "header", "missing"]), max_size=3),
)
def test_a_long_table_keeps_every_value_and_its_line_whatever_interrupts_it(tmp_path_factory, gap, quoted, faults):
    values = np.random.default_rng(0).normal(size=(4000, 3)) * [1, 1e-9, 1e20]
    header = gap.join(["a", "b", "c", '"kind"' if quoted else "kind"])
    lines, places = [header], []
    for k, row in enumerate(values):
        fault = faults.get(k)
        lines += {"blank": [""], "empty": [3 * gap], "header": [header]}.get(fault, [])
        row[1] = np.nan if fault == "missing" else row[1]
        lines.append(gap.join([*(repr(value).replace("nan", "NA") for value in row.tolist()), "xy"[k % 2]]))
        places.append(len(lines))
    found = table(tmp_path_factory.mktemp("long"), "\n".join([*lines, "Source:notebook"]))
    np.testing.assert_array_equal([found.numbers(k) for k in range(3)], values.T)
    assert (list(found.lines), found.words(3)) == (places, ["x", "y"] * 2000)


@pytest.mark.parametrize("fault", ["1,2\n3,4,5,6", "1,true,3", "1,[2],3", "1,2 3,4"])
def test_a_fault_deep_in_a_long_table_is_named_by_its_line(tmp_path, fault):
    with pytest.raises(InputError, match="line 20002"):
        table(tmp_path, "a,b,c\n" + "1.5,2,3\n" * 20_000 + fault + "\n" + "1.5,2,3\n" * 20_000).numbers(1)


@given(st.lists(st.sampled_from(["", "NA", "+1", ".5", "07"]) | st.floats(-1e99, 1e99).map(repr), min_size=1))
def test_a_column_s_numbers_are_python_s_to_the_last_bit(cells):
    expected = [np.nan if cell in ("", "NA") else float(cell) for cell in cells]
    np.testing.assert_array_equal(plain_numbers(cells), expected)
