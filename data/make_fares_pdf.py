"""Build docs/fares-2026.pdf. The same reportlab version always produces the same bytes."""

from pathlib import Path

from reportlab.lib import colors
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, PageBreak, Paragraph, SimpleDocTemplate, Table

OUTPUT = Path(__file__).parent / "docs" / "fares-2026.pdf"
TITLE = "Skerry Line fares 2026"
MARGIN = 72

BODY = ParagraphStyle("body", fontName="Helvetica", fontSize=11, leading=16, spaceAfter=9)
TITLE_STYLE = ParagraphStyle("title", fontName="Helvetica-Bold", fontSize=26, leading=32, spaceAfter=16)
HEADING_STYLES = (
    ParagraphStyle("h1", TITLE_STYLE, fontSize=18, leading=22, spaceBefore=16, spaceAfter=8),
    ParagraphStyle("h2", TITLE_STYLE, fontSize=14, leading=18, spaceBefore=10, spaceAfter=6),
)

FARES = (
    ("Route", "Minutes", "Adult", "Child", "Bicycle", "Car"),
    ("Averil Sands", "10", "3.20", "1.60", "1.50", "no cars"),
    ("Kittiwake Point", "15", "4.40", "2.20", "2.00", "no cars"),
    ("Little Orrin", "20", "5.60", "2.80", "2.50", "no cars"),
    ("Holm", "25", "7.80", "3.90", "3.50", "24.00"),
    ("Great Orrin", "35", "9.20", "4.60", "4.00", "28.00"),
    ("Selkie Bay", "45", "11.00", "5.50", "4.50", "33.00"),
    ("Tangle Sound", "55", "12.60", "6.30", "5.00", "37.00"),
    ("Brannock", "70", "15.40", "7.70", "5.50", "46.00"),
    ("North Varra", "90", "18.80", "9.40", "6.00", "55.00"),
    ("Far Light", "120", "23.00", "11.50", "7.00", "68.00"),
)


class Heading(Paragraph):
    """A heading that adds itself to the PDF's bookmarks. Level 0 is the outermost."""

    def __init__(self, text: str, level: int = 0) -> None:
        super().__init__(text, HEADING_STYLES[level])
        self.outline_level = level

    def draw(self) -> None:
        text = self.getPlainText()
        self.canv.bookmarkHorizontal(text, 0, self.height)
        self.canv.addOutlineEntry(text, text, self.outline_level)
        super().draw()


def body(text: str) -> Paragraph:
    return Paragraph(text, BODY)


def fare_table() -> Table:
    style = [
        ("GRID", (0, 0), (-1, -1), 0.5, colors.black),
        ("BACKGROUND", (0, 0), (-1, 0), colors.lightgrey),
        ("FONT", (0, 0), (-1, 0), "Helvetica-Bold", 10),
        ("ALIGN", (1, 0), (-1, -1), "RIGHT"),
        ("VALIGN", (0, 0), (-1, -1), "MIDDLE"),
    ]
    return Table(FARES, colWidths=[124, 63, 63, 63, 63, 63], rowHeights=22, style=style, spaceAfter=12)


def tickets_page() -> list[Flowable]:
    return [
        Paragraph(TITLE, TITLE_STYLE),
        body(
            "These fares apply from 1 January to 31 December 2026. All prices are in euros and include tax "
            "and harbour dues. Tickets are sold online, at terminal kiosks and at staffed ticket offices."
        ),
        Heading("Ticket types"),
        Heading("Standard tickets", 1),
        body(
            "A standard single is valid on the sailing printed on the ticket. A return costs 1.8 times the "
            "single fare, and the journey back must be made within 30 days."
        ),
        Heading("Saver tickets", 1),
        body(
            "Saver tickets cost 30 percent less than the standard fare and must be bought online at least "
            "14 days ahead. They are not refundable and are not sold for Saturdays in July and August."
        ),
        Heading("Concessions"),
        Heading("Children", 1),
        body(
            "Children under five travel free. The child fare applies from the fifth birthday until the "
            "sixteenth. Anyone under twelve must travel with an adult."
        ),
        Heading("Students and seniors", 1),
        body(
            "Students and passengers aged 67 or over get 25 percent off the adult fare. Carry a student "
            "card or proof of age, as the crew may ask to see it. Concessions do not apply to Saver tickets."
        ),
    ]


def routes_page() -> list[Flowable]:
    return [
        Heading("Fares by route"),
        body(
            "Every route starts at Port Averil and is named after its destination. The table gives the "
            "crossing time and the standard single fare in euros, which is the same in both directions."
        ),
        fare_table(),
        Heading("Bicycles and vehicles", 1),
        body(
            "Bicycle and car fares are charged in addition to the fare for the rider or driver. Electric "
            "bicycles pay the ordinary bicycle fare, and folded bicycles count as luggage. Vehicles longer "
            "than six metres, including cars with trailers, pay double the car fare."
        ),
    ]


def passes_page() -> list[Flowable]:
    return [
        Heading("Passes"),
        Heading("Commuter pass", 1),
        body(
            "A monthly commuter pass costs the same as 18 adult singles and gives unlimited travel on one "
            "route. It carries the holder's photograph and cannot be lent to anyone else. A lost pass is "
            "replaced at the Port Averil ticket office for EUR 10."
        ),
        Heading("Island resident card", 1),
        body(
            "People whose main home is on an island pay 40 percent less for passenger and car tickets. "
            "Apply with proof of address. The card is free and must be renewed every two years."
        ),
        Heading("Groups and luggage"),
        Heading("Group bookings", 1),
        body(
            "Parties of 15 or more receive a 20 percent discount when they book and pay together. Write to "
            "groups@example.com at least one week ahead. One teacher travels free with every ten pupils."
        ),
        Heading("Luggage", 1),
        body(
            "Each passenger may bring two bags of up to 23 kilograms each without charge. Kayaks and "
            "surfboards cost EUR 8 a crossing and are carried on the car ferries only."
        ),
    ]


def draw_footer(canvas: Canvas, doc: SimpleDocTemplate) -> None:
    canvas.setFont("Helvetica", 9)
    canvas.drawCentredString(A4[0] / 2, MARGIN / 2, f"Page {doc.page}")


def main() -> None:
    doc = SimpleDocTemplate(str(OUTPUT), pagesize=A4, title=TITLE, author="Skerry Line", invariant=1)
    story = [*tickets_page(), PageBreak(), *routes_page(), PageBreak(), *passes_page()]
    doc.build(story, onFirstPage=draw_footer, onLaterPages=draw_footer)


if __name__ == "__main__":
    main()
