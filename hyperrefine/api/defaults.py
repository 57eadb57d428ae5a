"""The defaults of `tune` and `report`. They stand apart so that the command line can declare them cheaply."""

DEFAULT_GRID = (1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)
DEFAULT_FOLDS = 5
DEFAULT_FEATURES = 10
DEFAULT_SUSPECTS = 30
