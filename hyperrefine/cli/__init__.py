"""The command line: commands parse, call the library and render."""

import atexit
import gc
import sys

from hyperrefine.cli.process import INTERRUPTED, guarded
from hyperrefine.errors import InputError

BAD_INPUT = 2
INTERNAL_ERROR = 70


def main() -> None:
    # Walking the imported modules for garbage, mostly at exit, takes as long as a small solve.
    atexit.register(gc.freeze)
    with guarded():
        try:
            _run()
        except KeyboardInterrupt:  # before any command has begun
            sys.exit(INTERRUPTED)


def _run() -> None:
    # These imports are most of a small command's time, so they come after Ctrl-C is handled.
    from hyperrefine.cli.commands import app_for
    from hyperrefine.cli.messages import say

    gc.freeze()
    try:
        app = app_for(sys.argv[1:])
        app(prog_name="hyperrefine", windows_expand_args=False)  # a quoted glob names one dataset of many shards
    except InputError as error:
        say(f"error: {error.for_command_line}")
        sys.exit(BAD_INPUT)
    except MemoryError:
        say("error: this problem needs more memory than is free")
        sys.exit(BAD_INPUT)
    except Exception:
        # Left uncaught, a bug would exit with 1, which scripts read as "not separable".
        sys.excepthook(*sys.exc_info())
        sys.exit(INTERNAL_ERROR)
