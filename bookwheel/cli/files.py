"""The text files that commands are given, and those that they write."""

import os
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


def require_writable(file: Path, but_not: Path | None) -> None:
    """Before long work, and not after it."""
    if file.is_dir() or not os.access(file.parent, os.W_OK) or not file.parent.is_dir():
        raise InputError(f"Cannot write {file}. Give a file's name, in a folder that exists.")
    if but_not and file.exists() and file.resolve().is_relative_to(but_not.resolve()):
        raise InputError(f"{file} is part of what is read. Write to another file.")


def write(file: Path, text: str) -> None:
    """To stdout, if its name is a dash."""
    if str(file) == "-":
        sys.stdout.buffer.write((plain(text).plain if out.is_terminal else text).encode())
        return
    try:
        write_atomically(file, text.encode())
    except (OSError, ValueError) as error:
        raise InputError(f"Could not write {file}. Check that its folder exists and has room.") from error
