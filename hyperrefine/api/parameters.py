"""The descriptions of the parameters that public functions share. Each is written once, and `help()` shows them all."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

HEADING = "\n\nParameters\n----------\n"

SHARED = """\
X : array, nested lists, pandas or Polars frame, SciPy sparse matrix or Dask array
    The features, of shape (n, d). They are never changed.
y : array of shape (n,)
    The labels: numbers, booleans or text. Leave them out, or pass None, if X is a `Problem`.
model : Result, Pairs, mapping with "w" and "b", or pair (w, b)
    The model to apply.
init : Result, mapping with "w" and "b", or pair (w, b)
    A hyperplane to start from, at any scale. It changes the time taken, and not the optimum.
classes : sequence of labels
    Use only the rows of these classes, as (negative, positive). By default the greater of two labels is positive.
C : float
    The cost of a violation in a soft margin. None is the hard margin.
loss : "hinge" or "squared_hinge"
    The loss of a soft margin.
class_weight : "balanced", "none", or mapping from label to weight
    Multiplies C for the rows of each class. "balanced" gives every class the same total weight.
sample_weight : array of shape (n,)
    Multiplies C for each row. A row of weight zero is left out, even from a hard margin.
missing : "refuse", "drop" or "mean"
    What to do with missing values in a frame or a dense array: raise an error, which is the default, leave their
    rows out, or fill in each column's mean.
categorical : sequence of column names
    Columns of a frame to code as categories, although they hold numbers.
intercept : bool
    Whether b is free. If False, the hyperplane passes through the origin.
standardize : bool
    Measure each feature in standard deviations. The result's w and b still apply to the raw features.
joint : bool
    Solve all the classes as one problem, with a row of w and an entry of b for each. `classes` may then name more
    than two.
one_vs_rest : bool
    Solve each class against the rest, and not every pair of classes.
method : "block" or "paper"
    "block" takes in many rows at each step. "paper" is the paper's Algorithm 1, for the hard margin only.
solver : "native", "osqp" or "clarabel"
    What solves the local problems of the paper's method.
tol : float
    The relative gap between the two bounds that counts as optimal.
time_limit : float
    Stop after this many seconds, and return the best found so far.
callback : function
    Called with a `Progress` at each iteration. Return True to stop there.
n_jobs : int
    The most threads to use, BLAS included; -1 is every core. The default is what the process allows BLAS.
"""


def _entries(section: str) -> dict[str, str]:
    """Each entry of a Parameters section by its name. An entry is one line, and the indented lines below it."""
    return {entry[1]: entry[0] for entry in re.finditer(r"^(\w+).*(?:\n .*)*", section, re.MULTILINE)}


_SHARED_ENTRIES = _entries(SHARED)


def with_shared_parameters(function: Function) -> Function:
    """Complete the Parameters section that ends a docstring. The function's own entries replace the shared ones."""
    if function.__doc__:  # python -OO removes docstrings
        summary, _, own = inspect.cleandoc(function.__doc__).partition(HEADING)
        entries = _SHARED_ENTRIES | _entries(own)
        described = [entries[name] for name in inspect.signature(function).parameters]
        function.__doc__ = summary + HEADING + "\n".join(described)
    return function
