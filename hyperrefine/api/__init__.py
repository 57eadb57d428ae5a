"""The library's functions. The command line calls these same functions."""
