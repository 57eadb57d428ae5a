"""`plot`."""

import json
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hyperrefine.cli import outputs
from hyperrefine.cli.inputs import check_streams, data_and_result, opening, read_result, recorded_source
from hyperrefine.cli.messages import say
from hyperrefine.cli.options import Shared
from hyperrefine.cli.run import introduce
from hyperrefine.errors import InputError
from hyperrefine.formats.source import Source
from hyperrefine.model.result import Result
from hyperrefine.plots import check_format, for_other_data, plot, save_figure


def run_plot(
    data: str | None, result: str | None, shared: Shared, *, trace: str | None, output: Path, quiet: bool
) -> None:
    check_format(output)
    check_streams(data, result, trace)
    outputs.checked(output, data, result, trace, shared.reading.labels)
    if data and not result and not trace and data != "-" and _is_trace(Source(data)):
        data, trace = None, data
    steps = [] if trace is None else _read_trace(Source(trace))
    if data is None and trace:
        figure = plot(trace=steps)
    else:
        source, result_source = data_and_result(data, result, shared.reading.labels)
        model = read_result(result_source, shared)
        if isinstance(model, Result) and not model.formulation.joint:
            figure = _with_rows(source, model, shared, steps, output, quiet)
        elif trace:
            raise InputError("--trace does not apply to the output of pairs or to a joint model")
        else:
            figure = plot(result=model)
    with noting_glyphs():
        save_figure(figure, output)
    if not quiet:
        say(f"Wrote {output}.")


@contextmanager
def noting_glyphs() -> Iterator[None]:
    """Matplotlib warns of each character that it cannot draw. One line says it all."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    if any("Glyph" in str(warning.message) for warning in caught):
        say("Matplotlib's font lacks some characters of the labels; set font.family in a matplotlibrc.")


def _with_rows(
    source: Source | None, model: Result, shared: Shared, steps: list[Any], output: Path, quiet: bool
) -> Any:
    with opening(source or recorded_source(model), shared, model, quiet=quiet, posing=False) as opened:
        outputs.protect(output, opened.dataset.source.location, *opened.dataset.other_files)
        problem = opened.dataset.problem(model.labels, intercept=model.formulation.intercept)
        matched = opened.match(model, problem)
        introduce(opened, problem, quiet)
        say(*matched.notes)
        shown = matched.result
        if matched.faults or not matched.is_own:
            say("The result was made from other data, so only its hyperplane is drawn.")
            shown = for_other_data(shown)
        return plot(problem, None, shown, trace=steps)


def _is_trace(source: Source) -> bool:
    if source.shards:
        return False
    with source.open() as file:
        return file.read(13) == b'{"iteration":'


def _read_trace(source: Source) -> list[dict[str, Any]]:
    with source.open() as file:
        lines = [(number, line) for number, line in enumerate(file.read().splitlines(), 1) if line.strip()]
    if not lines:
        raise InputError(f"{source.name} is empty")
    steps = []
    for number, line in lines:
        try:
            steps.append(step := json.loads(line))
            figures = [step["iteration"], step["active"], *(step.get("w") or ())]
            figures += [step.get(key) or 0 for key in ("margin", "upper_bound", "objective", "dual_objective", "b")]
            if start := step.get("start"):
                figures += [*start["w"], start["b"]]
            if not all(map(math.isfinite, figures)) or (step.get("w") is None) != (step.get("b") is None):
                raise ValueError
        except (ValueError, TypeError, KeyError):
            raise InputError(f"{source.name}: line {number} is not a line of a trace") from None
    return steps
