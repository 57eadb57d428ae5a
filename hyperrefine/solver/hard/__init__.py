"""The hard margin: rotating a separating hyperplane toward the optimum of a working set."""
