"""Exceptions are for bad input. Every outcome of a solve is a status in its result."""


class InputError(ValueError):
    """The data, a hyperplane or an option cannot be used. The message says what to mend."""


class OptionError(InputError):
    """An input error that an option can mend. The command line and Python spell that option differently."""

    def __init__(self, cause: str, *, flag: str, keyword: str) -> None:
        super().__init__(f"{cause} {keyword}")
        self.for_command_line = f"{cause} {flag}"
