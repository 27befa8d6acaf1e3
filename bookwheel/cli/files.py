"""The text files that commands are given, and those that they write."""

import sys
from pathlib import Path

from bookwheel import InputError
from bookwheel.atomic import write_atomically
from bookwheel.cli.terminal import complain, out, plain
from bookwheel.text.decoding import decode

_LARGEST = 512 * 2**20


def read(file: Path) -> str:
    """In whatever encoding it was saved. "-" is stdin."""
    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
            data = stream.read(_LARGEST + 1)
    except OSError as error:
        raise InputError(f"Could not read {file} ({error.strerror}). Check its path.") from error
    if len(data) > _LARGEST:
        raise InputError(f"{file} is larger than the limit of {_LARGEST >> 20} MB. Split it.")
    text, warnings = decode(data)
    for warning in warnings:
        complain(f"Warning: {file}: {warning}", "yellow")
    return text


def write(file: Path, text: str) -> None:
    """To stdout, if its name is a dash."""
    if str(file) == "-":
        sys.stdout.buffer.write((plain(text).plain if out.is_terminal else text).encode())
        return
    try:
        write_atomically(file, text.encode())
    except (OSError, ValueError) as error:
        raise InputError(f"Could not write {file}. Check that its folder exists and has room.") from error
