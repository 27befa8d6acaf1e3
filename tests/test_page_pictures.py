"""Pictures of a PDF's pages, with a passage's places on them."""

import base64
import io

import numpy as np
import pypdf
import pytest
from PIL import Image

from helpers import write, write_pdf
from servers import Endpoint, Server

LINES = ["Herons nest by the weir.", "", "", "Otters eat shellfish at dusk."]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    synced = write_pdf(folder / "synced.pdf", LINES)
    with Endpoint() as endpoint, Server(folder, **endpoint.settings) as server:
        server.synced = synced
        yield server


def ink(picture):
    """The dark pixels that are inside the highlights, and those outside."""
    dark = (
        np.array(Image.open(io.BytesIO(base64.b64decode(picture["image"].split(",")[1]))).convert("L")) < 128
    )
    inside, (height, width) = np.zeros_like(dark), dark.shape
    for box in picture["highlights"]:
        rows = slice(int(box["top"] * height) - 2, int(box["bottom"] * height) + 3)
        inside[rows, int(box["left"] * width) - 2 : int(box["right"] * width) + 3] = True
    return int((dark & inside).sum()), int((dark & ~inside).sum())


@pytest.mark.parametrize("turn", [0, 90, 180])
@pytest.mark.slow
def test_highlights_cover_the_span_and_no_more(server, tmp_path, turn):
    pdf = pypdf.PdfWriter(write_pdf(tmp_path / "a.pdf", ["First."], LINES))
    pdf.pages[1].rotate(turn).cropbox = pypdf.generic.RectangleObject([30, 500, 400, 820])
    pdf.write(content := io.BytesIO())
    api, store = server.admin, server.admin.store()
    file = f"{store}/files/{api.index(store, 'a.pdf', content.getvalue())['id']}"
    text = api.call("GET", f"{file}/content")["data"][0]["text"]
    whole, last = (
        api.call("GET", f"{file}/pages/2", params={"start": text.index(word), "end": len(text)})
        for word in ("Herons", "Otters")
    )
    inside, outside = ink(last)
    assert whole["pages"] == 2 and ink(whole) == (inside + outside, 0) and 0.8 < inside / outside < 1.5
    assert "has 2 pages" in api.get(f"/v1{file}/pages/3").text


def test_a_synced_file_is_shown_only_as_it_was_indexed(server):
    api = server.admin
    server.command("ingest", server.synced, "-s", "synced")
    [file] = api.call("GET", "/vector_stores/synced/files")["data"]
    page = f"/v1/vector_stores/synced/files/{file['id']}/pages/1"
    assert api.get(page).json()["highlights"] == []
    assert server.scoped("--write", "other").get(page).status_code == 404
    write(server.synced, server.synced.read_bytes().replace(b"ReportLab", b"reportlab"))
    refusal = api.get(page)
    assert refusal.status_code == 400 and "as it was indexed" in refusal.text
    assert str(server.synced.parent) not in refusal.text


def test_other_files_have_no_pages(server):
    api, store = server.admin, server.admin.store()
    assert (
        "Only the pages of a PDF"
        in api.get(f"/v1{store}/files/{api.index(store, 'a.txt', 'A.')['id']}/pages/1").text
    )
