"""Each document is made in the current format, and LibreOffice saves it in the others."""

import subprocess
import zipfile
from datetime import date

import docx
import openpyxl
import pptx
import pytest

from helpers import best, read, system_file, write


@pytest.fixture(scope="module")
def save_as(tmp_path_factory):
    profile = tmp_path_factory.mktemp("profile").as_uri()

    def convert(file, suffix):
        if suffix != file.suffix:
            office = system_file("soffice", "libreoffice")
            command = [
                office,
                f"-env:UserInstallation={profile}",
                "--headless",
                "--convert-to",
                suffix[1:],
                file,
            ]
            subprocess.run(command, cwd=file.parent, check=True, capture_output=True, timeout=120)
        return file.with_suffix(suffix)

    return convert


@pytest.mark.parametrize("suffix", [".docx", ".doc", ".odt", ".rtf"])
def test_a_text_document(store, tmp_path, save_as, suffix):
    document = docx.Document()
    document.add_heading("Stock", 1)
    document.add_paragraph("Köln keeps ").add_run("spares.").bold = True
    document.add_heading("Flanges", 2)
    document.add_paragraph("Table 1: Parts on hand.")
    table = document.add_table(0, 3)
    for row in [("part", "ordered", "stock"), *((f"flange-{n}", "", str(n)) for n in range(80))]:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    document.save(tmp_path / "a.docx")
    assert "Köln keeps spares." in read(store, save_as(tmp_path / "a.docx", suffix))
    hit = best(store, "flange-70")
    assert hit.headings == (("Flanges",) if suffix == ".rtf" else ("Stock", "Flanges"))  # RTF's are by bold
    assert hit.text.startswith("Table 1: Parts on hand.\n| part | ordered | stock |\n")
    assert "| flange-70 |  | 70 |" in hit.text


@pytest.mark.parametrize("suffix", [".pptx", ".ppt", ".odp"])
def test_slides_are_cited_by_number(store, tmp_path, save_as, suffix):
    deck = pptx.Presentation()
    first = deck.slides.add_slide(deck.slide_layouts[1])
    first.shapes.title.text, first.placeholders[1].text = "Birds", "Herons nest here"
    first.notes_slide.notes_text_frame.text = "Mention the weir"
    deck.slides.add_slide(deck.slide_layouts[6])
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_textbox(
        0, 0, 10**6, 10**6
    ).text = "Цапля and walrus"
    deck.save(tmp_path / "a.pptx")
    text = read(store, save_as(tmp_path / "a.pptx", suffix))
    hits = [best(store, query) for query in ("herons", "weir", "цапля")]
    assert [(hit.page, hit.headings) for hit in hits] == [(1, ("Birds",)), (1, ("Birds",)), (3, ("Slide 3",))]
    assert "end-of-slide" not in text


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".ods"])
def test_a_workbook(store, tmp_path, save_as, suffix):
    book = openpyxl.Workbook()
    book.active.append(["Nothing here"])
    sheet = book.create_sheet("Stock")
    for row in [["Stock list"], [], ["part", "shipped", "spare", "share"]]:
        sheet.append(row)
    sheet.merge_cells("A1:D1")
    for n in range(80):
        sheet.append([f"flange-{n}", date(2026, 1, 31), "x" * (n % 2), 0.254])
        sheet.cell(sheet.max_row, 4).number_format = "0%"
    book.save(tmp_path / "a.xlsx")
    read(store, save_as(tmp_path / "a.xlsx", suffix))
    hit = best(store, "flange-70")
    assert hit.headings == ("Stock",)
    assert hit.text.startswith("Stock list\n| part | shipped | spare | share |\n")
    assert "| flange-70 | 2026-01-31 |  | 0.254 |" in hit.text


def test_formulas_that_were_never_worked_out_are_reported(store, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Total", "=1+1"])
    book.save(tmp_path / "a.xlsx")
    assert "formulas" in store.ingest(tmp_path / "a.xlsx").failed[0][1]


def test_an_epub_in_the_order_of_its_spine(store, tmp_path):
    chapter = '<html xmlns="http://www.w3.org/1999/xhtml"><body><h1>{0}</h1><p>About {0}.</p></body></html>'
    items = "".join(f'<item id="{n}" href="{n}.xhtml" media-type="application/xhtml+xml"/>' for n in "ab")
    spine = '<spine><itemref idref="b"/><itemref idref="a"/></spine>'
    with zipfile.ZipFile(tmp_path / "a.epub", "w") as book:
        book.writestr("mimetype", "application/epub+zip")
        book.writestr(
            "META-INF/container.xml",
            '<container><rootfiles><rootfile full-path="p.opf"/></rootfiles></container>',
        )
        book.writestr(
            "p.opf",
            f"<package><manifest>{items}</manifest>{spine}</package>",
        )
        book.writestr("a.xhtml", chapter.format("Coots"))
        book.writestr("b.xhtml", chapter.format("Herons"))
    assert read(store, tmp_path / "a.epub") == "Herons\n\nAbout Herons.\n\nCoots\n\nAbout Coots."


def test_archives_damage_and_bombs_are_explained(store, tmp_path):
    docx.Document().save(tmp_path / "whole.docx")
    write(tmp_path / "docs/1.docx", (tmp_path / "whole.docx").read_bytes()[:3000])
    with zipfile.ZipFile(tmp_path / "docs/2.zip", "w") as archive:
        archive.writestr("a.txt", "text")
    with (
        zipfile.ZipFile(tmp_path / "whole.docx") as whole,
        zipfile.ZipFile(tmp_path / "docs/3.docx", "w", 8) as bomb,
    ):
        for name in whole.namelist():
            bomb.writestr(name, whole.read(name) + b" " * (300 * 2**20 * (name == "word/document.xml")))
    reasons = [reason for _, reason in sorted(store.ingest(tmp_path / "docs").failed)]
    assert [
        cause in reason for cause, reason in zip(["damaged", "archive", "limit"], reasons, strict=True)
    ] == [True] * 3
