"""Whether a separation says anything about the labels, or would have been found for any labels at all."""

from collections.abc import Callable
from contextlib import closing
from threading import Event
from typing import Any

import numpy as np

from hyperrefine.api.classes import pairs
from hyperrefine.api.reporting.findings import Shuffles
from hyperrefine.api.reporting.sample import Sample
from hyperrefine.api.solve import refine
from hyperrefine.errors import InputError
from hyperrefine.margins import margin_of
from hyperrefine.model.result import Pairs, Result, Status
from hyperrefine.numerics.stopping import stopping_when
from hyperrefine.numerics.threads import in_threads
from hyperrefine.rows.stored import StoredRows

# Margins are solved to this gap, so a shuffled one that is as close as this to the real one counts as equal to it.
TOL = 1e-6


def chance_of_separation(sample: Sample, model: Result | Pairs, is_training: bool | None) -> float | None:
    """The chance that random labels are separable on as many rows and columns as the model was fitted to.

    It is None for a soft margin, for a model that separated nothing, and where the training rows cannot be counted.
    Among pairs of classes it is that of the smallest pair.
    """
    results = model.pairs if isinstance(model, Pairs) else (model,)
    share = margin_of(model.formulation).separable_share
    if share is None or not any(result.status is not None and result.w is not None for result in results):
        return None
    rows, columns = len(sample.truth), sample.rows.shape[1]
    if is_training is False:  # the recorded count includes any rows of other classes, which can only lower the chance
        shape = model.data.get("shape")
        if not (isinstance(shape, list) and shape and isinstance(rows := shape[0], int) and rows > 0):
            return None
    else:
        columns = int(np.count_nonzero(sample.deviations())) if model.formulation.intercept else columns
        if isinstance(model, Pairs) and not model.one_vs_rest:
            rows = int(np.sort(sample.counts[sample.counts > 0])[:2].sum())
    return share(rows, columns + model.formulation.intercept)


def shuffled_margins(
    sample: Sample, model: Result | Pairs, count: int, seed: int, callback: Callable[[int, int], object] | None
) -> Shuffles:
    """The margin of the rows at hand under their own labels, and under so many permutations of them."""
    if margin_of(model.formulation).separable_share is None:
        raise InputError("shuffled labels are compared by their hard margins, but this model is a soft margin")
    if np.count_nonzero(sample.counts) < 2:
        raise InputError("shuffling the labels needs rows of two classes")
    one_vs_rest, stopping = isinstance(model, Pairs) and model.one_vs_rest, Event()
    posing: dict[str, Any] = {"sample_weight": sample.weights, "tol": TOL, **model.formulation.given()}

    def least_margin(draw: int) -> float | None:
        labels = np.random.default_rng([seed, draw]).permutation(sample.truth) if draw else sample.truth
        with stopping_when(stopping.is_set):
            if model.formulation.joint:
                return refine(sample.rows, labels, **posing).margin
            results = pairs(
                sample.rows,
                labels,
                one_vs_rest=one_vs_rest,
                callback=lambda result, *_: result.status is Status.NOT_SEPARABLE,  # one overlap settles it
                **posing,
            ).pairs
        return min((result.margin or 0.0 for result in results), default=0.0) or None

    margins: list[float | None] = [None] * (count + 1)
    most = 1 if isinstance(sample.rows, StoredRows) else None
    with closing(in_threads(least_margin, range(count + 1), most, stopping)) as finished:
        for done, (draw, margin) in enumerate(finished, 1):
            margins[draw] = margin
            if callback:
                callback(done, count + 1)
    as_wide = sum((margin or 0.0) >= (margins[0] or 0.0) * (1 - TOL) for margin in margins)  # the real one included
    return Shuffles(margins[0], margins[1:], as_wide / (count + 1))
