"""The hard margin."""
