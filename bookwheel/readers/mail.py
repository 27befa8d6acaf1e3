"""Email, with its attachments. An mbox file is several in a row."""

import email
import email.errors
import email.header
import email.policy
import re
from contextlib import suppress
from dataclasses import replace
from email.message import EmailMessage
from typing import Any

from bookwheel import readers
from bookwheel.errors import InputError, describe
from bookwheel.readers.builder import Builder
from bookwheel.readers.reading import File, Reading, paragraphs
from bookwheel.readers.webpage import add_html
from bookwheel.records import Value
from bookwheel.text.decoding import decode
from bookwheel.text.normalise import storable

MAX_DEPTH = 10
_MBOX_SEPARATOR = re.compile(rb"^From \S+ +\w{3} \w{3} +\d.*\d{4}.*\n(?=[\w-]+:)", re.MULTILINE)
# Blanks at the end of a Content- header would hide the part's encoding from the parser.
_TRAILING_BLANKS = re.compile(rb"^(Content-.*\S|)[ \t]++(?=\r?$)", re.MULTILINE)
_FIELDS = ("From", "To", "Cc", "Date")
_NOT_CONTENT = ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature")


def read(file: File) -> Reading:
    if not file.data.strip():
        raise InputError("It is empty. Export it again.")
    if file.depth > MAX_DEPTH:
        raise InputError(f"It is inside more than {MAX_DEPTH} emails. Save it as a file of its own.")
    data = file.data
    was_saved_by_editor = data.startswith((b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf")) or b"\n" not in data
    if was_saved_by_editor:
        data = decode(data)[0].encode()
    sources = _MBOX_SEPARATOR.split(data)[1:] if _MBOX_SEPARATOR.match(data) else [data.lstrip()]
    builder = Builder()
    for source in sources:
        message = email.message_from_bytes(_TRAILING_BLANKS.sub(rb"\1", source), policy=email.policy.default)
        builder.heading(_field(message, "Subject") or "(no subject)", 1)
        fields = (f"{name}: {_field(message, name)}" for name in _FIELDS if name in message)
        builder.paragraph("\n".join(fields))
        _add_part(message, file, builder)
        file.heartbeat()
    reading = builder.finish()
    if len(sources) == 1:
        reading.attributes = _attributes(message)
    return reading


def _field(message: EmailMessage, name: str) -> str:
    """A header as it was written, because parsing it as addresses drops what is not well formed."""
    raw = next((str(value) for key, value in message.raw_items() if key.lower() == name.lower()), "")
    text = decode(raw.encode("utf-8", "surrogateescape"))[0]
    with suppress(LookupError, UnicodeError, email.errors.HeaderParseError):
        text = str(email.header.make_header(email.header.decode_header(text)))
    return " ".join(text.split())


def _attributes(message: EmailMessage) -> dict[str, Value]:
    sent = getattr(message["Date"], "datetime", None)
    found = {"from": storable(_field(message, "From"))[:500], "date": sent.date().isoformat() if sent else ""}
    return {key: value for key, value in found.items() if value}


def _add_part(part: Any, file: File, builder: Builder) -> None:
    kind = part.get_content_type()
    if kind == "multipart/encrypted" or "pkcs7-mime" in kind:
        builder.unread.append("Its body is encrypted. Save a decrypted copy from your mail program.")
    elif part.get_content_maintype() == "multipart" and part.is_multipart():
        inner = list(part.iter_parts())
        if kind == "multipart/alternative":
            _add_alternative(inner, file, builder)
        else:
            for each in inner:
                _add_part(each, file, builder)
    elif kind in ("text/plain", "text/html") and not part.get_filename():
        text, warnings = decode(part.get_payload(decode=True), part.get_content_charset())
        builder.warnings += warnings
        if kind == "text/html":
            add_html(text, builder)
        else:
            builder.include(Reading(text, paragraphs(text)))
    elif not _is_decoration(part):
        _add_attachment(part, file, builder)


def _add_alternative(parts: list[Any], file: File, builder: Builder) -> None:
    """Add the last alternative that has any text. It is the richest, and keeps tables."""
    for part in reversed([part for part in parts if part.get_content_type() != "text/calendar"] or parts):
        _add_part(part, file, trial := Builder())
        builder.include(reading := trial.finish())
        if reading.blocks:
            return


def _is_decoration(part: Any) -> bool:
    """A signature, a style sheet, or a logo that the body shows."""
    is_shown = not part.is_attachment() and ("Content-ID" in part or "Content-Location" in part)
    is_small_picture = part.get_content_maintype() == "image" and len(part.get_payload()) < 50_000
    is_style = is_small_picture or part.get_content_subtype() == "css"
    return part.get_content_type() in _NOT_CONTENT or (is_shown and is_style)


def _add_attachment(part: Any, file: File, builder: Builder) -> None:
    if part.is_multipart():  # an email, or a report on one's delivery
        name, data = part.get_filename() or "message.eml", b"".join(map(bytes, part.get_payload()))
    else:
        name, data = part.get_filename() or "unnamed", part.get_payload(decode=True)
    label = f"Attachment {storable(name)}"
    try:
        reading = readers.read(replace(file, name=name, data=data, depth=file.depth + 1))
    except Exception as error:  # one bad attachment must not cost the message
        builder.unread.append(f"{label}: {describe(error)}")
    else:
        builder.page = reading.blocks[0].page if reading.blocks else None
        builder.heading(label, 2)
        builder.page = None
        builder.include(reading, deeper=2, prefix=f"{label}: ")
