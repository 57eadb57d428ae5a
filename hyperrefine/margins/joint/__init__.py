"""All classes in one problem: the hard or the soft margin, on a view with a row for each comparison of two classes."""
