"""Word, PowerPoint, Excel, OpenDocument, RTF and EPUB.

Spreadsheets are read in `sheets/`, and PowerPoint 97-2003 in `ppt.py`. Every other format has a module that
prepares the file (see `marks.py`), after which anydoc parses it and `document.py` writes it out.
"""

import struct
import zipfile
import zlib
from importlib import import_module

import anydoc
from lxml import etree

from bookwheel.errors import InputError
from bookwheel.readers.office import document, sheets
from bookwheel.readers.office.package import check_expansion
from bookwheel.readers.office.prepared import Prepared
from bookwheel.readers.office.text import PROTECTED
from bookwheel.readers.reading import File, Reading

_PREPARED = ("doc", "docx", "epub", "odp", "odt", "pptx", "rtf")
_DAMAGE = (
    etree.XMLSyntaxError,
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    LookupError,
    StopIteration,
    ValueError,
    OSError,
)


def read(file: File) -> Reading:
    data = file.data.removeprefix(b"\xef\xbb\xbf")
    check_expansion(data)
    kind = anydoc.format_from_bytes(data)
    try:
        if kind in ("xlsx", "ods"):  # "xlsx" stands for every kind of Excel file
            return sheets.read(file, kind)
        if kind == "ppt":
            from bookwheel.readers.office import ppt

            return ppt.read(file)
        return document.read(_prepared(data, kind), kind, file)
    except anydoc.EncryptedError as error:
        raise InputError(PROTECTED) from error
    except anydoc.ResourceLimitError as error:
        raise InputError(f"It unpacks to more than the limit ({error}). Split it.") from error
    except InputError:
        raise
    except (anydoc.ConvertError, *_DAMAGE) as error:
        if kind:
            problem = f"It is damaged ({error}). Open it in its own program, and save it again."
        elif "EncryptedPackage".encode("utf-16-le") in data:
            problem = PROTECTED
        else:
            problem = "It is an archive, or a damaged document. Unpack it, or save it again."
        raise InputError(problem) from error


def _prepared(data: bytes, kind: str | None) -> Prepared:
    if kind not in _PREPARED:
        return Prepared(data)
    try:
        prepared: Prepared = import_module(f"{__name__}.{kind}").prepare(data)
    except _DAMAGE:  # anydoc forgives more, and names the fault if it cannot
        warning = "It is partly damaged, so raised and hidden text may read as plain text. Save it again."
        return Prepared(data, warnings=[warning])
    return prepared
