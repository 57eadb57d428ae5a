"""The hard and the soft margin, each with its stages and its certificate."""
