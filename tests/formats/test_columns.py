"""The roles of a table's columns, their coding, and what predict and verify make of it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hyperrefine.formats.dataset import load_dataset
from hyperrefine.formats.reading import ReadOptions, Request
from hyperrefine.formats.source import Source
from hyperrefine.rows.stored import Scanning, StoredRows
from tests.conftest import EIGHT_W, EIGHT_X, EIGHT_Y, SAMPLES

EIGHT = pd.DataFrame(EIGHT_X, columns=["a", "b"]).assign(label=EIGHT_Y)
SEEDLINGS = pd.read_csv(SAMPLES / "seedlings.csv")
SOFT = ("-C", 1, "--standardize")


def load(path, memory=2**30, **options):
    return load_dataset(Source(str(path)), Request(ReadOptions(**options), Scanning(memory)))


def matrix_of(dataset):
    rows = dataset.rows.take(np.arange(dataset.rows.shape[0]))
    return rows.toarray() if dataset.rows.is_sparse else rows


def write(text, name="data.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def save(frame, name="data.csv", **options):
    writer = getattr(frame, {".csv": "to_csv", ".xlsx": "to_excel", ".parquet": "to_parquet"}[Path(name).suffix])
    writer(name, **{"index": False} | options)
    return name


@pytest.mark.parametrize("place", [0, 2, 3])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("PatientID", [3, 3, 9, 9, 14, 14, 20, 20]),
        ("subject_id", list("abcdefgh")),
        ("__index_level_0__", [5, 2, 7, 9, 30, 21, 40, 33]),
        ("...1", [5, 2, 7, 9, 30, 21, 40, 33]),
        ("beetle", range(1, 9)),
        ("X", range(8)),
    ],
)
def test_an_identifier_is_left_out_and_named(run, name, values, place):
    table = EIGHT.copy()
    table.insert(place, name, values)
    outcome = run("refine", save(table))
    assert outcome.json["w"] == pytest.approx(EIGHT_W)
    assert f"Left out column {name}" in outcome.err
    identifier = load("data.csv").identifier
    assert (identifier.name, identifier.values()) == (name, list(map(str, values)))


@pytest.mark.parametrize(
    "values",
    [
        [3, 4, 9, 11, 12, 20, 21, 30],
        [842302, 84517, 8430903, 843401, 8358, 84386, 844359, 8458],
        [2, 0, 3, 1, 7, 5, 4, 6],
    ],
)
def test_values_that_suggest_an_identifier_are_asked_about(run, values):
    save(pd.concat([pd.Series(values, name="tag"), EIGHT], axis=1))
    assert run("refine", "data.csv").refused("column tag", "--drop tag", "--keep tag")
    assert run("refine", "data.csv", "--drop", "tag").json["w"] == pytest.approx(EIGHT_W)
    kept = run("refine", "data.csv", "--keep", "tag")
    assert kept.json["data"]["feature_names"] == ["tag", "a", "b"]
    save(pd.read_csv("data.csv")[::-1], "other.csv")
    assert "8 of 8" in run("predict", "other.csv", stdin=kept.out).err
    assert run("verify", "other.csv", stdin=kept.out).code == 0


@pytest.mark.parametrize("name", ["acid", "has_id", "pipe_ID"])
def test_a_measurement_with_a_name_like_an_identifiers_stays(run, name):
    values = {"acid": [5, 2, 7, 9, 1, 3, 4, 12], "has_id": [0, 1] * 4, "pipe_ID": np.arange(8) % 3 + 0.5}[name]
    assert name in run("refine", save(EIGHT.assign(**{name: values}))).json["data"]["feature_names"]


def test_a_counter_with_no_header_is_left_out_of_new_rows_too(run):
    model = run("refine", save(EIGHT, index=True, header=False)).out
    assert json.loads(model)["w"] == pytest.approx(EIGHT_W)
    for text in ("8,0,0\n9,7,0\n", "8,0,0,0\n9,7,0,1\n", "0,0\n7,0\n"):
        assert run("predict", write(text, "new.csv"), stdin=model).out == "0\n1\n"


def test_every_candidate_for_the_labels_is_listed(run):
    table = EIGHT.rename(columns={"label": "ill"}).assign(sex=list("mfmfmfmf"), smoker=[0, 0, 1, 1] * 2)
    assert run("refine", save(table)).refused("column ill or column sex or column smoker", "--label")


@pytest.mark.parametrize("remark", ["checked", list("abcdefgh"), ""])
def test_a_column_of_remarks_does_not_hide_the_labels(run, remark):
    outcome = run("refine", save(EIGHT.rename(columns={"label": "kind"}).assign(note=remark)))
    assert outcome.json["w"] == pytest.approx(EIGHT_W)
    assert "Left out column note" in outcome.err


@pytest.mark.parametrize("labels", [("007", "010"), ("250.1", "250.10"), ("1E5", "2E5"), ("0.50", "1.25"), ("01", "1")])
def test_labels_come_back_as_they_were_spelt(run, labels):
    model = run("refine", save(EIGHT.assign(label=np.repeat(labels, 4)))).out
    outcome = run("predict", "data.csv", stdin=model)
    assert outcome.out.split() == np.repeat(labels, 4).tolist()
    assert "8 of 8" in outcome.err
    assert "1 of 1" in run("predict", write(f"a,b,label\n7,0,{labels[1]}\n", "new.csv"), stdin=model).err


@pytest.mark.parametrize("spellings", [("1", "1.0"), ("caf\u00e9", "cafe\u0301")])
def test_spellings_of_one_label_merge_with_a_note(run, spellings):
    outcome = run("refine", save(EIGHT.assign(label=["0"] * 4 + [*spellings] * 2)))
    assert outcome.json["w"] == pytest.approx(EIGHT_W)
    assert str(outcome.json["labels"]["positive"]) == spellings[0]
    assert "Read as one label" in outcome.err


@pytest.mark.parametrize("name", ["y.csv", "y.parquet", "y.xlsx"])
@pytest.mark.parametrize(
    "keys", [[f"s{k}" for k in range(8)], [70, 12, 55, 31, 98, 40, 23, 86]], ids=["words", "numbers"]
)
def test_labels_are_joined_by_key(run, name, keys):
    table = pd.concat([pd.Series(keys, name="specimen"), EIGHT], axis=1)
    save(table.drop(columns="label"))
    shuffled = table[["specimen", "label"]].iloc[[5, 0, 7, 2, 1, 6, 3, 4]]
    outcome = run("refine", "data.csv", "--labels", save(shuffled, name))
    assert outcome.json["w"] == pytest.approx(EIGHT_W)
    assert run("verify", stdin=outcome.out).code == 0
    assert run("refine", "data.csv", "--labels", save(shuffled[1:], name)).refused("no row for", str(keys[5]))
    twice = pd.concat([shuffled, shuffled[:1]])
    assert run("refine", "data.csv", "--labels", save(twice, name)).refused("more than once")


def test_a_result_whose_labels_were_paired_by_position_still_verifies(run):
    save(EIGHT[["a", "b"]], index=True)
    old = run("refine", "data.csv", "--labels", save(EIGHT["label"], "y.csv", index=True)).json
    save(EIGHT["label"].set_axis([4, 1, 2, 3, 0, 5, 6, 7]), "y.csv", index=True)
    del old["data"]["labels_key"]
    old["data"]["labels_fingerprint"] = Source("y.csv").fingerprint
    outcome = run("verify", stdin=json.dumps(old))
    assert outcome.code == 0
    assert "by position" in outcome.err


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx", "data.parquet"])
def test_samples_in_columns(run, name):
    genes = pd.DataFrame(EIGHT_X.T, pd.Index(["a", "b"], name="gene"), [f"s{k}" for k in range(8)]).reset_index()
    save(genes, name)
    keyed = save(pd.DataFrame({"sample": genes.columns[1:], "group": EIGHT_Y})[::-1], "keyed.csv")
    for labels in (write("\n".join(map(str, EIGHT_Y)), "y.txt"), keyed):
        assert run("refine", name, "--labels", labels).refused("--transpose")
        result = run("refine", name, "--labels", labels, "--transpose").json
        assert (result["w"], result["data"]["feature_names"]) == (pytest.approx(EIGHT_W), ["a", "b"])


def test_samples_in_columns_with_a_row_of_labels(run):
    write("gene,s1,s2,s3,s4\nclass,ALL,ALL,AML,AML\ng1,0,0,4,4\ng2,0,2,0,2\n")
    result = run("refine", "data.csv", "--transpose").json
    assert (result["w"], result["labels"]["positive"]) == (pytest.approx([0.5, 0]), "AML")


def expected_seedlings():
    table = SEEDLINGS.fillna({"height_cm": SEEDLINGS["height_cm"].mean(), "shade": "~"})
    parts = [
        pd.get_dummies(table["soil"]),
        table["height_cm"],
        pd.get_dummies(table["shade"]),
        table[["mulched", "water_ml"]],
    ]
    return pd.concat(parts, axis=1).to_numpy(float)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_every_format_gives_the_same_features(run, suffix):
    dataset = load(save(SEEDLINGS, f"data{suffix}"), missing="mean")
    assert matrix_of(dataset) == pytest.approx(expected_seedlings())
    assert dataset.record["feature_names"][:4] == ["soil=clay", "soil=loam", "soil=sand", "height_cm"]
    spans = {column.name: span for column, span in dataset.coding.spans()}
    assert spans["shade"] == slice(4, 8)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_shards_share_one_coding(run, suffix):
    Path("parts").mkdir()
    order = SEEDLINGS.sort_values("soil").index
    for k, rows in enumerate(np.split(order.to_numpy(), [1, 15, 40])):
        part = SEEDLINGS.loc[rows]
        save(part[part.columns[::-1]] if k == 2 else part, f"parts/{k}{suffix}")
    assert matrix_of(load("parts", missing="mean")) == pytest.approx(expected_seedlings()[order])


def test_a_large_parquet_file_is_coded_in_place(run):
    save(pd.concat([SEEDLINGS] * 50), "data.parquet", row_group_size=500)
    dataset = load("data.parquet", memory=2**16, missing="mean")
    assert isinstance(dataset.rows, StoredRows)
    assert matrix_of(dataset) == pytest.approx(np.tile(expected_seedlings(), (50, 1)))
    assert run("refine", "data.parquet", "--memory", "1M").refused("200 in column height_cm", "100 in column shade")


def test_many_levels_stay_sparse(run):
    table = pd.DataFrame({"town": [f"t{k % 400:03}" for k in range(1200)], "x": np.arange(1200) % 7 / 2})
    dataset = load(save(table.assign(label=np.arange(1200) % 2)))
    assert dataset.rows.is_sparse
    assert (matrix_of(dataset) == np.c_[pd.get_dummies(table["town"]), table["x"]]).all()


def test_dropping_rows_keeps_the_row_numbers(run):
    gappy = pd.concat([EIGHT[:2].assign(a=np.nan), EIGHT[:1].assign(label=np.nan), EIGHT])
    outcome = run("refine", save(gappy), "--missing", "drop")
    clean = run("refine", save(EIGHT, "clean.csv")).json
    assert outcome.json["support"]["rows"] == [row + 3 for row in clean["support"]["rows"]]
    assert "weighted" not in outcome.json["data"]
    assert run("verify", stdin=outcome.out).json["bound_from"] == "result"
    assert len(run("predict", "data.csv", stdin=outcome.out).out.splitlines()) == 11


def test_new_rows_get_the_training_levels_and_means(run):
    model = run("refine", SAMPLES / "seedlings.csv", *SOFT, "--missing", "mean")
    w, b = np.array(model.json["w"]), model.json["b"]
    write("water_ml,mulched,shade,height_cm,soil\n,TRUE,none,10,peat\n200,FALSE,,,sand\n", "new.csv")
    rows = [
        [0, 0, 0, 10, 0, 1, 0, 0, 1, SEEDLINGS["water_ml"].mean()],
        [0, 0, 1, SEEDLINGS["height_cm"].mean(), 0, 0, 0, 1, 0, 200],
    ]
    outcome = run("predict", "new.csv", "--scores", stdin=model.out)
    assert list(map(float, outcome.out.split())) == pytest.approx(rows @ w + b)
    assert "1 row has an unseen level" in outcome.err
    write("water_ml,mulched,shade,height_cm,soil\nlots,TRUE,none,10,clay\n", "new.csv")
    assert run("predict", "new.csv", stdin=model.out).refused("line 2, column water_ml", "lots")


def test_verify_applies_the_coding_but_a_start_does_not(run):
    model = run("refine", SAMPLES / "seedlings.csv", *SOFT, "--missing", "mean").out
    save(SEEDLINGS[SEEDLINGS["soil"] != "clay"])
    assert "10 features" in run("verify", "data.csv", *SOFT, stdin=model).err
    save(SEEDLINGS[:50])
    alone, started = (
        run("refine", "data.csv", *SOFT, "--missing", "mean", *more, stdin=model).json for more in ([], ["--init", "-"])
    )
    assert started["objective"] == pytest.approx(alone["objective"], rel=1e-8)


def test_numbers_as_categories_match_however_they_are_written(run):
    model = run("refine", write("deck,label\n10,0\n2,1\n1,0\n2,1\n"), "--categorical", "deck")
    assert model.json["data"]["feature_names"] == ["deck=1", "deck=2", "deck=10"]
    assert run("predict", write("deck\n2.0\n10.0\n", "new.csv"), stdin=model.out).out == "1\n0\n"


def test_predict_writes_a_line_for_every_row(run):
    model = run("refine", save(EIGHT)).out
    write("note,a,b\n# 1,0,0\n,,\n#2,7,0\n", "new.csv")
    assert run("predict", "new.csv", stdin=model).out == "0\nNA\n1\n"
    write("a,b\n7,\n0,0\n", "new.csv")
    assert run("predict", "new.csv", stdin=model).refused("--missing mean")
    assert run("predict", "new.csv", "--missing", "mean", stdin=model).out == "1\n0\n"


def test_one_message_names_every_faulty_column(run):
    table = EIGHT.astype(object).assign(price=["$5", "$7"] * 4, c=[1.5, None] * 4).rename(columns={"label": "ill"})
    table.loc[2, "a"], table.loc[5, "b"], table["sex"] = "1..5", "x", list("mf") * 4
    words = ("--label", "line 4, column a", "line 7, column b", "column price", "4 in column c", "--missing")
    assert run("refine", save(table)).refused(*words)


def like_titanic(random, n=200):
    def some(values, missing=0.0):
        return [None if random.random() < missing else value for value in random.choice(values, n).tolist()]

    return pd.DataFrame({
        "PassengerId": range(1, n + 1), "Survived": some([0, 1]), "Pclass": some([1, 2, 3]),
        "Name": [f'Name{k}, Mr. "Jo"' for k in range(n)], "Sex": some(["male", "female"]),
        "Age": some(np.arange(1, 80, 0.5), 0.2), "SibSp": some([0, 1, 2]),
        "Ticket": [f"{'PC ' * (k % 4 == 0)}{17000 + k * 37 % 170}" for k in range(n)], "Fare": random.random(n),
        "Cabin": some([f"C{k}" for k in range(90)], 0.77), "Embarked": some(list("SCQ"), 0.02),
    })  # fmt: skip


def test_a_table_like_titanic(run):
    save(like_titanic(np.random.default_rng(0)))
    assert run("refine", "data.csv", "-C", 1).refused("column Survived", "--label", "column Age", "--missing mean")
    model = run("refine", "data.csv", "-C", 1, "--label", "Survived", "--missing", "mean")
    columns = [entry["column"] for entry in model.json["data"]["coding"]]
    assert columns == ["Pclass", "Sex", "Age", "SibSp", "Fare", "Embarked"]
    save(like_titanic(np.random.default_rng(1), 50).drop(columns="Survived"), "new.csv")
    assert len(run("predict", "new.csv", stdin=model.out).out.split()) == 50


def test_a_table_like_penguins(run):
    random, kinds = np.random.default_rng(0), np.repeat(["Adelie", "Gentoo", "Chinstrap"], 30)
    table = pd.DataFrame({"species": kinds, "island": random.choice(["Dream", "Biscoe"], 90)})
    table = table.assign(bill=random.normal(np.repeat([30, 45, 60], 30)), sex=["male", "female", None] * 30, year=2007)
    table.loc[3, "bill"] = np.nan
    save(table, na_rep="NA", index=True)
    assert run("pairs", "data.csv").refused("column species", "--label", "--missing")
    model = run("pairs", "data.csv", "--label", "species", "--missing", "drop").out
    assert run("verify", stdin=model).code == 0
    assert len(run("predict", "data.csv", stdin=model).out.split()) == 90


def test_a_table_like_german_credit(run):
    random = np.random.default_rng(0)
    rows = [
        f"A1{k % 4} {random.integers(6, 48)} A3{k % 5} {random.integers(250, 9000)} {1 + k % 3 // 2}" for k in range(60)
    ]
    write("\n".join(rows))
    assert run("refine", "data.csv", *SOFT).refused("column 1 or column 5", "--label")
    model = run("refine", "data.csv", *SOFT, "--label", 5)
    assert model.json["data"]["feature_names"][3:6] == ["1=A13", "2", "3=A30"]
    whole = run("predict", "data.csv", stdin=model.out).out.split()
    write("\n".join(row[:-2] for row in rows[:3]), "new.csv")
    assert run("predict", "new.csv", stdin=model.out).out.split() == whole[:3]


@pytest.mark.parametrize("header", ["", "edible,cap,smell\n"])
def test_a_table_of_words_alone(run, header):
    write(header + "e,x,n\np,x,f\ne,b,n\np,b,f\ne,x,a\np,b,f\ne,b,a\n")
    model = run("refine", "data.csv", "--label", 1)
    assert model.json["data"]["shape"] == [7, 5]
    new = write(header.removeprefix("edible,") + "b,f\nx,n\n", "new.csv")
    assert run("predict", new, stdin=model.out).out == "p\ne\n"


@pytest.mark.parametrize(
    "spell", [list, tuple, np.array, lambda row: repr(np.array(row)), lambda row: list(np.array(row))]
)
def test_an_embedding_in_one_cell(run, spell):
    vectors = np.random.default_rng(0).integers(-999, 999, (8, 40)) / 8
    table = pd.DataFrame({"e": [str(spell(row)) for row in vectors.tolist()], "label": EIGHT_Y})
    assert (matrix_of(load(save(table))) == vectors).all()


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("[0.1 0.2 ... 0.3]", "..."),
        ("(3,[0,1],[1.0,2.0])", "Spark"),
        ("[1, x]", "not a list of numbers"),
        ("[1, 2, 3]", "has 2 values"),
    ],
)
def test_a_vector_that_cannot_be_read_is_named(run, cell, words):
    assert run("refine", save(EIGHT.assign(e=[cell] * 7 + ["[1, 2]"]))).refused("column e", words)


def test_the_sheets_of_a_workbook(run):
    with pd.ExcelWriter("data.xlsx") as book:
        EIGHT.to_excel(book, sheet_name="one", index=False, startrow=2, startcol=1)
        EIGHT.assign(a=[1, 2, "x", 4, 1, 2, 3, 4]).to_excel(book, sheet_name="two", index=False, startrow=2)
    assert run("refine", "data.xlsx").refused("--sheet", "one, two")
    assert run("refine", "data.xlsx", "--sheet", "one").json["w"] == pytest.approx(EIGHT_W)
    assert run("refine", "data.xlsx", "--sheet", "two").refused("line 6, column a")
    assert run("refine", "-", stdin=Path("data.xlsx").read_bytes()[:-99]).refused("workbook")


def test_arff(run):
    head = (
        "@relation r\n@attribute 'the sky' {clear,'light rain'}\n@attribute t real\n@attribute class {no,yes}\n@data\n"
    )
    dataset = load(write(head + "clear,1,no\n'light rain',?,yes\n?,3,yes\n"), missing="mean")
    assert dataset.record["feature_names"] == ["the sky=clear", "the sky=light rain", "the sky=(missing)", "t"]
    assert matrix_of(dataset).tolist() == [[1, 0, 0, 1], [0, 1, 0, 2], [0, 0, 1, 3]]
    assert run("refine", write(head + "{1 5, 2 yes}\n")).refused("sparse ARFF")
    assert run("refine", write(head + "fog,1,no\n")).refused("ARFF", "fog")


@pytest.mark.parametrize("field", [{"coding": [{"column": 3}]}, {"coding": "a"}, {"means": ["x"]}, {"missing": "zero"}])
def test_a_record_that_makes_no_sense_is_refused(run, field):
    result = run("refine", save(EIGHT)).json
    assert run("predict", "data.csv", stdin=json.dumps(result | {"data": result["data"] | field})).refused(*field)


def test_keys_that_only_partly_match_are_not_paired_by_position(run):
    write("name,a\nbob,1\nann,2\ncy,4\n")
    assert run("refine", "data.csv", "--labels", write("who,kind\nann,x\nbob,y\ndi,y\n", "y.csv")).refused(
        "no row for", "cy"
    )
    assert load("data.csv", labels=write("cy y\nann x\nbob x\n", "y.txt")).y.tolist() == ["x", "x", "y"]


def test_a_start_cannot_make_a_counter_a_feature(run):
    save(EIGHT.assign(n=range(8)))
    assert run("refine", "data.csv", "--init", "-", stdin='{"w": [0, 0, 1], "b": -3.5}').refused(
        "3 weights", "2 features"
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("countdown", range(40, 0, -1)),
        ("Sample code number", [1_000_025 + 7 * min(k, 37) for k in range(40)]),
        ("patient", [f"P{k // 2}" for k in range(40)]),
        ("orderid", [k * 17 % 41 for k in range(40)]),
        ("MRN", [k * 17 % 41 for k in range(40)]),
    ],
)
def test_an_identifier_that_repeats_or_counts_down_is_left_out(run, name, values):
    table = pd.concat([EIGHT] * 5).sort_values("label").assign(**{name: values})
    assert run("refine", save(table)).json["data"]["feature_names"] == ["a", "b"]


def test_every_level_of_a_saved_index_is_left_out(run):
    table = EIGHT.set_axis(pd.MultiIndex.from_arrays([[0, 1] * 4, [3, 3, 5, 5, 8, 8, 9, 9]]))
    assert run("refine", save(table, index=True)).json["data"]["feature_names"] == ["a", "b"]


@pytest.mark.parametrize(
    "values", [[30, 21, 20, 12, 11, 9, 4, 3], [842302, 84517, 8430903, 843401, 8358, 84386, 844359, 8458]]
)
def test_a_suspect_after_a_saved_index_is_asked_about(run, values):
    save(pd.concat([pd.Series(values, name="tag"), EIGHT], axis=1), index=True)
    assert run("refine", "data.csv").refused("--drop tag", "--keep tag")


@pytest.mark.parametrize("levels", [("-", "+"), ("None", "Stone"), ("none", "some")])
def test_a_common_level_that_could_be_a_gap_is_a_level(run, levels):
    names = load(save(EIGHT.assign(c=np.repeat(levels, [6, 2])))).record["feature_names"]
    assert set(names) == {"a", "b", *(f"c={level}" for level in levels)}


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx"])
@pytest.mark.parametrize("apart", [0, 2])
@pytest.mark.parametrize("label", ["label", "ill"])
def test_a_remark_beside_a_table_moves_no_name(run, name, apart, label):
    rows = [row + [None] * (apart + 1) for row in (["a", "b", label], *EIGHT.to_numpy().tolist())]
    rows[3][-1] = "check this"
    result = run("refine", save(pd.DataFrame(rows), name, header=False)).json
    assert (result["data"]["feature_names"], result["w"]) == (["a", "b"], pytest.approx(EIGHT_W))


WORD_KEYS, NUMBER_KEYS = [f"s{k}" for k in range(8)], [70, 12, 55, 31, 98, 40, 23, 86]


@pytest.mark.parametrize(
    ("own", "given", "keys"),
    [
        ("id", "id", WORD_KEYS),
        ("patient_id", "ID", [3, 0, 6, 1, 7, 2, 5, 4]),
        ("tube", "who", WORD_KEYS),
        ("tube", "who", NUMBER_KEYS),
    ],
)
@pytest.mark.parametrize("indexed", [(False, False), (True, False), (False, True), (True, True)])
def test_labels_are_joined_on_the_key_that_both_files_have(run, keys, own, given, indexed):
    save(EIGHT[["a", "b"]].assign(**{own: keys}), index=indexed[0])
    labels = pd.DataFrame({given: keys, "label": EIGHT_Y}).iloc[[5, 0, 7, 2, 1, 6, 3, 4]].reset_index(drop=True)
    outcome = run("refine", "data.csv", "--labels", save(labels, "y.csv", index=indexed[1]))
    assert outcome.json["w"] == pytest.approx(EIGHT_W)
    assert run("verify", stdin=outcome.out).code == 0


def test_a_key_that_only_the_labels_have_gives_way_to_the_index(run):
    save(EIGHT[["a", "b"]], index=True)
    labels = pd.DataFrame({"id": WORD_KEYS, "label": EIGHT_Y}).iloc[[5, 0, 7, 2, 1, 6, 3, 4]]
    assert load("data.csv", labels=save(labels, "y.csv", index=True)).y.tolist() == list(EIGHT_Y)


@pytest.mark.parametrize("layout", ["data/{}-00000-of-00001.parquet", "default/{}/0000.parquet"])
def test_a_hugging_face_folder_is_read_from_its_root(run, layout):
    for split, table in (("train", EIGHT), ("test", EIGHT[::3])):
        (path := Path("hub", layout.format(split))).parent.mkdir(parents=True, exist_ok=True)
        save(table, path)
    write("# A dataset", "hub/README.md")
    assert run("refine", "hub").refused("--split", "test, train")
    assert run("refine", "hub", "--split", "train").json["data"]["shape"] == [8, 2]
    Path("hub/other").mkdir()
    save(EIGHT, "hub/other/train.parquet")
    assert run("refine", "hub", "--split", "train").refused("glob")


@pytest.mark.parametrize("suffix", ["xls", "xlsb", "ods"])
def test_the_other_kinds_of_workbook(run, suffix):
    """xlwt and odfpy wrote two of the files. The xlsb file was put together record by record, and pyxlsb reads it."""
    path = Path(__file__).with_name("workbooks") / f"table.{suffix}"
    dataset = load(path)
    assert dataset.record["feature_names"] == ["a", "colour=blue", "colour=red"]
    assert matrix_of(dataset).tolist() == [[0.1, 0, 1], [-2.25, 1, 0], [1e-7, 0, 1], [7, 1, 0]]
    assert dataset.y.tolist() == ["no", "no", "yes", "yes"]
    assert run("refine", "-", stdin=path.read_bytes()[:700]).refused("workbook")
