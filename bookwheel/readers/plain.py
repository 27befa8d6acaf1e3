"""Plain text."""

from bookwheel.readers.marks import without_data
from bookwheel.readers.reading import File, Reading, paragraphs
from bookwheel.text.decoding import decode


def read(file: File) -> Reading:
    text, warnings = decode(file.data)
    text = without_data(text)
    return Reading(text, paragraphs(text), warnings=warnings)
