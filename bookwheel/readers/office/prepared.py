"""What a format's own module hands to `document.read`."""

from dataclasses import dataclass, field

# A text box with these words is added to the end of each slide, since anydoc does not say where slides end.
END_OF_SLIDE = "end-of-slide-7c1e9a4f"
END_OF_HIDDEN_SLIDE = f"{END_OF_SLIDE}-hidden"


@dataclass
class Prepared:
    data: bytes  # the file, changed so that anydoc's text has the marks of `marks.py`
    asides: str = ""  # marked headers, footers and comments that have no place in `data`
    warnings: list[str] = field(default_factory=list)
    italic_is_raised: bool = False  # see `doc.py`
