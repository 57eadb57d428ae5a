import csv
import gzip
import io
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperrefine import InputError
from hyperrefine.formats.dataset import load_dataset
from hyperrefine.formats.reading import ReadOptions, Request
from hyperrefine.formats.source import Source
from tests.conftest import SAMPLES

CLEAN = "width,depth,label\n0.5,-2.25,0\n1.5,4,0\n-2,3.125,0\n4,1.5,1\n6.75,5,1\n7,-2,1\n"
ROWS = [[0.5, -2.25], [1.5, 4], [-2, 3.125], [4, 1.5], [6.75, 5], [7, -2]]
BODY = CLEAN.partition("\n")[2]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "data.csv"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        dataset = load_dataset(Source(str(path)), Request(ReadOptions(**options)))
        return SimpleNamespace(problem=dataset.problem(), notes=dataset.notes, record=dataset.record, y=dataset.y)

    return read


def rows_of(dataset):
    return dataset.problem.rows.take(np.arange(len(dataset.problem.y))).tolist()


def each_line(change, text=CLEAN):
    return "".join(change(number, line) + "\n" for number, line in enumerate(text.splitlines()))


def each_cell(change, text=CLEAN):
    return re.sub(r"[^,\n]+", lambda cell: change(cell[0]), text)


FORMS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": each_cell(lambda cell: cell.rjust(8)).replace(",", ""),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas with tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": each_cell(lambda cell: f'"{cell}"').replace(".", ","),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "spaces and quotes": each_cell(lambda cell: f' "{cell}"'),
    "typeset minus": CLEAN.replace("-", "−"),
    "title": "Survey 2024,,\nrows,6\n\n" + CLEAN,
    "comments": "# made on 3 May\n" + CLEAN.replace("\n4,", "\n# the rest\n4,"),
    "header as a comment": "# " + CLEAN,
    "no header": BODY,
    "title and no header": "Survey\n" + BODY,
    "blank rows": CLEAN.replace("\n4,", "\n\n,,\n4,") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "capitals": CLEAN.upper(),
    "label first": each_line(lambda _, line: ",".join(np.roll(line.split(","), 1))),
    "label by its values": CLEAN.replace("width,depth,label", "x,y,group"),
    "label spelt three ways": CLEAN.replace("1.5,1\n", "1.5,+1\n").replace(",5,1\n", ",5,1.0\n"),
    "words as labels": CLEAN.replace("label", "kind").replace(",0\n", ",decoy\n").replace(",1\n", ",target\n"),
    "words and no header": BODY.replace(",0\n", ",target\n").replace(",1\n", ",victim\n"),
    "pandas row numbers": each_line(lambda i, line: f"{i - 1 if i else ''},{line}"),
    "pandas column numbers": CLEAN.replace("width,depth", "0,1"),
    "R row names": each_line(lambda i, line: f'"{i}",{line}' if i else line).replace(",", " "),
    "id column": each_line(lambda i, line: f"{f'r{i}' if i else 'ID'},{line}"),
    "unnamed counter": each_line(lambda i, line: f"{i},{line}", BODY),
    "a column of remarks": each_line(lambda i, line: f"{line},{f'seen on day {i}' if i else 'note'}"),
    "line break in a name": CLEAN.replace("depth", '"depth\n(cm)"'),
    "a name left empty": CLEAN.replace("depth", ""),
    "separator named above": "sep=;\n" + CLEAN.replace(",", ";"),
    "comment with a quote and commas": CLEAN.replace("\n4,", '\n# next, "the rest, in order\n4,'),
    "rows that start with #": each_line(lambda i, line: f"{f'# {i}' if i else 'tag'},{line}"),
    "remarks with other separators": each_line(lambda i, line: f"{line},{f'1;2|{i} 4 5' if i else 'note'}"),
    "remarks in a few rows": CLEAN.replace("label\n", "label,note\n").replace("5,1\n7", "5,1,late\n7"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_a_table_as_people_save_it(read, content):
    dataset = read(content)
    assert rows_of(dataset) == ROWS
    assert dataset.problem.y.tolist() == [-1, -1, -1, 1, 1, 1]


FAULTS = {
    "empty": ("", "empty"),
    "header alone": ("a,b,label\n", "no rows"),
    "NaN": (CLEAN.replace("6.75", "NaN"), "1 in column width .*line 6, column width.* --missing"),
    "overflow": (CLEAN.replace("3.125", "1e999"), "line 4, column depth"),
    "faulty first row": (CLEAN.replace("0.5,-2.25", "NA,NA"), "line 2, column width"),
    "faulty first row, no header": (BODY.replace("0.5", "?"), "line 1, column 1"),
    "spreadsheet error": (CLEAN.replace("\n4,", "\n#N/A,"), "line 5, column width"),
    "a whole row of spreadsheet errors": ("a,b,label\n0,0,no\n#DIV/0!,#DIV/0!,no\n5,5,yes\n", "line 3, column a"),
    "a first row with every number missing": ("NA,NA,no\n0,0,no\n1,0,no\n5,5,yes\n", "line 1, column 1"),
    "open quote": ('x,label\n0,a\n5,b\n1,"a\n0,b\n6,b\n', "quote before 'a' is not closed"),
    "words first and classes last": ("sex,age,ill\nM,30,0\nF,40,1\nM,35,1\nF,50,0\n", "column sex or column ill"),
    "missing label": (CLEAN.replace(",5,1", ",5,"), "line 6, column label is empty"),
    "long row": (CLEAN.replace(",5,1", ",5,1,9"), "line 6 has 4 cells"),
    "cut short": (CLEAN[:-5], "line 7"),
    "one bad cell": (CLEAN.replace("6.75", "6.7S"), "line 6, column width holds '6.7S'.* --drop width"),
    "two decimal marks": (CLEAN.replace(",", ";").replace("6.75", "6,75"), "both commas and points"),
    "thousands or decimals": ("a\tb\tlabel\n1,250\t2\t0\n3,500\t4\t1\n", "decimals or thousands"),
    "thousands or decimals, with semicolons": ("a;b;label\n1.250;2;0\n950;4;1\n", "decimals or thousands"),
    "decimal commas between commas": ("a,b,label\n1,5,2,5,0\n3,5,4,5,1\n", "names 3 columns, but the rows have 5"),
    "two possible labels": ("a,b,c\n0,5,0\n1,6,0\n0,7,1\n1,8,1\n", "column a or column c .* --label"),
    "three classes": (CLEAN + "9,9,2\n", r"\(0, 1, 2\); choose two with --classes"),
    "years as names": (
        "land,2019,2020,2021,kind\n" + "".join(f"l{k},1,{k},3,{'ab'[k % 2]}\n" for k in range(9)),
        "--header",
    ),
    "open quote at the end": (CLEAN.replace("7,-2,1", '7,-2,"1'), "not closed"),
    "thousands marks": ('a,label\n950,0\n"1,250,000",1\n"2,000,100",1\n', "line 3, column a"),
    "words in unclear cells": ("a;b,kind\nx;y,p\nx;z,q\n", "--separator"),
    "row or header": ("0,1,2\n" + BODY, "--header or --no-header"),
    "other encoding": (CLEAN.replace("width", "Größe").encode("cp1252"), "--encoding"),
    "damaged gzip": (gzip.compress(CLEAN.encode())[:-20], "cut short"),
}


@pytest.mark.parametrize(("content", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_named_with_its_place(read, content, message):
    with pytest.raises(InputError, match=rf"data\.csv( \(labels in .*\))?: .*{message}"):
        read(content)


def test_the_options_that_settle_a_doubt(read):
    assert rows_of(read(CLEAN.encode("utf-16"), encoding="utf-16")) == ROWS
    assert rows_of(read("0,1,2\n" + BODY, header=True)) == ROWS
    assert rows_of(read(CLEAN, columns=["depth", "1"])) == [row[::-1] for row in ROWS]
    assert rows_of(read(CLEAN, drop=["Depth"])) == [row[:1] for row in ROWS]
    assert rows_of(read("a,b,c\n0,5,0\n1,6,0\n0,7,1\n", label="a")) == [[5, 0], [6, 0], [7, 1]]


def test_a_row_number_column_is_reported_and_can_be_picked(read):
    assert "numbers the rows" in read(FORMS["pandas row numbers"]).notes[0]
    assert rows_of(read(FORMS["pandas row numbers"], columns=["1"])) == [[i] for i in range(6)]


def test_a_number_is_one_label_even_among_words(read):
    dataset = read("x,label\n0,0\n5,1\n0.5,1.0\n7,unknown\n", classes=["0", "1"])
    assert dataset.problem.y.tolist() == [-1, 1, 1]


def test_a_column_may_be_named_for_sodium(read):
    assert rows_of(read(CLEAN.replace("width,depth,label", "Na,Mg,kind"))) == ROWS


def test_a_measurement_named_index_stays(read):
    assert rows_of(read(CLEAN.replace("width", "index"))) == ROWS


def test_labels_in_their_own_file(read, tmp_path):
    Path(labels := str(tmp_path / "y.txt")).write_text("kind\nb\nb\nb\na\na\na\n")
    dataset = read(each_line(lambda _, line: line[:-2], BODY), labels=labels)
    assert (rows_of(dataset), dataset.problem.y.tolist()) == (ROWS, [1, 1, 1, -1, -1, -1])


@given(
    values=st.lists(st.floats(-1e200, 1e200).filter(lambda x: abs(x) > 1e-200), min_size=8, max_size=8),
    separator=st.sampled_from(",;\t |"),
)
def test_floats_arrive_exactly(read, values, separator):
    rows = np.reshape(values, (4, 2)).tolist()
    lines = [["a", "b", "class"], *([*map(repr, row), str(i % 2)] for i, row in enumerate(rows))]
    assert rows_of(read("\n".join(map(separator.join, lines)))) == rows


def test_what_is_skipped_is_counted(read):
    notes = " ".join(read("Survey\n" + CLEAN.replace("\n4,", "\n\n,,\n,,\n# more\n4,") + ",,\n").notes)
    for words in ("1 title", "1 blank line", "2 rows of empty cells", "1 comment line", "1 row of empty cells below"):
        assert words in notes


def test_any_separator_can_be_named(read):
    assert rows_of(read(CLEAN.replace(",", ":"), separator=":")) == ROWS


@pytest.mark.parametrize("cell", ["oops", "1_0", "inf", "None", ""])
def test_a_cell_far_below_the_first_rows_is_judged_too(read, cell):
    content = CLEAN + BODY * 40 + f"{cell},1,1\n"
    with pytest.raises(InputError, match="line 248, column width"):
        read(content)


def test_a_wide_table(read):
    X = np.random.default_rng(0).integers(-(10**6), 10**6, (8, 20_000)) / 16
    lines = [
        [*(f"gene{j}" for j in range(X.shape[1])), "kind"],
        *([*row, "ab"[k % 2]] for k, row in enumerate(X.tolist())),
    ]
    assert rows_of(read("\n".join(",".join(map(str, line)) for line in lines))) == X.tolist()


def test_a_small_table_loads_no_slow_library():
    command = [sys.executable, "-X", "importtime", "-m", "hyperrefine", "predict", SAMPLES / "seedlings.csv"]
    solve = [*command[:5], "refine", command[-1], "-C", "1", "--missing", "mean"]
    solved = subprocess.run(solve, capture_output=True, text=True, check=True)
    log = (
        solved.stderr + subprocess.run(command, input=solved.stdout, capture_output=True, text=True, check=True).stderr
    )
    loaded = set(re.findall(r"\| +(\w+)$", log, re.MULTILINE))
    assert "numpy" in loaded
    assert not loaded & {"pandas", "pyarrow", "polars", "sklearn", "python_calamine"}


# Words that hold separators, quotes, line breaks and comment marks.
AWKWARD = st.builds(
    "{}{}x{}".format,
    st.sampled_from(["", "#", "# ", '"', "'", "é", "%", "-", "1 ", "2;"]),
    st.text(',;\t|"\n \\#5.a', max_size=4).filter(lambda text: text[:1] not in (" ", "\t", "\n")),
    st.sampled_from(["", '"', ",", ";", " y", "\n3"]),
)


@st.composite
def tables(draw):
    count, words = draw(st.integers(4, 7)), st.lists(AWKWARD, min_size=2, max_size=2, unique=True)
    kinds = {
        "number": lambda: draw(
            st.lists(st.floats(-1e9, 1e9).map(lambda x: x + 0.0625), min_size=count, max_size=count)
        ),
        "flag": lambda: draw(st.lists(st.booleans(), min_size=count, max_size=count)),
        "word": lambda: (draw(words) * count)[:count],
    }
    chosen = draw(st.lists(st.sampled_from(sorted(kinds)), min_size=1, max_size=4))
    columns = [(draw(AWKWARD).removeprefix("# ") + str(j), kinds[kind]()) for j, kind in enumerate(chosen)]
    columns.insert(draw(st.integers(0, len(columns))), ("label", kinds["word"]()))
    return pd.DataFrame(dict(columns))


def written_by_csv(frame, dialect):
    text = io.StringIO()
    csv.writer(text, dialect).writerows([frame.columns, *frame.astype(object).to_numpy().tolist()])
    return text.getvalue()


WRITERS = [
    *(lambda frame, dialect=dialect: written_by_csv(frame, dialect) for dialect in ("excel", "excel-tab", "unix")),
    lambda frame: frame.to_csv(),
    lambda frame: frame.to_csv(index=False, sep="|"),
    lambda frame: frame.to_csv(index=False, sep=";", decimal=","),
    lambda frame: frame.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC),
]


@given(frame=tables(), write=st.sampled_from(WRITERS))
def test_a_table_with_awkward_cells_reads_back_exactly(read, frame, write):
    dataset = read(write(frame))
    parts = [
        column if column.dtype.kind in "fb" else pd.get_dummies(column, prefix=name, prefix_sep="=")
        for name, column in frame.drop(columns="label").items()
    ]
    expected = pd.concat(parts, axis=1)
    assert dataset.record["feature_names"] == list(expected.columns)
    assert rows_of(dataset) == expected.to_numpy(float).tolist()
    assert dataset.y.tolist() == frame["label"].tolist()


@pytest.mark.parametrize("separator", ", \t")
@pytest.mark.parametrize("below", [0, 30])
def test_quotes_escaped_as_r_and_spark_do(read, separator, below):
    rows = [['"plain"', "0.5", "0"]] * 4 * below + [[r'"Jo \"A\" Li"', "1.5", "0"], [r'"\"B\", C"', "2.5", "1"]] * 3
    names = read("\n".join(map(separator.join, [["who", "x", "label"], *rows]))).record["feature_names"]
    assert set(names) - {"who=plain"} == {'who=Jo "A" Li', 'who="B", C', "x"}


def test_a_short_header_is_not_shifted_over_measurements(read):
    with pytest.raises(InputError, match="names 2 columns, but the rows have 3"):
        read("a,label\n0.5,1,0\n1.5,2,0\n2.5,3,1\n")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("gap", ["", "NA", "?", "NULL"])
@pytest.mark.parametrize("first", [0, 120])
def test_gaps_keep_a_table_on_the_fast_path(read, monkeypatch, separator, gap, first):
    random = np.random.default_rng(0)
    X = random.integers(-99, 99, (160, 4)) / 4
    X[first:][random.random((160 - first, 4)) < 0.4] = np.nan
    words = [f"p{separator}{gap}{separator}q", "r"] * 80
    frame = pd.DataFrame(X, columns=list("abcd")).assign(word=words, label=[0, 1] * 80)[[*"ab", "word", "label", *"cd"]]
    monkeypatch.setattr("hyperrefine.formats.tables.records.RecordTable._read", None)
    dataset = read(frame.to_csv(index=False, sep=separator, na_rep=gap), missing="mean")
    assert dataset.record["feature_names"][2:4] == [f"word={word}" for word in words[:2]]
    assert np.array(rows_of(dataset))[:, [0, 1, 4, 5]] == pytest.approx(np.where(np.isnan(X), np.nanmean(X, 0), X))


@pytest.mark.parametrize(
    ("content", "label"),
    [
        ("no,\nyes,\nno,-2.5\nyes,\nno,1.5\nyes,-0.5\n", "1"),
        ("5,?,red,0\n1,?,red,1\n3,?,blue,0\n0,?,red,1\n0,-1.5,red,0\n2,0.5,blue,1\n", "4"),
        (",0,red,1\n1.5,3,red,0\n2.5,1,blue,0\n0.5,0,red,1\n4.5,0,red,0\n2.5,1,blue,1\n", "4"),
        ("Survey\na\tb\tlabel\n" + "1.5\t2\t0\n\t3\t1\n2.5\t4\t1\n" * 2, "label"),
        ("Survey,by Ann,\nsky,soil,ill\n" + "clear,loam,no\ngrey,sand,yes\n" * 3, "ill"),
    ],
)
def test_first_rows_with_gaps_are_told_from_titles_and_headers(read, content, label):
    assert len(read(content, label=label, missing="mean").y) == 6


def test_arff_with_letters_beyond_ascii(read):
    head = "@relation r\n@attribute Größe {groß,'~00e900 x'}\n@attribute class {é,ü}\n@data\n"
    dataset = read(head + "groß,é\n'~00e900 x',ü\n" * 2)
    assert dataset.record["feature_names"] == ["Größe=groß", "Größe=~00e900 x"]
    assert dataset.y.tolist() == ["é", "ü"] * 2
