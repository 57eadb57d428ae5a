"""The soft margin: the method of multipliers, with Newton steps on the rows near the margin."""
