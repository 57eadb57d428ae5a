"""What each command does around the library call: check the outputs, read, show progress, write, exit."""

from hyperrefine.cli.inputs import Opened
from hyperrefine.cli.messages import say
from hyperrefine.model.problem import Problem


def introduce(opened: Opened, problem: Problem | None, quiet: bool) -> None:
    if not quiet:
        say(*opened.remarks, opened.dataset.summary(problem))
    say(*opened.dataset.notes)
