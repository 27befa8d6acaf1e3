"""The `bookwheel` command: parse, call, print."""

import io
import sys

from bookwheel.cli.commands import app
from bookwheel.cli.terminal import complain, show_notices
from bookwheel.errors import BookwheelError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal's encoding may lack a document's letters
    show_notices()
    try:
        app(prog_name="bookwheel")
    except BookwheelError as error:
        complain(f"Error: {error}")
        sys.exit(2)
