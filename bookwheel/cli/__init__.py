"""The `bookwheel` command: parse, call, print."""

import io
import os
import sys

from bookwheel.cli.commands import app
from bookwheel.cli.terminal import complain, show_notices
from bookwheel.errors import BookwheelError, describe


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal's encoding may lack a document's letters. So does what Windows picks for a file or pipe.
        is_chosen = sys.stdout.isatty() or os.environ.get("PYTHONIOENCODING")
        sys.stdout.reconfigure(encoding=None if is_chosen else "utf-8", errors="replace")
    show_notices()
    try:
        try:
            app(prog_name="bookwheel")
        finally:
            sys.stdout.flush()
    except BookwheelError as error:
        complain(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would try again as it ends
        if not isinstance(error, BrokenPipeError):  # whoever was reading has had enough
            complain(f"Error: {describe(error)}. If the output goes to a file, check that its disk has room.")
        sys.exit(2)
