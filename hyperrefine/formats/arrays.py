"""Finding the features and the labels among a file's named arrays."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.in_place import check_row_count
from hyperrefine.formats.reading import NO_WEIGHTS, WEIGHTS_NAME, Content, Request
from hyperrefine.model.features import check_form
from hyperrefine.model.labels import listing

Shapes = Mapping[str, tuple[int, ...]]

# The shape under which an entry that cannot be read is listed, so that no other array is taken in its place.
UNREADABLE = (0, 0)

FEATURE_WORDS = {"x", "data", "features", "images", "inputs", "embeddings"}
LABEL_WORDS = {"y", "target", "targets", "label", "labels"}


def read_arrays(
    shapes: Shapes,
    read: Callable[[str], NDArray[Any]],
    read_features: Callable[[str], Any],
    request: Request,
    usual_features: str | None = None,
) -> Content:
    """`usual_features` is the array that holds the features in this kind of file, unless the user names another."""
    options, earlier = request.options, request.model.options if request.model and request.predicting else None
    if earlier and earlier.x_key in shapes and not (options.x_key or options.split):  # the model's own kind of features
        y_key = options.y_key or (earlier.y_key if earlier.y_key in shapes and not options.labels else None)
        request = request._replace(options=options._replace(x_key=earlier.x_key, y_key=y_key))
    if usual_features and not (request.options.x_key or options.split):
        request = request._replace(options=request.options._replace(x_key=usual_features))
    named = None if options.sample_weight in (None, NO_WEIGHTS) else str(options.sample_weight).strip("/")
    if named is not None and named not in shapes:
        raise InputError(f"there is no array {named}; {_inventory(shapes)}")
    weights = [name for name in shapes if WEIGHTS_NAME in name.lower() and name not in (options.x_key, options.y_key)]
    x_key, y_key = _choose({name: shapes[name] for name in shapes if name not in (*weights, named)}, request)
    source = f"array {x_key}" if y_key is None else f"arrays {x_key} and {y_key}"
    content = Content(read_features(x_key), None if y_key is None else read(y_key), source)
    if request.predicting or options.sample_weight == NO_WEIGHTS:
        return content
    if named is None:
        splits = {name: _words(re.sub(f"{WEIGHTS_NAME}s?", " ", name.lower())) for name in weights}
        own = [name for name in weights if splits[name] == _role(x_key)[1]]
        own = own or [name for name in weights if not splits[name] and shapes[name][:1] == shapes[x_key][:1]]
        if len(own) > 1:
            raise InputError(f"name the weights with --sample-weight: {listing(own)}, or {NO_WEIGHTS}")
        if not own and (unpaired := [name for name in weights if not splits[name]]) and not _role(x_key)[1]:
            own = unpaired  # so that its length is reported
        if not own:
            return content._replace(notes=tuple(f"Left out the array {name}." for name in weights))
        named = own[0]
    return content._replace(weights=read(named), weights_source=named)


def checked_sparse(matrix: Any, name: str) -> Any:
    """A sparse matrix from a file. An index out of range would crash the interpreter when the matrix is used."""
    check_form(matrix.shape, matrix.dtype)
    check_row_count(matrix.shape[0])
    try:
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
    except ValueError as error:
        raise InputError(f"the sparse matrix {name} is damaged ({error})") from None
    return matrix


def cell_labels(name: str, cells: Sequence[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """The labels in a MATLAB cell array, each of whose `cells` is an array of one string or one number."""
    for row, cell in enumerate(cells):
        if not isinstance(cell, np.ndarray) or cell.size != 1 or cell.dtype.kind not in "biufU" or cell.item() == "":
            raise InputError(f"cell {row + 1} of the MATLAB cell array {name} does not hold one word or one number")
    return np.array([cell.item() for cell in cells], dtype=object).reshape(shape)


def refuse_matlab_object(name: str, kind: str) -> NoReturn:
    raise InputError(
        f"{name} is a MATLAB {kind}, which is not read; save the features as a numeric matrix (table2array or "
        "cell2mat makes one), and the labels as numbers or with cellstr"
    )


def _inventory(shapes: Shapes) -> str:
    entries = [f"{name} {'(not a plain array)' if shape == UNREADABLE else shape}" for name, shape in shapes.items()]
    return "it holds " + listing(entries)


def _choose(shapes: Shapes, request: Request) -> tuple[str, str | None]:
    if not shapes:
        raise InputError("it holds no arrays")
    options, inventory = request.options, _inventory(shapes)
    x_key, y_key = (key and key.strip("/") for key in (options.x_key, options.y_key))
    for key in (x_key, y_key):
        if key is not None and key not in shapes:
            flag = "--x-key" if key == x_key else "--y-key"
            raise InputError(f"there is no array {key}; name another with {flag}; {inventory}")

    names = list(shapes)
    if options.split is not None:
        names = [name for name in names if set(_words(options.split)) <= set(_words(name))]
        if not names:
            raise InputError(f"there is no split {options.split}; {inventory}")
    tables = [name for name in names if len(shapes[name]) > 1 and name != y_key]
    xs = [x_key] if x_key else [name for name in tables if _role(name)[0] == "x"]
    if options.labels:
        pairs: list[tuple[str, str | None]] = [(x, None) for x in xs or tables]
    else:
        ys = [y_key] if y_key else [name for name in names if _role(name)[0] == "y"]
        pairs = [(x, y) for x in xs for y in ys if _role(x)[1] == _role(y)[1]]
        if request.predicting and not y_key:  # only an array that is named so is taken for labels
            pairs += [(x, None) for x in xs or tables if all(x != paired for paired, _ in pairs)]
        if not pairs:  # the names do not say, but the shapes may leave one choice
            ys = ys or [name for name in names if _is_vector(shapes[name]) and name not in xs]
            xs = xs or [name for name in tables if name not in ys]
            pairs = [(x, y) for x in xs for y in ys if (x_key and y_key) or not _in_other_splits(x, y)]
            pairs = pairs if len(pairs) == 1 else [(x, y) for x, y in pairs if y and shapes[x][:1] == shapes[y][:1]]
    if len(pairs) == 1:
        return pairs[0]
    splits = sorted({"_".join(_role(x)[1]) for x, _ in pairs})
    if len(splits) == len(pairs) > 1 and all(splits) and len({y or x for x, y in pairs}) == len(pairs):
        raise InputError(f"it holds several splits; choose one with --split: {listing(splits)}")
    if len(shapes) == 1 and tables and not y_key:
        return tables[0], None
    raise InputError(f"name the features with --x-key and the labels with --y-key or --labels; {inventory}")


def _words(name: str) -> list[str]:
    """The parts of a name such as train/X, x_train, Xtrain or trainLabels."""
    spaced = re.sub(r"(train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?(?!u))", r" \1 ", name.lower())
    return re.findall(r"[^\W_]+", spaced)


def _role(name: str) -> tuple[str | None, list[str]]:
    """Whether the name is one for features ("x") or labels ("y"), and the rest of it, which is the split."""
    group, _, leaf = name.rpartition("/")
    words = _words(leaf)
    for role, known in (("y", LABEL_WORDS), ("x", FEATURE_WORDS)):
        if known.intersection(words):
            return role, _words(group) + [word for word in words if word not in LABEL_WORDS | FEATURE_WORDS]
    return None, _words(name)


def _in_other_splits(x: str, y: str) -> bool:
    (x_role, x_split), (y_role, y_split) = _role(x), _role(y)
    return bool(x_role and y_role and x_split and y_split and x_split != y_split)


def _is_vector(shape: tuple[int, ...]) -> bool:
    return len(shape) == 1 or (len(shape) == 2 and 1 in shape)
