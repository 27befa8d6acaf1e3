"""Plain text."""

from bookwheel.ingest.readers.decoding import decode
from bookwheel.ingest.readers.reading import File, Reading, paragraphs


def read(file: File) -> Reading:
    text, warnings = decode(file.data)
    return Reading(text, paragraphs(text), warnings=warnings)
