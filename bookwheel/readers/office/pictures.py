"""Text in a document's pictures. It is read if OCR is installed, and otherwise the report says so."""

from collections import Counter
from dataclasses import replace

from bookwheel.errors import InputError, MissingExtraError
from bookwheel.readers.builder import Builder
from bookwheel.readers.reading import File

_SMALLEST = 600  # bytes; a smaller picture is a bullet or a line


class Pictures:
    def __init__(self, file: File) -> None:
        self._file = file
        self._seen: set[bytes] = set()
        self._problems: Counter[str] = Counter()

    def add(self, data: bytes, builder: Builder) -> None:
        """A picture that comes again, such as a logo on every slide, is read only once."""
        if len(data) < _SMALLEST or data in self._seen:
            return
        self._seen.add(data)
        from bookwheel.readers import ocr

        try:
            reading = ocr.read(File("picture", data, heartbeat=self._file.heartbeat))
        except MissingExtraError:
            self._problems[str(MissingExtraError("Reading pictures needs OCR", "ocr"))] += 1
            return
        except InputError as error:
            self._problems[str(error)] += 1
            return
        # Large type in a picture is no heading of the document.
        kinds = ("paragraph" if block.kind == "heading" else block.kind for block in reading.blocks)
        reading.blocks = [
            replace(
                block, kind=kind, level=0, page=builder.page, label=block.label if kind == "table" else ""
            )
            for block, kind in zip(reading.blocks, kinds, strict=True)
        ]
        builder.include(reading)

    def report(self, builder: Builder) -> None:
        """Beside other text this is only a warning, since most such pictures are logos and photographs."""
        messages = builder.warnings if builder.has_body() else builder.unread
        for problem, count in self._problems.items():
            which = "1 picture" if count == 1 else f"{count} pictures"
            messages.append(f"Any text in {which} was not read. {problem}")
