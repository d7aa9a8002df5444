import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from neurosil import InputError
from neurosil.files import storage
from neurosil.files.bookkeeping import bookkeeping
from neurosil.files.formats import read_data
from neurosil.files.patterns import read_patterns
from neurosil.files.source import as_source
from neurosil.files.tsplib import read_tour, read_tsplib

from support import DIGITS, Notes, shared

ROWS = [["size", "mass", "kind"], [1.125, 3750, "Adélie"], [-0.25, None, "b c"], [2, 4100, "b c"]]
FRAME = pd.DataFrame(ROWS[1:], columns=ROWS[0])


def assert_is_the_table(found):
    assert found.names == ROWS[0]
    np.testing.assert_array_equal([found.numbers(0), found.numbers(1)], [[1.125, -0.25, 2], [3750, np.nan, 4100]])
    assert found.words(2) == ["Adélie", "b c", "b c"]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_gives_its_table_and_not_its_notes(tmp_path):
    padded = [["Birds of May"], [], *([None, *row] for row in ROWS), [None, "Total", 7850]]
    path = workbook(tmp_path / "b.xlsx", Notes=[["by me"]], Data=padded, Other=[["a", "b"], [1, "1,5"]])
    assert_is_the_table(read_data(path, notes := Notes()))
    assert "in sheet 'Data'" in notes.text
    assert read_data(tmp_path / "b.xlsx#other").numbers(1).tolist() == [1.5]
    with pytest.raises(InputError, match=r"no sheet 'x'. Its sheets: 'Notes', 'Data'"):
        read_data(tmp_path / "b.xlsx#x")


def test_one_stray_cell_cannot_fill_the_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "b.xlsx")
    with pytest.raises(InputError, match="reaches to XFD1048576"):
        read_data(tmp_path / "b.xlsx")


@pytest.mark.parametrize(
    "data",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.to_dict("list"),
        FRAME.to_records(index=False),
        (FRAME.iloc[:, :2], FRAME.kind),
    ],
)
def test_a_table_in_python_reads_as_its_file_would(data):
    assert_is_the_table(read_data(as_source(data)))


def test_numpy_files_name_their_targets_and_parts(tmp_path):
    x, y = np.arange(24.0).reshape(6, 2, 2), np.array(list("ababab"))
    np.save(tmp_path / "a.npy", x)
    np.savez(tmp_path / "b.npz", y=y, X=x)
    np.savez(tmp_path / "c.npz", x_test=x[4:], y_test=y[4:], x_train=x[:4], y_train=y[:4])
    plain, pair, parted = (read_data(tmp_path / name) for name in ("a.npy", "b.npz", "c.npz"))
    assert plain.numbers(3).tolist() == pair.numbers(3).tolist() == parted.numbers(3).tolist() == x[:, 1, 1].tolist()
    assert (plain.targets, pair.targets, pair.words(4)) == ((), (4,), list(y))
    assert parted.parts == ["train"] * 4 + ["test"] * 2


def test_nothing_is_unpickled_and_other_archives_are_named(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(InputError, match="never unpickled"):
        read_data(tmp_path / "a.npy")
    with zipfile.ZipFile(tmp_path / "b.ods", "w") as archive:
        archive.writestr("content.xml", "")
    with pytest.raises(InputError, match="is an archive, but not"):
        read_data(tmp_path / "b.ods")


def text_table(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    return read_data(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "-0.25"],
        ["1.5 mm", "-0.25 mm"],
        ["$1.50", "-$0.25"],
        ["150%", "-25 %"],
        ["1,5 €", "-0,25 €"],
        ["1.5", "(0.25)"],
        ["1.5", "0.25-"],
        ["\uff11\uff0e\uff15", "-0.25"],
    ],
)
def test_numbers_read_the_same_however_they_are_dressed(tmp_path, cells):
    found = text_table(tmp_path, "a;b\n{};x\n{};y\n#DIV/0!;x\n".format(*cells))
    assert found.is_numeric(0)
    np.testing.assert_array_equal(found.numbers(0), [1.5, -0.25, np.nan])


@pytest.mark.parametrize(
    "text",
    [
        "a,b,k\nmm,kg/m2,\n1,2,x\n3,4,y\n5,6,x\n",
        "Exported by,me,\n,,\na,b,k\n1,2,x\n3,4,y\n5,6,x\n",
        '"a" "b" "k"\n"1" 1 2 x\n"2" 3 4 y\n"3" 5 6 x\n',
    ],
    ids=["units", "label and value", "row names"],
)
def test_what_stands_around_the_header_is_not_data(tmp_path, text):
    found = text_table(tmp_path, text)
    assert (found.numbers(found.find("a")).tolist(), found.words(found.find("k"))) == ([1, 3, 5], list("xyx"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("about 1,7,3\n4,5,6\n7,8,9\n", "line 1, column 'column 1': 'about 1'"),
        ('a,b\n1,x\n2,y\n3,"x\n4,y\n5,x\n', "starts in line 4 runs on"),
        ("a,b\n1.5 mm,x\n2.5 cm,y\n", "'1.5 mm' is not a usable number"),
    ],
)
def test_a_fault_never_costs_a_row_silently(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        text_table(tmp_path, text).numbers(0)


def test_a_long_table_keeps_every_row_and_its_line(tmp_path):
    body = "".join(f"{k};{k},5\n" for k in range(30_000))
    found = text_table(tmp_path, f"Title\na;b\n{body}a;b\n\n{body}Total;1\n")
    assert found.numbers(1).tolist() == [k + 0.5 for k in range(30_000)] * 2
    assert (found.lines[0], found.lines[-1]) == (3, 60_004)


def test_a_table_past_the_limit_is_told_what_would_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_CELLS", 100)
    with pytest.raises(InputError, match="25 of its rows would fit"):
        text_table(tmp_path, "1,2,3,4\n" * 30)


DAYS = [datetime.date(2024, 1, 30) + datetime.timedelta(k // 2) for k in range(8)]


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        *(("when", [f"{day:{form}}" for day in DAYS], "dates") for form in ("%F", "%d/%m/%y", "%b %d, %Y", "%Y%m%d")),
        ("Sale date", range(45000, 45008), "dates"),
        ("PassengerId", [9, 2, 31, 4, 55, 6, 17, 8], "numbers the rows"),
        ("index", range(8), "numbers the rows"),
        ("price", range(45000, 45008), None),
        ("acid", [9, 2, 31, 4, 55, 6, 17, 8], None),
        ("site_id", [1, 2] * 4, None),
        ("version", ["1.2.3", "1.2.4"] * 4, None),
    ],
)
def test_dates_and_row_numbers_are_known(name, cells, reason):
    found = bookkeeping(read_data(as_source({name: cells})), 0)
    assert reason in found if reason else found is None


def test_a_folder_of_images_is_patterns_named_by_their_files(tmp_path):
    for k, bits in enumerate(DIGITS[:3].reshape(3, 7, 7)):
        ink = np.uint8(bits > 0)
        on_glass = np.dstack([0 * ink] * 3 + [255 * ink])
        Image.fromarray([200 - 90 * ink, on_glass, ink == 0][k]).save(tmp_path / ["d1.bmp", "d2.PNG", "d10.pbm"][k])
    (tmp_path / "notes.txt").write_text("not an image")
    found = read_patterns(tmp_path)
    assert (found.bits.tolist(), found.labels, found.shape) == (DIGITS[:3].tolist(), ["d1", "d2", "d10"], (7, 7))
    Image.new("L", (7, 8)).save(tmp_path / "e.png")
    with pytest.raises(InputError, match=r"e\.png is 7x8 pixels, but d1\.bmp is 7x7"):
        read_patterns(tmp_path)


@pytest.mark.parametrize(("name", "length"), [("berlin52", 7542), ("eil51", 426)])
def test_an_optimal_tour_has_its_published_length(name, length):
    cities, tour = read_tsplib(shared(f"tsplib/{name}.tsp")), read_tour(shared(f"tsplib/{name}.opt.tour"))
    assert cities.distances[tour, np.roll(tour, 1)].sum() == length


def tsp(tmp_path, kind, body):
    (tmp_path / "p.tsp").write_text(f"NAME: p\ntype : TSP\nDIMENSION:4\nEDGE_WEIGHT_TYPE: {kind}\n{body}\nEOF\n")
    return read_tsplib(tmp_path / "p.tsp")


@pytest.mark.parametrize(
    ("layout", "numbers"),
    [
        ("FULL_MATRIX", "0 1 2 3\n1 0 4 5\n2 4 0 6\n3 5 6 9999"),
        ("UPPER_ROW", "1 2 3 4 5 6"),
        ("LOWER_COL", "1 2 3 4 5 6"),
        ("LOWER_ROW", "1\n2 4\n3 5 6"),
        ("LOWER_DIAG_ROW", "0 1 0 2 4 0 3 5 6 0"),
        ("UPPER_DIAG_COL", "0 1 0 2 4 0 3 5 6 0"),
    ],
)
def test_listed_distances_read_the_same_in_every_layout(tmp_path, layout, numbers):
    found = tsp(tmp_path, "EXPLICIT", f"EDGE_WEIGHT_FORMAT: {layout}\nEDGE_WEIGHT_SECTION\n{numbers}")
    assert found.distances.tolist() == [[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]


# 30' is half a degree, so on the globe the cities lie on the equator, 10.5 degrees or 1168.9 km apart.
@pytest.mark.parametrize(("kind", "distance"), [("EUC_2D", 10), ("CEIL_2D", 11), ("ATT", 4), ("GEO", 1169)])
def test_each_metric_rounds_as_the_standard_says(tmp_path, kind, distance):
    assert tsp(tmp_path, kind, "NODE_COORD_SECTION\n2 0 10.30\n1 0 0\n3 5 5\n4 6 6").distances[0, :2].tolist() == [
        0,
        distance,
    ]


def test_a_problem_with_a_city_missing_is_refused(tmp_path):
    with pytest.raises(InputError, match="each of its 4 cities once"):
        tsp(tmp_path, "EUC_2D", "NODE_COORD_SECTION\n1 0 0\n2 1 1\n2 5 5\n4 6 6")
