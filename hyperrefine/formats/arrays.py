"""Finding the features and the labels among a file's named arrays."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.reading import Content, ReadOptions
from hyperrefine.labels import listing

Shapes = Mapping[str, tuple[int, ...]]

FEATURE_WORDS = {"x", "data", "features", "images", "inputs", "embeddings"}
LABEL_WORDS = {"y", "target", "targets", "label", "labels"}


def read_arrays(shapes: Shapes, read: Callable[[str], NDArray[Any]], options: ReadOptions) -> Content:
    x_key, y_key = _choose(shapes, options)
    unused = [name for name in shapes if "sample_weight" in name]
    notes = tuple(f"Left out the array {name}: the hard margin weighs every row alike." for name in unused)
    if y_key is None:
        return Content(read(x_key), None, f"array {x_key}", notes=notes)
    return Content(read(x_key), read(y_key), f"arrays {x_key} and {y_key}", notes=notes)


def _choose(shapes: Shapes, options: ReadOptions) -> tuple[str, str | None]:
    if not shapes:
        raise InputError("it holds no arrays")
    inventory = "it holds " + listing([f"{name} {shape}" for name, shape in shapes.items()])
    x_key, y_key = (key and key.strip("/") for key in (options.x_key, options.y_key))
    for key in (x_key, y_key):
        if key is not None and key not in shapes:
            raise InputError(f"there is no array {key}; {inventory}")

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
        if not pairs:  # the names do not say, but the shapes may leave one choice
            ys = ys or [name for name in names if _is_vector(shapes[name]) and name not in xs]
            xs = xs or [name for name in tables if name not in ys]
            pairs = [(x, y) for x in xs for y in ys if (x_key and y_key) or not _in_other_splits(x, y)]
            pairs = pairs if len(pairs) == 1 else [(x, y) for x, y in pairs if y and shapes[x][:1] == shapes[y][:1]]
    if len(pairs) == 1:
        return pairs[0]
    splits = sorted({"_".join(_role(x)[1]) for x, _ in pairs})
    if len(splits) == len(pairs) > 1 and all(splits) and len({y for _, y in pairs}) == len(pairs):
        raise InputError(f"it holds several splits; choose one with --split: {listing(splits)}")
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
