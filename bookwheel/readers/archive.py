"""A zip archive, as one document with a section for each of its files."""

import io
import stat
import zipfile
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath

from bookwheel import readers
from bookwheel.errors import InputError
from bookwheel.readers import slack
from bookwheel.readers.clutter import compile_patterns, is_clutter, is_pattern, why_left_out
from bookwheel.readers.nested import Compound, has_room, inside
from bookwheel.readers.reading import MAX_FILE_BYTES, File, Reading
from bookwheel.text.decoding import decode
from bookwheel.text.normalise import storable

_ENCRYPTED, _NAME_IS_UTF8 = 0x1, 0x800  # among an entry's flags
_AES = 99  # as a method of compression


def read(file: File) -> Reading:
    try:
        package = zipfile.ZipFile(io.BytesIO(file.data))
    except zipfile.BadZipFile as error:
        raise InputError("It is a damaged archive. Download or make it again.") from error
    archive, whole = _Archive(package, file), Compound()
    paths = [path for path in sorted(archive.entries) if archive.is_wanted(path)]
    for n, path in enumerate(paths):
        if not has_room(file):
            problem = f"Its last {len(paths) - n:,} files would pass the limit on unpacking. Unpack it."
            whole.add(Reading("", [], unread=[problem]))
            break
        if reason := why_left_out(path.name):
            whole.add(Reading("", [], warnings=[f"File {storable(str(path))}: {reason}"]))
        else:
            whole.add_file("File", str(path), 1, partial(archive.read, path))
    return whole.finish()


class _Archive:
    def __init__(self, package: zipfile.ZipFile, file: File) -> None:
        self._package, self._file = package, file
        self.entries = {_path(entry): entry for entry in package.infolist() if _is_file(entry)}
        self._ignored = {
            path.parent: compile_patterns(filter(is_pattern, decode(self._open(path).data)[0].splitlines()))
            for path in self.entries
            if path.name == ".gitignore"
        }
        self._people: dict[PurePosixPath, dict[str, str]] = {}

    def is_wanted(self, path: PurePosixPath) -> bool:
        """As in a folder, where the nearest .gitignore has the last word."""
        if any(map(is_clutter, path.parts)):
            return False
        above = (folder for folder in path.parents if folder in self._ignored)
        verdicts = (self._ignored[folder].check_file(path.relative_to(folder)).include for folder in above)
        return not next((verdict for verdict in verdicts if verdict is not None), False)

    def read(self, path: PurePosixPath) -> Reading:
        users = slack.users_file(path)
        if users in self.entries and users not in self._people:
            self._people[users] = slack.people_in(self._open(users).data)
        return readers.read(replace(self._open(path), people=self._people.get(users, {}) if users else {}))

    def _open(self, path: PurePosixPath) -> File:
        """No more is unpacked than the entry says it has, so a false size gains nothing."""
        entry, password = self.entries[path], self._file.password
        if entry.file_size > MAX_FILE_BYTES:
            raise InputError(f"It is larger than the limit of {MAX_FILE_BYTES >> 20} MB. Split it.")
        file = inside(self._file, str(path), entry.file_size)
        try:
            with self._package.open(entry, pwd=password.encode() if password else None) as content:
                return replace(file, data=content.read(entry.file_size))
        except RuntimeError as error:  # which is also zipfile's error for a method that it lacks
            if entry.flag_bits & _ENCRYPTED and entry.compress_type != _AES:
                raise InputError("It is protected. Give the archive's password.") from error
            raise InputError("It is packed in a way that cannot be read. Unpack the archive.") from error
        except zipfile.BadZipFile as error:
            raise InputError("It is damaged. Download or make the archive again.") from error


def _is_file(entry: zipfile.ZipInfo) -> bool:
    return not entry.filename.endswith(("/", "\\")) and not stat.S_ISLNK(entry.external_attr >> 16)


def _path(entry: zipfile.ZipInfo) -> PurePosixPath:
    name = entry.filename
    if not entry.flag_bits & _NAME_IS_UTF8:
        with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
            name = name.encode("cp437").decode()
    return PurePosixPath(*(part for part in name.replace("\\", "/").split("/") if part != ".."))
