"""What a PDF shows by the places of its text, by its lines, and by what was added on top."""

import random
import uuid

import pytest
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Table

from bookwheel import Library
from databases import homes
from helpers import WordEmbedder, WordReranker, optional, picture, read

PROSE = [
    "The ferry leaves the northern pier at dawn and crosses",
    "the sound in under an hour, unless the tide runs against",
    "it, in which case the master will take the longer way",
    "around the skerries so that passengers on the upper deck",
    "are spared the worst of the swell and most of the spray.",
]
FIGURES = [("Fares", "1,910", "1,820", "3,730", "3,640"), ("Freight", "215", "225", "435", "445")]
RIGHT_EDGES = (290, 370, 450, 530)


class Sheet(Canvas):
    def __init__(self, path):
        super().__init__(str(path))
        self.path = path

    def put(self, x, y, text, size=10, font="Helvetica"):
        """Gives where the text ends."""
        self.setFont(font, size)
        self.drawString(x, y, text)
        return x + self.stringWidth(text)

    def lines(self, lines, x=60, y=700):
        for n, line in enumerate(lines):
            self.put(x, y - 13 * n, line)

    def rows(self, rows, y=700, x=60, edges=RIGHT_EDGES):
        """Labels to the left and figures to the right, without ruling."""
        for n, (label, *figures) in enumerate(rows):
            self.put(x, y - 14 * n, label)
            for edge, figure in zip(edges, figures, strict=False):
                self.drawRightString(edge, y - 14 * n, figure)

    def saved(self):
        self.save()
        return self.path


@pytest.fixture
def page(tmp_path):
    return Sheet(tmp_path / "a.pdf")


@pytest.fixture(scope="module")
def shared_library(tmp_path_factory):
    """One for the module, so that its reader's process starts once."""
    home = homes.of(tmp_path_factory.mktemp("pages"))
    with Library(home, embedder=WordEmbedder(), reranker=WordReranker()) as library:
        yield library


@pytest.fixture
def text_of(shared_library):
    return lambda page: read(shared_library.store(uuid.uuid4().hex), page.saved())


def header_of(text):
    first = next(line for line in text.splitlines() if line.startswith("|"))
    return [cell.strip() for cell in first.split("|")[2:-1]]


@pytest.mark.parametrize("centres", [(318, 478), (275, 435), (355, 515)], ids=["centred", "first", "last"])
def test_a_name_over_repeating_columns_goes_to_its_whole_group(page, text_of, centres):
    for centre, name in zip(centres, ["Quarter", "Half"], strict=True):
        page.drawCentredString(centre, 714, name)
    page.rows([("", "2031", "2030", "2031", "2030"), *FIGURES])
    assert header_of(text_of(page)) == ["Quarter 2031", "Quarter 2030", "Half 2031", "Half 2030"]


def test_a_rule_tells_how_far_a_name_reaches(page, text_of):
    page.put(255, 716, "North")
    page.line(250, 712, 452, 712)
    page.rows([("", "Spring", "Summer", "Autumn", "Change"), *FIGURES])
    assert header_of(text_of(page)) == ["North Spring", "North Summer", "North Autumn", "Change"]


def test_a_centred_name_leaves_out_the_column_beside_its_group(page, text_of):
    page.setFont("Helvetica", 10)
    page.drawCentredString(359, 714, "Crossings made in the year that ended in March")
    page.rows([("", "2031", "2030", "2029", "Change"), *FIGURES])
    assert [name.startswith("Crossings") for name in header_of(text_of(page))] == [True, True, True, False]


def test_the_first_line_of_a_wrapped_name_stays_in_its_column(page, text_of):
    page.rows([("", "", "Rigid"), ("", "Dinghies", "boats", "Total"), *(row[:4] for row in FIGURES)])
    assert header_of(text_of(page)) == ["Dinghies", "Rigid boats", "Total"]


def test_rows_do_not_stand_under_the_header_of_the_table_above(page, text_of):
    rows = [row[:3] for row in FIGURES]
    page.rows([("", "2031", "2030"), *rows, ("", "2029", "2028"), *rows])
    assert list(map(header_of, text_of(page).split("\n\n"))) == [["2031", "2030"], ["2029", "2028"]]


def test_rows_keep_their_caption_and_their_year(page, text_of):
    page.put(60, 730, "Takings on each route were as follows:")
    page.rows([("", "Holm", "Orrin"), ("2031:",), FIGURES[0][:3], ("2030:",), FIGURES[1][:3]])
    assert text_of(page).split("\n\n")[1].splitlines() == [
        "Takings on each route were as follows:",
        "2030:",
        "|  | Holm | Orrin |",
        "| Freight | 215 | 225 |",
    ]


@pytest.mark.parametrize("together", [True, False], ids=["row by row", "one after the other"])
def test_tables_side_by_side_are_told_apart(page, text_of, together):
    left = [("Pier", "Fare"), ("Holm", "2.40"), ("Orrin", "2.90"), ("Selkie", "3.10")]
    right = [("Pier", "Toll"), ("Tarn", "5.00"), ("Ness", "6.00"), ("Crag", "7.00")]
    places = [(n, x, row) for x, rows in [(60, left), (320, right)] for n, row in enumerate(rows)]
    for n, x, row in sorted(places) if together else places:
        page.rows([row], 700 - 14 * n, x, [x + 140])
    tables = ["\n".join(f"| {pier} | {sum_} |" for pier, sum_ in rows) for rows in (left, right)]
    assert text_of(page).split("\n\n") == tables


@pytest.mark.parametrize("ruling", ["GRID", "LINEABOVE"])
def test_a_cell_that_spans_rows_goes_with_each_and_a_heading_comes_first(page, text_of, ruling):
    rows = [["Zone", "Town", "Fare"], ["Coast", "Saltby", "2.40"], ["", "Ness", "2.90"], ["", "Holm", "3.10"]]
    style = [
        ("SPAN", (0, 1), (0, 3)),
        ("VALIGN", (0, 0), (-1, -1), "MIDDLE"),
        ("BOX", (0, 0), (2, 3), 1, "black"),
    ]
    table = Table(rows, 70, style=[*style, (ruling, (0, 0), (2, 3 if ruling == "GRID" else 1), 1, "black")])
    page.put(60, 720, "Fares", 16)
    table.wrapOn(page, 0, 0)
    table.drawOn(page, 200, 620)
    lines = text_of(page).splitlines()
    assert lines[0] == "Fares"
    assert lines[-3:] == [f"| Coast | {town} | {fare} |" for _, town, fare in rows[1:]]


def test_a_wrapped_cell_stays_in_its_row(page, text_of):
    page.rows(
        [("", "2031", "2030"), ("Fuel bought for the", "12", "14"), ("winter months",), ("Rope", "3", "4")]
    )
    assert "| Fuel bought for the winter months | 12 | 14 |" in text_of(page)


def test_a_charts_key_is_no_header(page, text_of):
    page.rows([("", "For", "Against")])
    for n, share in enumerate([10, 70, 30, 90, 50]):
        page.rows([(f"Isle {'ABCDE'[n]}", str(share), str(99 - share))], 686 - 14 * n, 60, [240 + share, 370])
    assert text_of(page).startswith("For; Against\n| Isle A | 10 |")


def test_raised_digits_do_not_join_the_number_before_them(page, text_of):
    x = 60
    for n, part in enumerate(["Under 10", "5", ", as on the 1", "st", " day, costs 340", "2"]):
        x = page.put(x, 700 + 4 * (n % 2), part, 7 if n % 2 else 10)
    assert text_of(page) == "Under 10^5, as on the 1st day, costs 340^2"


def test_struck_out_words_are_marked_and_underlined_ones_are_not(page, text_of):
    start = page.put(60, 700, "Return it within ")
    end = page.put(start, 700, "sixty working")
    last = page.put(end, 700, "ten days.")
    page.line(start, 703, end, 703)
    page.line(end, 698.5, last, 698.5)
    page.put(60, 600, "Gridline")
    page.line(20, 603, 500, 603)
    assert text_of(page) == "Return it within [struck out: sixty working]ten days.\n\nGridline"


def test_comments_typed_text_links_and_hidden_text(page, text_of):
    end = page.put(60, 700, "Use this form.")
    page.linkURL("https://example.org/form", (80, 698, end, 710))
    page.textAnnotation("Not in winter", (140, 695, 160, 715))
    page.linkURL("https://example.org/", (60, 598, page.put(60, 600, "example.org"), 610))
    page.put(60, 500, "Meter:")
    page.freeTextAnnotation("Cellar", "/Helv 10 Tf", (100, 495, 250, 512))
    page.drawString(60, 400, "Pay twice", mode=3)
    assert text_of(page).split("\n\n") == [
        "Use this form (https://example.org/form).",
        "[comment: Not in winter]",
        "example.org",
        "Meter: [typed in: Cellar]",
        "[hidden: Pay twice]",
    ]


def test_a_blank_space_parts_a_table_from_the_addresses_and_the_sentence_around_it(page, text_of):
    page.rows([("Bill to", "Ship to"), ("Ines Ray", "Harbour Trust"), ("Quay Street", "Dock Road")])
    page.rows([("Item", "Count", "Total"), ("Rope", "2", "USD 24.00"), ("Oar", "1", "USD 30.00")], y=635)
    page.put(60, 570, "Thank you.")
    page.rows([("Name", "BIO 101", "ART 110"), ("Ann", "71", "80"), ("Bob", "55", "90")], y=535)
    assert text_of(page).split("\n\n")[1:] == [
        "| Item | Count | Total |\n| Rope | 2 | USD 24.00 |\n| Oar | 1 | USD 30.00 |",
        "Thank you.",
        "| Name | BIO 101 | ART 110 |\n| Ann | 71 | 80 |\n| Bob | 55 | 90 |",
    ]


def test_drawn_boxes_show_which_is_crossed(page, text_of):
    page.put(60, 700, "Damp found?")
    for x, label in [(200, "Yes"), (280, "No")]:
        page.rect(x, 699, 9, 9)
        page.put(x + 14, 700, label)
    page.line(280, 699, 289, 708)
    assert text_of(page) == "Damp found? ☐ Yes ☒ No"


@pytest.mark.parametrize(("angle", "size"), [(35, 16), (0, 70)], ids=["slanted", "large"])
def test_a_watermark_is_given_once_and_apart(page, text_of, angle, size):
    for _ in range(2):
        page.lines(PROSE[:2])
        page.saveState()
        page.translate(100, 650)
        page.rotate(angle)
        page.put(0, 0, "DRAFT COPY", size)
        page.restoreState()
        page.lines(PROSE[2:], y=674)
        page.showPage()
    assert text_of(page).split("\n\n") == [" ".join(PROSE), "[stamp: DRAFT COPY]", " ".join(PROSE)]


def test_a_drop_cap_starts_its_word(page, text_of):
    page.put(36, 676, "T", 40)
    page.lines([PROSE[0][1:], *PROSE[1:]], x=62)
    assert text_of(page) == " ".join(PROSE)


def test_line_numbers_are_left_out_and_a_tables_are_not(page, text_of):
    for n, line in enumerate(PROSE * 2):
        page.rows([(str(n + 1),)], 700 - 13 * n, 30)
        page.put(70, 700 - 13 * n, line)
    page.showPage()
    page.rows([(str(n + 1), f"Pier {letter}") for n, letter in enumerate("ABCDEFGHIJ")])
    prose, table = text_of(page).split("\n\n")
    assert prose.split() == " ".join(PROSE * 2).split()
    assert "| 10 | Pier J |" in table


def test_short_steps_stay_in_order_when_the_page_number_is_drawn_first(page, text_of):
    steps = [
        "1. Open the valve on the left of the boiler, and wait until the green lamp comes on.",
        "2. Wait.",
    ]
    steps += [steps[0].replace("1.", "3.")]
    page.put(300, 40, "7")
    for n, step in enumerate(steps):
        page.put(60, 700 - 30 * n, step)
    assert text_of(page).split("\n\n") == [*steps, "7"]


def test_letters_drawn_one_by_one_make_their_words(page, text_of):
    for n, letter in enumerate("Testing twice"):
        for shift in (0, 0.4):
            page.put(60 + 7 * n + shift, 700, letter, 12)
    x = 60
    for letter in "affect staff":
        x = page.put(x, 600, letter, 12, "Times-BoldItalic")
    assert text_of(page).split("\n\n") == ["Testing twice", "affect staff"]


def test_without_ocr_noise_and_pictures_are_reported(without_extras, store, page):
    page.lines("".join(chr(ord(c) + 3) if "a" <= c <= "w" else c for c in line) for line in PROSE)
    page.showPage()
    page.lines(PROSE)
    page.drawImage(ImageReader(picture("No dogs")), 60, 500, 300, 100)
    report = store.ingest(page.saved())
    assert report.failed[0][1].startswith("Page 1 is stored with text that looks like noise")
    assert report.warnings[0][1].startswith("Page 2 is illustrated")


def test_a_picture_of_text_is_read_in_its_place(page, text_of):
    optional("rapidocr", "ocr")
    page.lines(PROSE)
    page.put(60, 450, "Ask the crew.")
    page.drawImage(ImageReader(picture("No dogs on deck")), 60, 500, 300, 100)
    assert text_of(page).split("\n\n") == [" ".join(PROSE), "No dogs on deck", "Ask the crew."]


def test_no_word_is_lost_whatever_the_layout(page, text_of):
    chance, words = random.Random(0), []
    for _ in range(40):
        for y in range(700, 560, -14):
            for x in sorted(chance.sample(range(60, 500, 75), chance.randint(1, 6))):
                words.append(f"{chance.choice(['Pier', '', ''])}{10_000 + len(words)}")
                page.put(x + chance.choice([0, 0, 20]), y, words[-1])
                if chance.random() < 0.3:
                    page.rect(x - 3, y - 3, chance.choice([75, 150]), chance.choice([14, 28]))
        page.showPage()
    text = text_of(page)
    assert [word for word in words if word not in text] == []
