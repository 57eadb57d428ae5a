"""scikit-learn's rules for `class_weight`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.model.formulation import ClassWeight
from hyperrefine.model.labels import find_label, listing, plain_label
from hyperrefine.numerics.arithmetic import Floats


def class_weights(wanted: ClassWeight, labels: NDArray[Any], sample_weights: Floats | None) -> ClassWeight:
    """The weights of the classes that these labels have.

    "balanced" gives each class the same total of sample weight, over all the classes at once. A mapping may name a
    class that is absent, as one can be from a fold. If it also leaves a class out, the name is taken for a mistake.
    """
    if not isinstance(wanted, Mapping) and not (isinstance(wanted, str) and wanted == "balanced"):
        return wanted
    classes, codes = np.unique(labels, return_inverse=True)
    totals = np.bincount(codes, sample_weights)
    present = {plain_label(label): total for label, total in zip(classes, totals.tolist(), strict=True) if total}
    if not isinstance(wanted, Mapping):
        share = float(totals.sum()) / len(present)
        return {label: share / total for label, total in present.items()}
    found = {key: find_label(classes, key) for key in wanted}
    absent = [repr(key) for key, label in found.items() if label is None]
    if absent and (omitted := sorted(map(repr, present.keys() - set(found.values())))):
        raise InputError(
            f"class_weight has a weight for {listing(absent)}, which no row has, and none for {listing(omitted)}; "
            "mend the label, or give every class a weight"
        )
    # Where two keys name one class, as "1.1" and "1.10" do in a fold that lacks one, the exact spelling wins.
    return {label: wanted.get(label, wanted[key]) for key, label in found.items() if label in present}
