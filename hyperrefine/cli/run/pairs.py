"""`pairs`."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NoReturn

import numpy as np
import typer

from hyperrefine.api.class_data import ClassData
from hyperrefine.api.classes import filled
from hyperrefine.api.frames import prepared
from hyperrefine.cli import messages, outputs
from hyperrefine.cli.inputs import Opened, check_streams, opening, read_result
from hyperrefine.cli.matrix import show_matrix
from hyperrefine.cli.options import Shared
from hyperrefine.cli.process import INTERRUPTED
from hyperrefine.cli.progress import counting
from hyperrefine.cli.run import introduce
from hyperrefine.errors import InputError
from hyperrefine.formats.dataset import Dataset
from hyperrefine.formats.source import Source
from hyperrefine.model.labels import Label, find_label, listing, require_label
from hyperrefine.model.result import Interrupted, Pairs, Result, Status


def run_pairs(
    solve: Callable[..., Pairs],
    data: str,
    shared: Shared,
    *,
    init: str | None,
    among: list[str] | None,
    one_vs_rest: bool | None,
    output: Path | None,
    quiet: bool,
) -> NoReturn:
    if among and shared.reading.classes:
        raise InputError("give --among or --classes, not both")
    check_streams(data, shared.reading.labels, init)
    output = outputs.checked(output, data, shared.reading.labels)
    earlier = None if init is None else read_result(Source(init), shared)
    if isinstance(earlier, Result):
        raise InputError("the start of pairs must be the output of pairs")
    if among:
        shared = shared._replace(reading=shared.reading._replace(classes=among))
    with opening(Source(data), shared, earlier, quiet=quiet, starting=True) as opened:
        dataset = opened.dataset
        outputs.protect(output, *dataset.other_files)
        introduce(opened, None, quiet)
        starts = [] if earlier is None else [matched.result for matched in opened.match_each(earlier)]
        is_against_rest = bool(earlier.one_vs_rest if earlier is not None and one_vs_rest is None else one_vs_rest)
        saver, finished = outputs.Saver(output, init, data, *dataset.other_files), list[Result]()

        if earlier is not None and saver.replaces_init and (lost := _left_out(earlier, dataset)):
            raise InputError(
                f"{init} has results for {listing(list(map(repr, lost)))}, which this run leaves out and would erase; "
                "give -o another file"
            )

        @cache
        def empty_model() -> Pairs:
            assert dataset.y is not None
            classes = ClassData(prepared(dataset.rows, sample_weight=dataset.weights), dataset.y)
            return classes.empty_model(dataset.options.classes, is_against_rest, opened.formulation)

        def on_result(result: Result, done: int, total: int) -> None:
            finished.append(result)
            saver.keep(lambda: recorded(filled(empty_model(), finished, starts), opened))
            if not quiet:
                count(done, total)

        start, interrupted = time.perf_counter(), False
        with counting("results") as count, dataset.source.naming(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: messages.say(f"Note: {message}.")
            try:
                model = solve(
                    dataset.rows,
                    dataset.y,
                    init=None if earlier is None else replace(earlier, pairs=tuple(starts)),
                    classes=dataset.options.classes,
                    one_vs_rest=is_against_rest,
                    sample_weight=dataset.weights,
                    callback=on_result,
                    **opened.formulation.given(),
                )
            except Interrupted as stop:
                model, interrupted = stop.result, True
        dataset.check_unchanged()
        saver.finish(recorded(model, opened), earlier, is_stopped=not model.complete)
    if not quiet:
        show_matrix(model)
        messages.say(*messages.pairs_summary(model, time.perf_counter() - start))
    unfinished = [] if model.complete else [Result(status=Status.UNDECIDED)]
    raise typer.Exit(INTERRUPTED if interrupted else outputs.exit_code(*model.pairs, *unfinished))


def _left_out(earlier: Pairs, dataset: Dataset) -> list[Label]:
    """The classes that have earlier results and rows in the data, but are not among those that were asked for."""
    if not dataset.options.classes or dataset.y is None:
        return []
    labels = np.unique(dataset.y)
    with dataset.source.naming():
        chosen = {require_label(labels, label) for label in dataset.options.classes}
    solved = {label for result in earlier.pairs for label in result.labels or ()}
    return [label for label in earlier.classes if label in solved and find_label(labels, label) not in (None, *chosen)]


def recorded(model: Pairs, opened: Opened) -> Pairs:
    """Each result records the data too, so that it can be taken out and used alone."""
    record = opened.dataset.record
    own = record | {"options": {name: value for name, value in record["options"].items() if name != "classes"}}
    return replace(model, data=record, pairs=tuple(replace(result, data=own) for result in model.pairs))
