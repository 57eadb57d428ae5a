"""When a stage has stopped gaining, so that the next should take over."""

import math

# A stage ends after this many steps in a row that set no record.
IDLE_STEPS = 12


class Patience:
    def __init__(self) -> None:
        self._records: dict[str, float] = {}
        self._idle = 0

    @property
    def is_spent(self) -> bool:
        return self._idle >= IDLE_STEPS

    def step(self) -> None:
        self._idle += 1

    def note(self, name: str, value: float, factor: float = 0.9) -> bool:
        """Take in a measure that should fall, and say whether it is under this factor times its record."""
        if is_record := value < factor * self._records.get(name, math.inf):
            self._records[name], self._idle = value, 0
        return is_record

    def forget(self, name: str) -> None:
        self._records.pop(name, None)
