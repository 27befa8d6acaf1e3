"""Outlook's .msg, read as the same message would be in an .eml file."""

import email.utils
import io
from dataclasses import replace
from functools import partial

import olefile
from oxmsg import Message
from oxmsg.attachment import Attachment
from oxmsg.domain import constants
from oxmsg.storage import Storage

from bookwheel.errors import InputError
from bookwheel.readers import mail
from bookwheel.readers.nested import Compound, inside, read_inside
from bookwheel.readers.reading import File, Reading

_RECIPIENT_TYPES = {"To": 1, "Cc": 2}
_ATTACHED_MESSAGE = "__substg1.0_3701000D"
_PROPERTIES = "__properties_version1.0"


def read(file: File) -> Reading:
    try:
        with olefile.OleFileIO(io.BytesIO(file.data)) as container:
            storage = Storage.from_ole(container)
    except (OSError, ValueError) as error:
        raise InputError("It is damaged. Save the message again from Outlook.") from error
    return _read_message(storage, file)


def _read_message(storage: Storage, file: File) -> Reading:
    message, whole = Message(storage), Compound()
    sent = message.sent_date or message.properties.date_prop_value(constants.PID_MESSAGE_DELIVERY_TIME)
    fields = {
        "From": message.sender or "",
        **{field: _recipients(message, field) for field in _RECIPIENT_TYPES},
        "Date": email.utils.format_datetime(sent) if sent else "",
    }
    fields = {field: _clean(value) for field, value in fields.items()}
    mail.add_header(_clean(message.subject), fields, whole)
    whole.add(_body(message, file), deeper=1)
    for attached in storage.iter_attachment_storages():
        _add_attachment(attached, file, whole)
    return replace(whole.finish(), attributes=mail.attributes(fields["From"], sent))


def _clean(text: str | None) -> str:
    """Some programs store the NUL that ends a string."""
    return (text or "").rstrip("\0")


def _recipients(message: Message, field: str) -> str:
    """An address within Exchange is a long path that means nothing to a reader, so only the name is kept."""
    listed = (
        (_clean(each.name), _clean(each.email_address))
        for each in message.recipients
        if each.properties.int_prop_value(constants.PID_RECIPIENT_TYPE) == _RECIPIENT_TYPES[field]
    )
    return ", ".join(
        f"{name} <{to}>" if name and "@" in to and to != name else name or to for name, to in listed
    )


def _body(message: Message, file: File) -> Reading:
    """The richest form that has any text."""
    properties = message.properties
    if html := properties.binary_prop_value(constants.PID_HTML):
        body = mail.read_body(html, "text/html", properties.body_encoding)
    else:
        body = mail.read_body(_clean(message.html_body).encode(), "text/html")
    if not body.blocks:
        body = mail.read_body(_clean(message.body).encode(), "text/plain")
    if not body.blocks and (packed := properties.binary_prop_value(constants.PID_RTF_COMPRESSED)):
        import compressed_rtf

        rich = read_inside(file, "body.rtf", compressed_rtf.decompress(packed))
        body = rich if rich.blocks else body
    return body


def _add_attachment(storage: Storage, file: File, whole: Compound) -> None:
    attachment = Attachment(storage)
    names = (constants.PID_ATTACH_LONG_FILENAME, constants.PID_ATTACH_FILENAME, constants.PID_DISPLAY_NAME)
    name = _clean(next(filter(None, map(attachment.properties.str_prop_value, names)), "unnamed"))
    is_shown = bool(attachment.properties.str_prop_value(constants.PID_ATTACH_CONTENT_ID))
    if not mail.is_decoration(_clean(attachment.mime_type), attachment.size, is_shown=is_shown):
        whole.add_file("Attachment", name, 2, partial(_read_attachment, storage, name, file))


def _read_attachment(storage: Storage, name: str, file: File) -> Reading:
    if data := Attachment(storage).file_bytes:
        return read_inside(file, name, data)
    for inner in storage.storages:
        if inner.name == _ATTACHED_MESSAGE and any(stream.name == _PROPERTIES for stream in inner.streams):
            return _read_message(_as_outermost(inner), inside(file, name, 0))
    raise InputError("It is a link or an embedded object, whose content cannot be read. Save it on its own.")


def _as_outermost(message: Storage) -> Storage:
    """An attached message's table of properties has a header 8 bytes shorter than python-oxmsg expects."""
    streams = (
        replace(s, bytes_=bytes(8) + s.bytes_) if s.name == _PROPERTIES else s for s in message.streams
    )
    return replace(message, streams=tuple(streams))
