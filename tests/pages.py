"""The pages of the manual, and the means to run their examples.

A page's `sh` and `python` blocks run in order, in one folder and one namespace. A `text` block that directly follows
one of them is its output: each of its lines must really be printed, apart from figures that vary between runs.
"""

import contextlib
import io
import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
# Times, counts of iterations, and gaps that are only rounding error
VARYING = re.compile(r"[\d.]+ s\b|\d+ iterations?|gap (\d\.\de-1\d|0\.0e\+00)")


def run_examples(page, run_line):
    """`run_line` runs a line of shell, and returns its exit code and all that it printed."""
    namespace = {}
    for language, code, shown in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        printed = _run_python(code, namespace) if language == "python" else _run_shell(code, run_line)
        if printed is not None:
            lines = [_steady(line) for line in printed.splitlines()]
            for line in shown.splitlines():
                assert line.strip() in ("", "...") or _steady(line) in lines, f"{line!r} is not in:\n{printed}"


def _run_python(code, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, namespace)
    return printed.getvalue()


def _run_shell(code, run_line):
    """Run the lines that call hyperrefine, except those that need a cluster. A comment may give the exit code."""
    outputs = []
    for line in code.splitlines():
        line = line.rpartition(".venv/bin/")[2]  # the set-up commands end in the program that they install
        if line.startswith("hyperrefine ") and "--scheduler tcp" not in line:
            line, _, comment = line.partition("#")
            exit_code, printed = run_line(line)
            assert exit_code == int((re.findall(r"exit (\d)", comment) or [0])[0]), f"{line}\n{printed}"
            outputs.append(printed)
    return "".join(outputs) if outputs else None


def _steady(line):
    """The line without what varies, and with long numbers rounded to four digits."""
    return re.sub(r"\d+\.\d{10,}", lambda number: f"{float(number[0]):.4g}", VARYING.sub("", line)).rstrip()


def prose(page):
    """The page without its code."""
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def links(page):
    """The targets of the page's relative links and pictures."""
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in target]


def anchors(page):
    """The anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
