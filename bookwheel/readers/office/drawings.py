"""DrawingML, in which Word, Excel and PowerPoint files all keep their shapes and charts."""

from bookwheel.readers.office import marks, numbers
from bookwheel.readers.office.marks import Mark
from bookwheel.readers.office.package import Element, Package, attribute, child, every, name_of


def mark_runs(root: Element) -> None:
    for run in every(root, "r"):
        settings, text = child(run, "rPr"), child(run, "t")
        if settings is not None and text is not None and text.text:
            found = marks.of_height(float(attribute(settings, "baseline", "0").rstrip("%")))
            found |= {Mark.STRUCK} if attribute(settings, "strike", "noStrike") != "noStrike" else set()
            # The symbol font draws only inserted symbols, and the run's own font all the rest.
            is_inserted = all("\uf000" <= letter <= "\uf0ff" for letter in text.text.strip())
            font = attribute(child(settings, "sym"), "typeface") if is_inserted else ""
            found |= marks.of_font(font or attribute(child(settings, "latin"), "typeface"))
            text.text = marks.wrap(text.text, found)


def text_of(shape: Element) -> str:
    parts = every(shape, "p", "br", "t")
    return "".join(part.text or "" if name_of(part) == "t" else "\n" for part in parts).strip()


def format_charts(package: Package, part: str) -> None:
    """A chart's values are stored bare: 0.25 for 25%, a count of days for a date, and 4.4000000000000004."""
    for name in package.linked(part, "chart"):
        for cache in every(package.xml(name), "numCache", "numLit"):
            code = cache.findtext("{*}formatCode") or "General"
            for value in every(cache, "v"):
                value.text = numbers.shown(value.text or "", code)
