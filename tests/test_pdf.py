import pytest
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.pdfgen.canvas import Canvas

from helpers import write_pdf

BODY = ["The tenant pays the rent on the first day of each month, and", "keeps the premises in good repair."]


def best(store, query):
    return store.search(query, mode="keyword")[0]


def test_a_passage_cites_one_page_and_its_headings(store, tmp_path):
    first = [("Lease", 20), ("Rent", 14), *BODY, "This sentence starts on one page and"]
    second = ["finishes beside a walrus.", ("Notice", 14), "Three months."]
    store.ingest(write_pdf(tmp_path / "lease.pdf", first, [], second))
    hits = [best(store, query) for query in ("sentence", "walrus", "three")]
    assert [(hit.page, hit.headings) for hit in hits] == [
        (1, ("Lease", "Rent")),
        (3, ("Lease", "Rent")),
        (3, ("Lease", "Notice")),
    ]
    assert hits[1].text == store.text("lease.pdf")[hits[1].start : hits[1].end] == "finishes beside a walrus."


def test_bookmarks_name_headings_that_look_like_any_line(store, tmp_path):
    canvas = Canvas(str(tmp_path / "a.pdf"))
    for level, (title, text) in enumerate([("Animals", "Many."), ("Otters", "Shellfish.")]):
        canvas.bookmarkPage(title)
        canvas.addOutlineEntry(title, title, level)
        canvas.drawString(60, 700, title)
        canvas.drawString(60, 660, text)
        canvas.showPage()
    canvas.save()
    store.ingest(tmp_path / "a.pdf")
    assert best(store, "shellfish").headings == ("Animals", "Otters")


def test_form_values_are_read(store, tmp_path):
    canvas = Canvas(str(tmp_path / "a.pdf"))
    canvas.drawString(60, 700, "Application")
    canvas.acroForm.textfield(name="first", tooltip="First name", value="Ines", x=60, y=600)
    canvas.save()
    store.ingest(tmp_path / "a.pdf")
    assert "First name: Ines" in best(store, "ines").text


@pytest.mark.parametrize(("password", "reason"), [(None, "--password"), ("wrong", "does not open it")])
def test_a_password_is_asked_for(store, tmp_path, password, reason):
    file = write_pdf(tmp_path / "a.pdf", BODY, encrypt=StandardEncryption("secret"))
    assert reason in store.ingest(file, password).failed[0][1]
    assert store.ingest(file, "secret").added == 1
    assert store.ingest(file).unchanged == 1


def test_a_copy_protected_file_opens_whatever_password_is_given(store, tmp_path):
    file = write_pdf(tmp_path / "a.pdf", BODY, encrypt=StandardEncryption("", "owner", canCopy=0))
    assert store.ingest(file, "for another file").added == 1


def test_pages_without_text_are_named_each_time(store, tmp_path):
    file = write_pdf(tmp_path / "mixed.pdf", BODY, None)
    for _ in range(2):
        [(_, warning)] = store.ingest(file).warnings
        assert "page 2" in warning
    assert "OCR" in store.ingest(write_pdf(tmp_path / "scan.pdf", None)).failed[0][1]


def test_a_pdf_is_known_by_its_content(store, tmp_path):
    store.ingest(write_pdf(tmp_path / "download.bin", BODY))
    assert best(store, "tenant").page == 1
