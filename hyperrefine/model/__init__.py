"""The problem as the user poses it, and the result."""
