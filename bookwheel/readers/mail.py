"""Email, with its attachments. An mbox file is several in a row."""

import email
import email.errors
import email.header
import email.policy
import re
from contextlib import suppress
from datetime import datetime
from email.message import EmailMessage
from functools import partial
from typing import Any

from bookwheel.errors import InputError
from bookwheel.readers.builder import Builder
from bookwheel.readers.marks import without_data
from bookwheel.readers.nested import Compound, read_inside
from bookwheel.readers.reading import File, Reading, paragraphs
from bookwheel.readers.webpage import add_html
from bookwheel.records import Value
from bookwheel.text.decoding import decode
from bookwheel.text.normalise import storable

_MBOX_SEPARATOR = re.compile(rb"^From \S+ +\w{3} \w{3} +\d.*\d{4}.*\n(?=[\w-]+:)", re.MULTILINE)
# Blanks at the end of a Content- header would hide the part's encoding from the parser.
_TRAILING_BLANKS = re.compile(rb"^(Content-.*\S|)[ \t]++(?=\r?$)", re.MULTILINE)
_FIELDS = ("From", "To", "Cc", "Date")
_NOT_CONTENT = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")
_LARGEST_LOGO = 37_000  # bytes


def read(file: File) -> Reading:
    if not file.data.strip():
        raise InputError("It is empty. Export it again.")
    data = file.data
    was_saved_by_editor = data.startswith((b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf")) or b"\n" not in data
    if was_saved_by_editor:
        data = decode(data)[0].encode()
    sources = _MBOX_SEPARATOR.split(data)[1:] if _MBOX_SEPARATOR.match(data) else [data.lstrip()]
    whole = Compound()
    for source in sources:
        message = email.message_from_bytes(_TRAILING_BLANKS.sub(rb"\1", source), policy=email.policy.default)
        add_header(_field(message, "Subject"), {name: _field(message, name) for name in _FIELDS}, whole)
        _add_part(message, file, whole)
        file.heartbeat()
    reading = whole.finish()
    if len(sources) == 1:
        reading.attributes = attributes(_field(message, "From"), getattr(message["Date"], "datetime", None))
    return reading


def add_header(subject: str, fields: dict[str, str], whole: Compound) -> None:
    builder = Builder()
    builder.heading(subject.strip() or "(no subject)", 1)
    builder.paragraph("\n".join(f"{name}: {value}" for name, value in fields.items() if value))
    whole.add(builder.finish())


def attributes(sender: str, sent: datetime | None) -> dict[str, Value]:
    found = {"from": storable(sender)[:500], "date": sent.date().isoformat() if sent else ""}
    return {key: value for key, value in found.items() if value}


def read_body(data: bytes, kind: str, encoding: str | None = None) -> Reading:
    text, warnings = decode(data, encoding)
    if kind == "text/html":
        add_html(text, builder := Builder(warnings))
        return builder.finish()
    text = without_data(text).lstrip()
    return Reading(text, paragraphs(text), warnings=warnings)


def is_decoration(kind: str, size: int, *, is_shown: bool) -> bool:
    """A signature, or a style sheet or logo that the body shows."""
    is_style = kind == "text/css" or (kind.startswith("image/") and size < _LARGEST_LOGO)
    return kind in _NOT_CONTENT or (is_shown and is_style)


def _field(message: EmailMessage, name: str) -> str:
    """A header as it was written, because parsing it as addresses drops what is not well formed."""
    raw = next((str(value) for key, value in message.raw_items() if key.lower() == name.lower()), "")
    text = decode(raw.encode("utf-8", "surrogateescape"))[0]
    with suppress(LookupError, UnicodeError, email.errors.HeaderParseError):
        text = str(email.header.make_header(email.header.decode_header(text)))
    return " ".join(text.split())


def _add_part(part: Any, file: File, whole: Compound) -> None:
    kind = part.get_content_type()
    if kind == "multipart/encrypted" or "pkcs7-mime" in kind:
        problem = "Its body is encrypted. Save a decrypted copy from your mail program."
        whole.add(Reading("", [], unread=[problem]))
    elif part.get_content_maintype() == "multipart" and part.is_multipart():
        inner = list(part.iter_parts())
        if kind == "multipart/alternative":
            _add_alternative(inner, file, whole)
        else:
            for each in inner:
                _add_part(each, file, whole)
    elif kind in ("text/plain", "text/html") and not part.get_filename():
        whole.add(read_body(part.get_payload(decode=True), kind, part.get_content_charset()), deeper=1)
    else:
        _add_attachment(part, file, whole)


def _add_alternative(parts: list[Any], file: File, whole: Compound) -> None:
    """Add the last alternative that has any text. It is the richest, and keeps tables."""
    for part in reversed([part for part in parts if part.get_content_type() != "text/calendar"] or parts):
        _add_part(part, file, trial := Compound())
        whole.add(reading := trial.finish())
        if reading.blocks:
            return


def _add_attachment(part: Any, file: File, whole: Compound) -> None:
    if part.is_multipart():  # an email, or a report on one's delivery
        name, data = part.get_filename() or "message.eml", b"".join(map(bytes, part.get_payload()))
    else:
        name, data = part.get_filename() or "unnamed", part.get_payload(decode=True)
    is_shown = not part.is_attachment() and ("Content-ID" in part or "Content-Location" in part)
    if not is_decoration(part.get_content_type(), len(data), is_shown=is_shown):
        whole.add_file("Attachment", name, 2, partial(read_inside, file, name, data))
