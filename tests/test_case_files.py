"""Files as people save them. expected.json has each command, with its right answer or a word of its refusal."""

import json
import shlex

import pytest

from tests.conftest import CASES

FILES = CASES / "files"
EXPECTED = json.loads((FILES / "expected.json").read_text())
FIGURES = ("status", "separation", "holds", "margin", "objective")


@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: shlex.split(case["command"])[2])
def test_case(run, monkeypatch, case):
    monkeypatch.chdir(FILES)
    outcome = run(*shlex.split(case["command"])[1:])
    expected = {name: case[name] for name in FIGURES if name in case}
    if not expected or (outcome.code == 2 and "refusal" in case):
        assert outcome.refused(case["refusal"]), outcome.err
        return
    assert outcome.code == (case.get("status") == "not_separable"), outcome.err
    for name, value in expected.items():
        assert outcome.json[name] == (value if isinstance(value, str | bool) else pytest.approx(value, rel=1e-9))
    if "status" in case:
        assert run("verify", "--expect", case["status"].replace("_", "-"), stdin=outcome.out).code == 0
