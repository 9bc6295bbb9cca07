"""Files that are damaged, ambiguous or too large give a result or one line, never a crash."""

import contextlib
import gzip
import io
import random
import sys

import numpy as np
import openpyxl
import pytest

from jelicit import JelicitError
from jelicit.readers import limits, read_curves, read_dependence, read_judgements
from jelicit.readers._tables import delimited
from tests.readers.samples import FORMS, SAMPLES, text, workbook

CURVES, JUDGEMENTS = SAMPLES["wide curves"], SAMPLES["wide judgements"]
ODD_CELLS = [
    *(
        "",
        " ",
        "NA",
        "inf",
        "-1",
        "0",
        "1",
        "1e308",
        "1e-320",
        "9" * 400,
        "55%",
        "%",
        "1,5",
        "1.234",
    ),
    *('"', "\n", ";", "\t", "\0", "=1+1", "é", "²", "٣", "y", "id", "t", "value", "expert", "q50"),
    *("L", "U", "best", "conf", "X", "X.1", "900", "(0-1]", "(1-1]", "q0", "100%", "Total", "# x"),
]


@contextlib.contextmanager
def result_or_one_line(content):
    try:
        yield
    except JelicitError as error:
        assert "\n" not in str(error), content  # noqa: PT017
    except Exception as error:
        error.add_note(repr(content))
        raise


def mutate_cells(rows, rng):
    for _ in range(rng.randint(1, 3)):
        row, other = rng.choice([rows[0], *rows]), rng.choice(rows)
        column = rng.randrange(min(map(len, rows)) or 1)
        match rng.randrange(8):
            case 0:
                rows.insert(rng.randrange(len(rows)), list(other))
            case 1 if len(rows) > 1:
                rows.remove(row)
            case 2:
                rows = [cells[:column] + cells[column + 1 :] for cells in rows]
            case 3:
                rows = [cells + cells[column : column + 1] for cells in rows]
            case 4:
                rows = [list(cells) for cells in zip(*rows, strict=False)] or rows
            case _:
                row[column : column + 1] = [rng.choice(ODD_CELLS)]
    return rows


def mutate_bytes(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(content) + 1)
        span = rng.choice([0, 1, 1, 1, 8, len(content)])
        content[at : at + span] = rng.choice(
            [b"", rng.randbytes(1), rng.choice(ODD_CELLS).encode()]
        )
    return bytes(content)


@pytest.mark.parametrize("rounds", [150, pytest.param(2_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("layout", SAMPLES)
def test_mutated_tables(layout, rounds, saved):
    sample, rng = SAMPLES[layout], random.Random(layout)
    for _ in range(rounds):
        suffix, save = FORMS[rng.choice(list(FORMS))]
        if rng.random() < 0.6:
            suffix, content = ".csv", text(mutate_cells(sample.rows, rng)).encode()
        else:
            content = mutate_bytes(save(sample.rows), rng)
        with result_or_one_line(content):
            sample.read(saved(content, f"table{suffix}"))


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".parquet", ".xlsx"])
def test_mutated_binary_files(suffix, saved):
    buffer, rng = io.BytesIO(), random.Random(suffix)
    x = np.arange(12.0).reshape(4, 3) ** 2
    if suffix == ".npy":
        np.save(buffer, x)
    elif suffix == ".npz":
        np.savez(buffer, x=x, y=x[:, 0], grid=[1, 2, 3])
    else:
        buffer.write(FORMS["Parquet" if suffix == ".parquet" else "workbook"][1](CURVES.rows))
    for _ in range(200):
        content = bytearray(buffer.getvalue())
        content[rng.randrange(len(content))] = rng.randrange(256)
        with result_or_one_line(content):
            read_curves(saved(content, f"a{suffix}"), response=1 if suffix == ".npy" else None)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"", "a.csv", "empty"),
        (b"", "a.npy", "empty"),
        (b"\n \n", "a.csv", "nothing in it"),
        (b"\xef\xbb\xbf", "a.csv", "nothing in it"),
        (b"y,1,2\n", "a.csv", "line 1: there are no rows"),
        (b"just\nwords\n", "a.csv", "found no table"),
        (random.Random(0).randbytes(2_000), "a.csv", "binary"),
        (gzip.compress(CURVES.text.encode()), "a.csv.gz", "binary"),
        (workbook(CURVES.rows), "a.csv", "binary"),
        (workbook(CURVES.rows)[:-100], "a.xlsx", "damaged, cut short"),
        (CURVES.text, "a.parquet", "not a Parquet file"),
        (CURVES.text, "a.npy", "not a .npy file"),
        ('y,1,2,notes\n1,2,3,"open\n2,3,4,x\n', "a.csv", "line 2: a quote opens here"),
        ('y,1,2\n1,"1,234",3\n2,3,4\n', "a.csv", "line 2: '1,234' could be a decimal or"),
        ("y;1;2\n0,5;2.617;2.618\n2;2.834;2.838\n", "a.csv", "line 2: '2.617' could be a"),
        ("y;1;2\n1;1.234;3\n2;3;4\n", "a.csv", "line 2: '1.234' could be a decimal or"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_unreadable_files_are_named(content, name, message, saved):
    with pytest.raises(JelicitError, match=f"{name}.*{message}"):
        read_curves(saved(content, name))


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(JelicitError, match=r"absent.csv: no such file"):
        read_curves(tmp_path / "absent.csv")
    with pytest.raises(JelicitError, match="not a regular file"):
        read_curves(tmp_path)


def test_the_decimal_mark_and_encoding_can_be_given(saved):
    path = saved("id;y;1;2\nДа;1;1.234;3\nб;2;3;4\n".encode("cp1251"))
    assert read_curves(path, decimal=".").x[0, 0] == 1.234
    curves = read_curves(path, decimal=",", encoding="cp1251")
    assert (curves.x[0, 0], curves.ids[0]) == (1234, "Да")
    with pytest.raises(JelicitError, match="cannot be read as utf-8"):
        read_curves(path, encoding="utf-8")


def test_what_comes_after_a_plain_start_still_counts(saved, monkeypatch):
    monkeypatch.setattr(delimited, "_DETECTION_BYTES", 100)
    start = "id\ty\t1\t2\n" + "a\t1\t2\t3\n" * 100
    curves = read_curves(saved(start + "é\t2\t0,5\t3\n"))
    assert (curves.ids[-1], curves.x[-1, 0]) == ("é", 0.5)
    with pytest.raises(JelicitError, match="line 102: '1,234' could be a decimal"):
        read_curves(saved(start + "b\t2\t1,234\t3\n"))


def test_no_sheet_of_judgements_is_skipped_silently(tmp_path):
    book = openpyxl.load_workbook(io.BytesIO(workbook(JUDGEMENTS.rows)))
    book.copy_worksheet(book.active).title = "Day 2"
    book["Day 2"]["A2"] = "C"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(JelicitError, match=r"sheets 'Sheet', 'Day 2' each hold a table.*--sheet"):
        read_judgements(tmp_path / "a.xlsx")
    assert read_judgements(tmp_path / "a.xlsx", sheet="day 2").answers[0].expert == "C"


def test_a_workbook_without_its_extra_says_what_to_install(saved, monkeypatch):
    path = saved(workbook(JUDGEMENTS.rows), "a.xlsx")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(JelicitError, match="pip install openpyxl"):
        read_judgements(path)


@pytest.mark.parametrize(
    ("limit", "layout", "form"),
    [
        ("MAX_COLUMNS", "wide curves", "clean"),
        ("MAX_COLUMNS", "wide curves", "Parquet"),
        ("MAX_NUMBERS_IN_MEMORY", "wide curves", "clean"),
        ("MAX_NUMBERS_IN_MEMORY", "long curves", "clean"),
        ("MAX_LONG_ROWS", "long curves", "clean"),
        ("MAX_JUDGEMENT_CELLS", "wide judgements", "clean"),
        ("MAX_POINTS_PER_JUDGEMENT", "wide judgements", "clean"),
        ("MAX_PADDED_POINTS", "proportions", "clean"),
        ("MAX_WORKBOOK_BYTES", "wide judgements", "workbook"),
        ("MAX_DEPENDENT_EXPERTS", "dependence matrix", "clean"),
    ],
)
def test_each_limit_is_enforced(limit, layout, form, saved, monkeypatch):
    monkeypatch.setattr(limits, limit, 2)
    sample, (suffix, save) = SAMPLES[layout], FORMS[form]
    with pytest.raises(JelicitError, match="limit"):
        sample.read(saved(save(sample.rows), f"a{suffix}"))


def test_one_endless_line_is_refused(saved):
    with pytest.raises(JelicitError, match="a line is over the limit"):
        read_dependence(saved("1," * 6_000_000), ["A", "B"])
