"""What a command does around the library call: check the outputs, read, show progress, write, exit."""

import dataclasses
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import numpy as np
import typer

from hyperrefine.cli import messages
from hyperrefine.cli.inputs import Inputs, is_result, open_inputs, read_result, recorded_source
from hyperrefine.cli.progress import watching
from hyperrefine.errors import InputError
from hyperrefine.formats.dataset import Source
from hyperrefine.formats.files import check_writable, explaining, would_replace, write_atomically
from hyperrefine.formats.reading import ReadOptions
from hyperrefine.formats.result_file import dump_document, dumps
from hyperrefine.result import Interrupted, Result, Status
from hyperrefine.verification import Report

EXIT_CODES = {
    Status.SEPARATING: 0,
    Status.OPTIMAL: 0,
    Status.NOT_SEPARABLE: 1,
    Status.APPROXIMATE: 3,
    Status.UNDECIDED: 3,
}
INTERRUPTED = 130


def run_solver(
    solve: Callable[..., Result],
    data: str,
    reading: ReadOptions,
    *,
    init: str | None = None,
    output: Path | None,
    trace: Path | None,
    quiet: bool,
) -> NoReturn:
    output = _named(output)
    _check_inputs(data, reading.labels, init)
    _check_output(output, data, reading.labels)  # it may replace --init, which is how a run resumes
    _check_output(trace, data, reading.labels, init, output)
    if trace and str(trace) == "-":
        raise InputError("--trace needs a file, since standard output carries the result")
    earlier = None if init is None else read_result(Source(init))
    inputs = open_inputs(Source(data), reading, earlier, judging=False)
    for path in (output, trace):
        _protect(path, inputs.dataset.record["options"].get("labels"))
    _introduce(inputs, quiet)

    start = {} if inputs.earlier is None else {"init": inputs.earlier}
    interrupted = False
    with watching(trace, quiet) as watcher:
        try:
            result = solve(inputs.dataset.problem, callback=watcher.callback, **start)
        except Interrupted as stop:
            result, interrupted = stop.result, True
    _write(dumps(dataclasses.replace(result, data=inputs.dataset.record)), output)
    messages.say(*result.notes)
    if not quiet:
        messages.say(*messages.summary(result, inputs.dataset.problem, watcher.seconds))
    raise typer.Exit(INTERRUPTED if interrupted else EXIT_CODES[result.status or Status.UNDECIDED])


def run_verify(
    check: Callable[..., Report],
    data: str | None,
    result: str | None,
    reading: ReadOptions,
    *,
    output: Path | None,
    quiet: bool,
) -> NoReturn:
    output = _named(output)
    _check_inputs(data, result, reading.labels)
    source = None if data is None else Source(data)
    if result is None and source and (source.path is None or is_result(source)):
        result_source, source = source, None
    else:
        _check_inputs(data, result or "-", reading.labels)
        result_source = Source(result or "-")
    earlier = read_result(result_source)
    source = source or recorded_source(earlier)
    _check_output(output, data, result_source.path or "-", source.location, reading.labels)
    inputs = open_inputs(source, reading, earlier, judging=True)
    _protect(output, inputs.dataset.record["options"].get("labels"))
    _introduce(inputs, quiet)

    report = check(inputs.dataset.problem, None, inputs.earlier)
    if inputs.faults:
        report = dataclasses.replace(report, holds=False, faults=inputs.faults + report.faults)
    fields = {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in vars(report).items()}
    _write(dump_document(fields), output)
    if not quiet:
        messages.say(*messages.verdict(report))
    raise typer.Exit(0 if report.holds else 1)


def _introduce(inputs: Inputs, quiet: bool) -> None:
    if not quiet:
        messages.say(*inputs.remarks, inputs.dataset.summary)
    messages.say(*inputs.dataset.notes)


def _named(output: Path | None) -> Path | None:
    return None if str(output) == "-" else output


def _check_inputs(*names: str | None) -> None:
    if names.count("-") > 1:
        raise InputError("only one input can come from standard input")


def _check_output(path: Path | None, *others: str | Path | None) -> None:
    _protect(path, *others)
    if path:
        check_writable(path)


def _protect(path: Path | None, *others: str | Path | None) -> None:
    if path and any(would_replace(path, other) for other in filter(None, others)):
        raise InputError(f"cannot write {path}: this command already uses that file")


def _write(text: str, output: Path | None) -> None:
    if output:
        write_atomically(output, text)
        return
    with explaining("write", "standard output"):
        sys.stdout.write(text)
        sys.stdout.flush()
