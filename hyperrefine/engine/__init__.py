"""The driver and the local solvers. They propose hyperplanes and multipliers, and the certificates judge them."""
