"""How good a model is on labelled rows, what it weighs, and which of the rows look mislabelled."""

import numpy as np
from numpy.typing import ArrayLike

from hyperrefine.api.defaults import DEFAULT_FEATURES, DEFAULT_SUSPECTS
from hyperrefine.api.frames import prepared
from hyperrefine.api.parameters import with_shared_parameters
from hyperrefine.api.predict import for_columns, with_labels
from hyperrefine.api.reporting.findings import ModelReport
from hyperrefine.errors import InputError
from hyperrefine.formats.result_file import Hyperplane, as_model
from hyperrefine.model.features import Features, as_rows
from hyperrefine.model.labels import all_classes, labels_for
from hyperrefine.model.problem import as_weights
from hyperrefine.model.result import Pairs
from hyperrefine.numerics.threads import with_threads


@with_shared_parameters
@with_threads
def report(
    X: Features,
    y: ArrayLike,
    model: Hyperplane | Pairs,
    *,
    sample_weight: ArrayLike | None = None,
    missing: str | None = None,
    identifiers: ArrayLike | None = None,
    features: int = DEFAULT_FEATURES,
    suspects: int = DEFAULT_SUSPECTS,
    shuffles: int = 0,
    seed: int = 0,
    n_jobs: int | None = None,
) -> ModelReport:
    """Score a model on labelled rows, and list its weightiest features and the rows that look mislabelled.

    Returns a `ModelReport`, which can be printed or turned into a page.

    Parameters
    ----------
    y : array of shape (n,)
        The true labels.
    sample_weight : array of shape (n,)
        How much each row counts in the scores.
    missing : "mean"
        As for `predict`.
    identifiers : sequence of length n
        The names of the rows. For a frame, the default is its identifier column or its index.
    features : int
        How many features to list.
    suspects : int
        The most rows to list as mislabelled. 0 skips the search.
    shuffles : int
        For a hard margin, how many shuffled labellings to compare the real margin with.
    seed : int
        The seed of the shuffles, and of the folds that find suspects.
    """
    # Every command imports this module, and few need these.
    from hyperrefine.api.reporting.assembly import report_on
    from hyperrefine.api.reporting.sample import Sample, is_training_data

    model = as_model(model)
    data = prepared(X, y, None, sample_weight, missing=missing, model=model)
    rows = as_rows(data.X)
    labels = labels_for(y, rows.shape[0])
    weights = None if data.sample_weight is None else as_weights(data.sample_weight, len(labels))
    if identifiers is None and data.identifier is not None:
        identifiers = data.identifier.values()
    elif identifiers is None and hasattr(X, "iloc") and not np.array_equal(X.index, np.arange(len(labels))):
        identifiers = X.index.to_flat_index().map(str)
    names = None if identifiers is None else list(map(str, np.asarray(identifiers, dtype=object).ravel()))
    if names is not None and len(names) != len(labels):
        raise InputError(f"there are {len(labels):,} rows but {len(names):,} identifiers")

    model = with_labels(for_columns(model, data.feature_names, rows.shape[1]), all_classes(labels))
    sample = Sample.of(rows, labels, weights, model, data.feature_names)
    is_training = is_training_data(model, data, labels)
    wanted = {"features": features, "suspects": suspects, "shuffles": shuffles, "seed": seed}
    return report_on(sample, model, is_training, None if names is None else lambda: names, None, **wanted)
