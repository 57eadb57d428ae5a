"""`pairs`."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import typer

from hyperrefine.cli import messages, outputs
from hyperrefine.cli.inputs import Opened, check_streams, opening, read_result
from hyperrefine.cli.matching import match
from hyperrefine.cli.matrix import show_matrix
from hyperrefine.cli.options import Shared
from hyperrefine.cli.progress import counting
from hyperrefine.cli.run import introduce
from hyperrefine.errors import InputError
from hyperrefine.formats.result_file import dumps
from hyperrefine.formats.source import Source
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
    earlier = None if init is None else read_result(Source(init))
    if isinstance(earlier, Result):
        raise InputError("the start of pairs must be the output of pairs")
    if among:
        shared = shared._replace(reading=shared.reading._replace(classes=among))
    with opening(Source(data), shared, earlier, quiet=quiet) as opened:
        dataset = opened.dataset
        outputs.protect(output, *dataset.other_files)
        introduce(opened, None, quiet)
        if earlier:
            one_vs_rest = earlier.one_vs_rest if one_vs_rest is None else one_vs_rest
            earlier = replace(earlier, pairs=tuple(match(opened, r, None, earlier.data).result for r in earlier.pairs))
        start, interrupted = time.perf_counter(), False
        with counting("results") as count, dataset.source.naming():
            try:
                model = solve(
                    dataset.rows,
                    dataset.y,
                    init=earlier,
                    classes=dataset.options.classes,
                    one_vs_rest=bool(one_vs_rest),
                    sample_weight=dataset.weights,
                    callback=None if quiet else lambda _, done, total: count(done, total),
                    **opened.formulation.given(),
                )
            except Interrupted as stop:
                model, interrupted = stop.result, True
    outputs.write(dumps(_recorded(model, opened)), output)
    if not quiet:
        show_matrix(model)
        messages.say(*messages.pairs_summary(model, time.perf_counter() - start))
    unfinished = [] if model.complete else [Result(status=Status.UNDECIDED)]
    raise typer.Exit(outputs.INTERRUPTED if interrupted else outputs.exit_code(*model.pairs, *unfinished))


def _recorded(model: Pairs, opened: Opened) -> Pairs:
    """Each result records the data too, so that it can be taken out and used alone."""
    record = opened.dataset.record
    own = record | {"options": {name: value for name, value in record["options"].items() if name != "classes"}}
    return replace(model, data=record, pairs=tuple(replace(result, data=own) for result in model.pairs))
