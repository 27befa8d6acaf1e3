"""Prepares an OpenDocument text: what anydoc would drop or flatten is written into the text."""

from bookwheel.readers.marks import box
from bookwheel.readers.office import odf
from bookwheel.readers.office.package import Element, Package, attribute, every, name_of, replace
from bookwheel.readers.office.prepared import Prepared


def prepare(data: bytes) -> Prepared:
    package = Package(data)
    content, shared = package.xml("content.xml"), package.xml("styles.xml")
    styles = odf.Styles(shared, content)
    styles.mark(content, {})
    for annotation in every(content, "annotation"):
        replace(annotation, odf.comment_of(annotation))
    _write_choices(content)
    paragraphs = {attribute(paragraph, "style-name") for paragraph in every(content, "p", "h")}
    pages = {styles.settings("paragraph", name).get("master-page-name", "") for name in paragraphs}
    return Prepared(package.saved(), odf.margins(package, pages | {"Standard"}), odf.chart_warnings(package))


def _write_choices(content: Element) -> None:
    """The states of form controls, and of the fields that come from Word, are not part of the text."""
    controls = {attribute(control, "id"): control for control in every(content, "checkbox", "radio")}
    for place in every(content, "control"):
        if (control := controls.get(attribute(place, "control"))) is not None:
            state = attribute(
                control, "current-state" if name_of(control) == "checkbox" else "current-selected"
            )
            replace(place, f"{box(state in ('checked', 'true'))} {attribute(control, 'label')}")
    for field in every(content, "fieldmark"):
        settings = [(attribute(setting, "name"), attribute(setting, "value")) for setting in field]
        if attribute(field, "type").endswith("FORMCHECKBOX"):
            replace(field, box(("Checkbox_Checked", "true") in settings))
        elif entries := [value for name, value in settings if name == "Dropdown_ListEntry"]:
            chosen = int(dict(settings).get("Dropdown_Selected", 0))
            replace(field, "".join(entries[chosen : chosen + 1]))
