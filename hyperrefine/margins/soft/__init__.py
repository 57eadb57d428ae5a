"""The soft margin."""
