import json

import pypdf
import pytest
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.pdfbase import pdfmetrics, ttfonts
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import SimpleDocTemplate, Table

from bookwheel import Document
from helpers import best, read, system_file, write_pdf

BODY = ["The tenant pays the rent on the first day of each month, and", "keeps the premises in good repair."]
LEFT = [
    "The ferry leaves the northern pier at",
    "dawn and crosses the sound in under",
    "an hour, unless the tide runs against",
    "it, in which case the master will take",
]
RIGHT = [
    "the longer way around the skerries so",
    "that the passengers on the upper deck",
    "are spared the worst of the swell and",
    "the spray that comes over the bow.",
]


def draw(path, *pages, font="Helvetica", turn=0):
    """Each page is a list of (x, y, text), drawn in that order. `turn` draws it all at an angle."""
    canvas = Canvas(str(path), pagesize=(800, 800))
    for items in pages:
        canvas.translate(400, 400)
        canvas.rotate(turn)
        canvas.translate(-400, -400)
        canvas.setFont(font, 11)
        for x, y, text in items:
            canvas.drawString(x, y, text)
        canvas.showPage()
    canvas.save()
    return path


def column(x, lines, top=600):
    return [(x, top - 14 * n, line) for n, line in enumerate(lines)]


def cells(rows, top=600):
    return [
        (60 + 110 * x, top - 14 * y, text) for y, row in enumerate(rows) for x, text in enumerate(row) if text
    ]


def test_a_passage_cites_one_page_and_its_headings(store, tmp_path):
    first = [("Lease", 20), ("Rent", 14), *BODY, "This sentence starts on one page and"]
    second = ["finishes beside a walrus.", ("Notice", 14), "Three months."]
    text = read(store, write_pdf(tmp_path / "lease.pdf", first, [], second))
    hits = [best(store, query) for query in ("sentence", "walrus", "three")]
    assert [(hit.page, hit.headings) for hit in hits] == [
        (1, ("Lease", "Rent")),
        (3, ("Lease", "Rent")),
        (3, ("Lease", "Notice")),
    ]
    assert hits[1].text == text[hits[1].start : hits[1].end] == "finishes beside a walrus."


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


@pytest.mark.parametrize("order", ["by column", "right first", "line by line"])
def test_columns_are_read_in_order_however_they_were_drawn(store, tmp_path, order):
    left, right = column(60, LEFT), column(270, RIGHT)
    items = {
        "by column": left + right,
        "right first": right + left,
        "line by line": [item for pair in zip(left, right, strict=True) for item in pair],
    }[order]
    assert read(store, draw(tmp_path / "a.pdf", items)) == " ".join(LEFT + RIGHT)


def test_a_hyphen_at_a_line_end_goes_unless_it_belongs_to_the_word(store, tmp_path):
    lines = [
        "A read-only copy holds infor-",
        "mation, and each copy is read-",
        "only, also for all of our non-",
        "English users.",
    ]
    text = read(store, draw(tmp_path / "a.pdf", column(60, lines)))
    assert (
        text == "A read-only copy holds information, and each copy is read-only, also for all "
        "of our non-English users."
    )


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_an_unruled_table_keeps_its_empty_cells_at_any_rotation(store, tmp_path, turn):
    rows = [["Route", "Cars", "Dogs"], ["Holm", "", "x"], ["Orrin", "x", ""], ["Selkie", "x", "x"]]
    items = [(60, 630, "Table 1: What may come aboard."), *cells(rows)]
    assert read(store, draw(tmp_path / "a.pdf", items, turn=turn)).splitlines() == [
        "Table 1: What may come aboard.",
        "| Route | Cars | Dogs |",
        "| Holm |  | x |",
        "| Orrin | x |  |",
        "| Selkie | x | x |",
    ]


def test_a_table_drawn_column_by_column(store, tmp_path):
    rows = [["Route", "Fare"], *([f"Pier {letter}", f"{n}.50"] for n, letter in enumerate("ABCDEF"))]
    text = read(store, draw(tmp_path / "a.pdf", sorted(cells(rows), key=lambda item: item[0])))
    assert text.splitlines() == [f"| {route} | {fare} |" for route, fare in rows]


@pytest.mark.parametrize("style", [[], [("GRID", (0, 0), (-1, -1), 0.5, "black")]], ids=["unruled", "ruled"])
@pytest.mark.parametrize("repeated", [0, 1])
def test_a_table_carries_its_header_across_pages(store, tmp_path, repeated, style):
    rows = [
        ["part", "note", "stock"],
        *([f"flange-{n}", "two\nlines" * (n % 7 == 0), str(n % 9)] for n in range(150)),
    ]
    SimpleDocTemplate(str(tmp_path / "a.pdf")).build([Table(rows, repeatRows=repeated, style=style)])
    lines = read(store, tmp_path / "a.pdf").splitlines()
    hit = best(store, "flange-140")
    assert hit.page > 3
    assert hit.text.startswith("| part | note | stock |\n")
    assert "| flange-140 | two lines | 5 |" in hit.text
    assert sum(line.startswith("| flange") for line in lines) == 150


def test_a_running_header_is_given_once_and_page_numbers_are_left_out(store, tmp_path):
    pages = [
        [(60, 770, "Skerry Line annual report"), (60, 700, f"Topic {word}."), (380, 30, f"Page {n} of 3")]
        for n, word in enumerate(["one", "two", "three"], 1)
    ]
    expected = ["[header: Skerry Line annual report]", "Topic one.", "Topic two.", "Topic three."]
    assert read(store, draw(tmp_path / "a.pdf", *pages)).split("\n\n") == expected


def test_a_number_that_counts_is_not_always_a_page_number(store, tmp_path):
    pages = [[(60, 770, f"Invoice No. {n}"), (60, 500, "Pay soon.")] for n in (1041, 1042, 1043)]
    assert read(store, draw(tmp_path / "a.pdf", *pages)).count("Invoice No. 104") == 3


def test_a_new_table_does_not_inherit_the_last_ones_header(store, tmp_path):
    def page(title, item):
        return [
            (60, 240, title),
            *cells([[f"{title} item", "Where"], [item, "Deck"], ["Rope", "Hold"]], top=200),
        ]

    read(store, draw(tmp_path / "a.pdf", page("Allowed", "Dogs"), page("Contraband", "Petrol")))
    assert "Allowed" not in best(store, "petrol").text


def test_27_ligatures_and_right_to_left_text(store, tmp_path):
    font = system_file("/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf", "fonts-dejavu-core")
    pdfmetrics.registerFont(ttfonts.TTFont("DejaVu", font))
    arabic = "\ufe8d\ufedf\ufeb4\ufefc\ufee1"[::-1]  # joined forms, with lam-alef as one, drawn from the left
    items = [
        (60, 700, "oﬃce workﬂow"),
        (60, 600, arabic),
        (60, 500, "(Big Blue) " + "עולם"[::-1] + " 12.5 " + "שלום"[::-1]),
    ]
    text = read(store, draw(tmp_path / "a.pdf", items, font="DejaVu"))
    assert text.split("\n\n") == ["office workflow", "السلام", "שלום 12.5 עולם (Big Blue)"]
    assert best(store, "office workflow").text == best(store, "السلام").text == text


def test_form_values_stand_by_their_labels(store, tmp_path):
    canvas = Canvas(str(tmp_path / "a.pdf"))
    for y, label in [(700, "First name:"), (650, "Town:")]:
        canvas.drawString(60, y, label)
    canvas.drawString(90, 600, "Send me offers")
    canvas.drawString(90, 550, "I accept the terms")
    canvas.acroForm.textfield(name="f1", value="Ines", x=150, y=695, height=20)
    canvas.acroForm.textfield(name="f2", value="", x=150, y=645, height=20)
    canvas.acroForm.checkbox(name="f3", checked=False, x=60, y=595)
    canvas.acroForm.checkbox(name="f4", checked=True, x=60, y=545)
    canvas.acroForm.textfield(name="f5", tooltip="Remarks", value="None", x=60, y=300)
    canvas.save()
    expected = ["First name: Ines", "Town:", "Send me offers", "☒ I accept the terms", "Remarks: None"]
    assert read(store, tmp_path / "a.pdf").split("\n\n") == expected


@pytest.mark.parametrize(("password", "reason"), [(None, "--password"), ("wrong", "does not open it")])
def test_a_password_is_asked_for(store, tmp_path, password, reason):
    file = write_pdf(tmp_path / "a.pdf", BODY, encrypt=StandardEncryption("secret"))
    assert reason in store.ingest(file, password).failed[0][1]
    assert store.ingest(file, "secret").added == 1
    assert store.ingest(file).unchanged == 1


def test_a_copy_protected_file_opens_whatever_password_is_given(store, tmp_path):
    file = write_pdf(tmp_path / "a.pdf", BODY, encrypt=StandardEncryption("", "owner", canCopy=0))
    assert read(store, file, password="for another file") == " ".join(BODY)


def test_a_pdf_is_known_by_its_content(store, tmp_path):
    store.ingest(write_pdf(tmp_path / "download.bin", BODY))
    assert best(store, "tenant").page == 1


def test_26_surrogates_and_nuls_from_a_bad_font_map(store, tmp_path):
    cmap = (
        "/CIDInit /ProcSet findresource begin 12 dict begin begincmap 1 begincodespacerange <00> <FF> "
        "endcodespacerange 2 beginbfchar <58> <D83D> <59> <0000> endbfchar endcmap end end"
    )
    writer = pypdf.PdfWriter(clone_from=write_pdf(tmp_path / "a.pdf", ["alpha X beta Y gamma"]))
    stream = pypdf.generic.StreamObject()
    stream.set_data(cmap.encode())
    writer.pages[0]["/Resources"]["/Font"]["/F1"][pypdf.generic.NameObject("/ToUnicode")] = (
        writer._add_object(stream)
    )
    writer.write(tmp_path / "a.pdf")
    assert read(store, tmp_path / "a.pdf").startswith("alpha \ufffd beta")
    store.add([Document("direct", "alpha \ud83d beta \x00 gamma")])
    hits = store.search("gamma", mode="keyword")
    assert len(json.loads(json.dumps([hit.text for hit in hits], ensure_ascii=False).encode())) == 2
    assert not any("\x00" in hit.text for hit in hits)
