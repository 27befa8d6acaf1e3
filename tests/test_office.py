"""Each document is made in the current format, and LibreOffice saves it in the others.

Saving takes seconds, so one file of each format has many traits.
"""

import io
import subprocess
import zipfile
from datetime import date, time

import docx
import openpyxl
import pptx
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Cm

from bookwheel.readers import installed_extras
from helpers import best, picture, read, system_file, write

ADDRESS = "https://forms.example.org/new"
SPANNED = [["Region", "Sales", "", "Costs", ""], ["", "Home", "Away", "Home", "Away"], ["North", *"1234"]]
JOINED = "| Region | Sales Home | Sales Away | Costs Home | Costs Away |\n| North | 1 | 2 | 3 | 4 |"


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


def add_xml(paragraph, xml):
    paragraph._p.extend(parse_xml(f"<w:p {nsdecls('w', 'r')}>{xml}</w:p>"))


def add_spanned_table(table):
    for row, texts in enumerate(SPANNED):
        for column, text in enumerate(texts):
            table.cell(row, column).text = text
    for first, last in [((0, 0), (1, 0)), ((0, 1), (0, 2)), ((0, 3), (0, 4))]:
        table.cell(*first).merge(table.cell(*last))


def add_marked_text(document):
    section = document.sections[0]
    section.header.paragraphs[0].text, section.footer.paragraphs[0].text = "Ref QP-2291", "Acme, page "
    add_xml(section.footer.paragraphs[0], '<w:fldSimple w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>')
    document.add_paragraph("Cells: ").add_run("10").italic = True
    document.paragraphs[-1].add_run("5").font.superscript = True
    document.add_paragraph("Due on the 1").add_run("st").font.superscript = True
    document.add_paragraph("Days: ").add_run("sixty").font.double_strike = True
    document.add_paragraph("Three months. ").add_run("Or twelve.").font.hidden = True
    document.add_comment(document.add_paragraph("Five days.").runs, "A fortnight in winter")
    symbols = '<w:sym w:font="Symbol" w:char="F057"/></w:r><w:r><w:t>,3</w:t><w:noBreakHyphen/><w:t>5</w:t>'
    add_xml(document.add_paragraph("Ohms: "), f"<w:r>{symbols}</w:r>")
    deleted = '<w:del w:id="9" w:author="a"><w:r><w:delText>old</w:delText></w:r></w:del>'
    add_xml(document.add_paragraph("Tracked "), f"{deleted}<w:r><w:t>new</w:t></w:r>")
    link = document.part.relate_to(ADDRESS, docx.opc.constants.RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
    add_xml(
        document.add_paragraph(), f'<w:hyperlink r:id="{link}"><w:r><w:t>A form</w:t></w:r></w:hyperlink>'
    )
    add_spanned_table(document.add_table(3, 5))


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
    add_marked_text(document)
    document.save(tmp_path / "a.docx")
    text = read(store, save_as(tmp_path / "a.docx", suffix)).replace("\u2011", "-")
    assert text.startswith("[header: Ref QP-2291]\n") and text.endswith("\n[footer: Acme,]")
    lines = [
        "Köln keeps spares.",
        "Cells: 10^5",
        "Due on the 1st",
        "Days: [struck out: sixty]",
        "Ohms: Ω,3-5",
    ]
    assert {*lines, "Tracked new", f"A form ({ADDRESS})"} <= set(text.splitlines())
    assert JOINED in text and "[comment: A fortnight in winter]" in text
    assert "Or twelve" not in text if suffix == ".doc" else "Three months. [hidden: Or twelve.]" in text
    hit = best(store, "flange-70")
    assert hit.headings == (("Flanges",) if suffix == ".rtf" else ("Stock", "Flanges"))  # RTF's are by bold
    assert hit.text.startswith("Table 1: Parts on hand.\n| part | ordered | stock |\n")
    assert "| flange-70 |  | 70 |" in hit.text


def test_word_html_and_markdown_write_raised_and_struck_out_text_alike(store, tmp_path):
    parts = ["2", "n+1", ", x", "2", "y, Sales", "(a)", ", 1", "st", ", Acme", "TM", ", as said", "[2]"]
    clause = " ".join(["The tenant pays for the roof."] * 8)
    document = docx.Document()
    paragraph = document.add_paragraph()
    for n, part in enumerate(parts):
        paragraph.add_run(part).font.superscript = bool(n % 2)
    document.add_paragraph().add_run(clause).font.strike = True
    document.save(tmp_path / "a.docx")
    line = "".join(f"<sup>{part}</sup>" if n % 2 else part for n, part in enumerate(parts))
    text = read(store, tmp_path / "a.docx")
    assert text.startswith("2^(n+1), x^2 y, Sales^(a), 1st, Acme^TM, as said[2]\n\n[struck out: The tenant")
    assert text == read(store, tmp_path / "a.html", f"<p>{line}<p><s>{clause}</s>")
    assert text == read(store, tmp_path / "a.md", f"{line}\n\n~~{clause}~~")


@pytest.mark.parametrize("kind", ["text", "spreadsheet"])
def test_an_opendocument_manifest_that_leaves_its_namespace_to_a_dtd_is_no_damage(store, tmp_path, kind):
    names = ("office", "text", "table")
    spaces = " ".join(f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in names)
    body = "<text:p>Herons.</text:p>"
    for tag in ("table:table-cell", "table:table-row", "table:table", f"office:{kind}", "office:body"):
        body = f"<{tag}>{body}</{tag}>"
    with zipfile.ZipFile(tmp_path / "a", "w") as package:
        package.writestr("mimetype", f"application/vnd.oasis.opendocument.{kind}")
        package.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        package.writestr("content.xml", f"<office:document-content {spaces}>{body}</office:document-content>")
    assert store.ingest(tmp_path / "a").warnings == [] and "Herons." in store.text("a")


def test_form_fields_and_drop_caps(store, tmp_path):
    document = docx.Document()
    choices = '<w:result w:val="1"/><w:listEntry w:val="Attic"/><w:listEntry w:val="Orangery"/>'
    fields = {
        "Projector ": '<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>',
        "Catering ": '<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>',
        "Room: ": f"<w:ddList>{choices}</w:ddList>",
    }
    for label, field in fields.items():
        start = f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{field}</w:ffData></w:fldChar></w:r>'
        add_xml(document.add_paragraph(label), start + '<w:r><w:fldChar w:fldCharType="end"/></w:r>')
    add_xml(document.add_paragraph(), '<w:pPr><w:framePr w:dropCap="drop"/></w:pPr><w:r><w:t>O</w:t></w:r>')
    document.add_paragraph("nce a year.")
    document.save(tmp_path / "a.docx")
    assert read(store, tmp_path / "a.docx") == "Projector ☒\n\nCatering ☐\n\nRoom: Orangery\n\nOnce a year."


def test_rtf_as_word_writes_it(store, tmp_path):
    source = (
        r"{\rtf1\ansi{\fonttbl{\f0 Arial;}{\f3\fcharset2{\*\panose 0505}Symbol;}}"
        r"{\footerr\trowd\cellx9\intbl Acme\cell\row{\shp{\*\shpinst{\sp{\sn fFlipH}{\sv 0}}}}}"
        r"\f0 10\super 5\nosupersub  cells, 50 {\f3 m}g\par "
        r"Lunch {\field{\*\fldinst FORMCHECKBOX{\*\formfield{\fftype1\ffres25\ffdefres1}}}{\fldrslt}}\par}"
    )
    assert read(store, tmp_path / "a.rtf", source) == "10^5 cells, 50 μg\n\nLunch ☒\n\n[footer: Acme]"


def test_a_picture_among_paragraphs_is_read_once_or_reported(store, tmp_path):
    picture("Passphrase expired").save(image := io.BytesIO(), "PNG")
    document = docx.Document()
    for text in ("A locked account shows:", "So does an old one:"):
        document.add_paragraph(text)
        document.add_picture(image)
    document.save(tmp_path / "a.docx")
    report = store.ingest(tmp_path / "a.docx")
    if "ocr" in installed_extras():
        assert store.text("a.docx").endswith("shows:\n\nPassphrase expired\n\nSo does an old one:")
    else:
        assert "1 picture was not read" in report.warnings[0][1] and not report.failed


def add_boxes(deck, *boxes):
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    for left, top, text in boxes:
        slide.shapes.add_textbox(Cm(left), Cm(top), Cm(8), Cm(2)).text = text
    return slide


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
    hidden = add_boxes(deck, (1, 9, "Finally"), (1, 1, "Begin at 10"), (1, 5, "Next"))
    hidden.element.set("show", "0")
    power = hidden.shapes[1].text_frame.paragraphs[0].add_run()
    power.text = "5"
    power.font._element.set("baseline", "30000")
    add_spanned_table(add_boxes(deck).shapes.add_table(3, 5, 0, 0, Cm(20), Cm(6)).table)
    deck.save(tmp_path / "a.pptx")
    text = read(store, save_as(tmp_path / "a.pptx", suffix))
    assert "Slide 4 [hidden slide]\n\nBegin at 10^5\n\nNext\n\nFinally" in text and JOINED in text
    hits = [best(store, query) for query in ("herons", "weir", "цапля")]
    assert [(hit.page, hit.headings) for hit in hits] == [(1, ("Birds",)), (1, ("Birds",)), (3, ("Slide 3",))]
    assert "end-of-slide" not in text


def test_columns_steps_and_charts_on_slides(store, tmp_path):
    deck = pptx.Presentation()
    add_boxes(deck, (1, 1, "Pros"), (1, 5, "Fast"), (12, 1, "Cons"), (12, 5, "Loud"))
    add_boxes(deck, (12, 5, "3. Rinse"), (1, 1, "1. Soak"), (1, 5, "4. Dry"), (12, 1, "2. Scrub"))
    values = CategoryChartData(number_format="0%")
    values.categories = ["Tea", "Milk"]
    values.add_series("Share", [0.25, 0.1 + 0.2])
    add_boxes(deck).shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, Cm(9), Cm(9), values)
    deck.save(tmp_path / "a.pptx")
    text = " ".join(read(store, tmp_path / "a.pptx").split())
    assert "Pros Fast Cons Loud" in text and "1. Soak 2. Scrub 3. Rinse 4. Dry" in text
    assert "| Tea | 25% | | Milk | 30% |" in text


FORMATS = [
    (0.254, "0%", "25.4%"),
    (480, '"£"#,##0.00', "£480.00"),
    (1234.567, "#,##0.00 [$€-407]", "1234.567 €"),
    (-5, '_("$"* #,##0.00_);_("$"* (#,##0.00)', "-$5.00"),
    (0, '0;-0;"–"', "–"),
    (417, "000000", "000417"),
    (5551234567, "[<=9999999]000-0000;(000) 000-0000", "(555) 123-4567"),
    (1234567890123456, "General", "1234567890123456"),
    (0.1 + 0.2, "General", "0.3"),
    (1234567, '#,##0,"k"', "1234.567k"),
    (0.000012345, "0.0E+00", "1.2345E-5"),
    (1.5625, "[h]:mm", "37:30:00"),
    (time(9, 30), "h:mm AM/PM", "09:30:00"),
    (date(2026, 1, 1), "mmm yy", "2026-01"),
    (7, ";;;", "[hidden: 7]"),
]


def add_values(book):
    sheet = book.add_worksheet("Values")
    sheet.write_row(0, 0, ["what", "value"])
    for row, (value, code, _) in enumerate(FORMATS, 1):
        sheet.write(row, 0, "number")
        sheet.write(row, 1, value, book.add_format({"num_format": code}))


def add_marked_cells(book):
    sheet = book.add_worksheet("Marks")
    sheet.write_column("A1", ["item", "Kayak", "Canoe", "Oar", "Net", "Raft"])
    sheet.write_row("B1", ["price", "cost"])
    sheet.write_row("B2", [900, 310])
    sheet.write_comment("B2", "Was 950")
    sheet.write("B3", 700, book.add_format({"font_strikeout": True}))
    sheet.write_rich_string("B4", "10", book.add_format({"font_script": 1}), "5")
    sheet.write_formula("B5", "=1/0", value="#DIV/0!")
    sheet.write_url("B6", ADDRESS, string="ask")
    sheet.set_row(4, options={"hidden": True})
    sheet.set_column("C:C", options={"hidden": True})
    sheet.insert_textbox("F1", "Agreed with the yard")
    sheet.set_header("&LRef QP-2291&RPage &P of &N")
    sheet = book.add_worksheet("Costs")
    sheet.hide()
    for area, text in [("A1:A2", "Region"), ("B1:C1", "Sales"), ("D1:E1", "Costs")]:
        sheet.merge_range(area, text)
    sheet.write_row("B2", SPANNED[1][1:])
    sheet.write_row("A3", SPANNED[2])


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".ods"])
def test_a_workbook(store, tmp_path, save_as, suffix):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet("Stock")
        sheet.merge_range("A1:C1", "Stock list")
        sheet.write_row("A3", ["part", "shipped", "spare"])
        for n in range(80):
            sheet.write_row(n + 3, 0, [f"flange-{n}", date(2026, 1, 31), "x" * (n % 2)])
        add_values(book)
        add_marked_cells(book)
    text = read(store, save_as(tmp_path / "a.xlsx", suffix))
    hit = best(store, "flange-70")
    assert hit.headings == ("Stock",)
    assert hit.text.startswith("Stock list\n| part | shipped | spare |\n")
    assert "| flange-70 | 2026-01-31 |  |" in hit.text
    assert "\n".join(f"| number | {shown} |" for _, _, shown in FORMATS) in text
    assert text.startswith("[header: Ref QP-2291]\n")
    assert text.partition("\nMarks\n\n")[2].split("\n\n") == [
        "| item | price | [hidden: cost] |\n"
        "| Kayak | 900 [comment: Was 950] | [hidden: 310] |\n"
        "| Canoe | [struck out: 700] |  |\n"
        "| Oar | 10^5 |  |\n"
        "| [hidden row] Net | #DIV/0! |  |\n"
        f"| Raft | ask ({ADDRESS}) |  |",
        "Agreed with the yard",
        "Costs [hidden sheet]",
        JOINED,
    ]


def test_a_far_off_cell_makes_no_vast_grid(store, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "near")
        sheet.write("XFD1048576", "far")
    assert "far" in read(store, tmp_path / "a.xlsx")


def test_formulas_that_were_never_worked_out_are_reported(store, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Total", "=1+1"])
    book.save(tmp_path / "a.xlsx")
    assert "formulas" in store.ingest(tmp_path / "a.xlsx").failed[0][1]


def test_an_epub_in_the_order_of_its_spine(store, tmp_path):
    chapter = '<html xmlns="http://www.w3.org/1999/xhtml"><body><h1>{0}</h1><p>{1}</p></body></html>'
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
        book.writestr("a.xhtml", chapter.format("Coots", "10<sup>5</sup> of them."))
        book.writestr("b.xhtml", chapter.format("Herons", "About Herons."))
    assert read(store, tmp_path / "a.epub") == "Herons\n\nAbout Herons.\n\nCoots\n\n10^5 of them."


def test_archives_damage_and_bombs_are_explained(store, tmp_path):
    docx.Document().save(tmp_path / "whole.docx")
    write(tmp_path / "docs/1.docx", (tmp_path / "whole.docx").read_bytes()[:3000])
    with zipfile.ZipFile(tmp_path / "docs/2.docx", "w") as archive:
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
