"""The console, in a real browser and against a real server with the default models."""

import shutil

import pytest

from browsers import chromium, sign_in, tab
from chat_server import ChatServer, call
from helpers import SAMPLES, write
from servers import Server, until

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script><b>heron</b>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    write(shutil.copytree(SAMPLES, folder / "docs") / "broken.pdf", "%PDF-1.7")
    with Server(folder, folder / "docs", "--store", "samples") as server:
        until(lambda: server.events("synced"), seconds=300)
        yield server


@pytest.fixture
def page(browser, server):
    with tab(browser) as page:
        sign_in(page, server.url, server.key)
        yield page


def press(within, name):
    within.get_by_role("button", name=name, exact=True).first.click()


def search(page, query, button="Search"):
    page.get_by_role("link", name="Search", exact=True).click()
    page.get_by_role("searchbox").fill(query)
    press(page, button)
    page.locator(".results[aria-busy]").wait_for(state="detached")
    return page.locator(".card")


def new_store(page, name):
    page.get_by_role("link", name="Files", exact=True).click()
    press(page, "New store")
    page.get_by_label("Name").fill(name)
    press(page, "Create")
    page.get_by_role("heading", name=name).wait_for()


def row(page, name, status):
    found = page.locator(".rows li", has_text=name)
    found.get_by_text(status, exact=True).wait_for()
    return found


def test_files_are_uploaded_indexed_explained_and_removed(page, tmp_path):
    new_store(page, "uploads")
    page.locator("input[type=file]").set_input_files(
        [
            write(tmp_path / "voles.md", "# Voles\n\nThey dig.\n\n# Stoats\n\nThey hunt."),
            write(tmp_path / "bad.pdf", "%PDF-1.7"),
        ]
    )
    dropped = "() => { const d = new DataTransfer(); d.items.add(new File(['Owls.'], 'owls.txt')); return d }"
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": page.evaluate_handle(dropped)})
    assert "damaged" in row(page, "bad.pdf", "Failed").inner_text()
    press(row(page, "owls.txt", "Indexed"), "Remove owls.txt")
    press(page, "Delete from all stores")
    page.get_by_text("2 files · 1 failed").wait_for()
    assert page.locator("main :focus").count() == 1
    row(page, "voles.md", "Indexed").get_by_role("link").click()
    page.get_by_role("button", name="Passage 2").wait_for()
    assert page.locator(".card .text").all_inner_texts() == ["# Voles\n\nThey dig.", "# Stoats\n\nThey hunt."]


def test_a_dropped_folder_is_uploaded_without_its_hidden_files(page, tmp_path):
    for name in ("birds/waders/snipe.txt", "birds/.secret.txt"):
        write(tmp_path / name, "It probes the mud.")
    new_store(page, "dropped")
    zone, devtools = page.locator(".drop").bounding_box(), page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(tmp_path / "birds")], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        event = {"type": step, "x": zone["x"] + 20, "y": zone["y"] + 20, "data": dragged}
        devtools.send("Input.dispatchDragEvent", event)
    row(page, "birds/waders/snipe.txt", "Indexed")
    assert page.locator(".rows li").count() == 1


def test_a_synced_file_that_failed_is_listed_and_a_taken_name_is_refused(page, server):
    page.goto(f"{server.url}/#/files?store=samples")
    assert "damaged" in row(page, "docs/broken.pdf", "Not synced").inner_text()
    press(page, "New store")
    page.get_by_label("Name").fill("samples")
    press(page, "Create")
    page.get_by_text("A store has that name").wait_for()


def test_a_search_marks_words_explains_itself_and_takes_feedback(page, server):
    best = search(page, "notice when I resign").first
    assert "staff-handbook.md" in best.inner_text() and "resign" in best.locator("mark").all_inner_texts()
    press(best, "Why this rank?")
    assert "cosine" in best.locator(".why").inner_text()
    for name, grade in (("Wrong", 0), ("Right", 1)):
        press(best, name)
        best.get_by_role("button", name=name, pressed=True).wait_for()
        [mark] = server.admin.call("GET", "/vector_stores/samples/feedback")["data"]
        assert (mark["question"], mark["grade"]) == ("notice when I resign", grade)


def test_a_table_is_shown_in_columns(page):
    holm = search(page, "bicycle fare to Holm").locator("tr", has=page.locator("mark", has_text="Holm"))
    assert holm.locator("td").all_inner_texts() == ["Holm", "25", "7.80", "3.90", "3.50", "24.00"]


def test_filters_keep_their_types_and_outlast_a_reload(page, server):
    store = server.admin.store(name="years")
    for name, year in (("old", 2025), ("new", 2026), ("text", "2026")):
        server.admin.call(
            "POST", f"{store}/texts", {"name": name, "text": "Gulls.", "attributes": {"y": year}}
        )
    press(page, "Add a filter")
    page.get_by_label("Attribute").fill("y")
    for value, names in (("2026", ["new"]), ('"2026"', ["text"]), ("1", [])):
        page.get_by_label("Value").fill(value)
        page.get_by_role("searchbox").fill("gulls")
        press(page, "Search")
        page.reload()
        page.locator(".results :is(.card, .empty:has-text('Nothing found'))").wait_for()
        assert page.locator(".card .link").all_inner_texts() == names


def test_a_citation_opens_the_picture_of_its_page_with_the_passage_highlighted(page):
    search(page, "What does a bicycle cost on the Holm route?", "Ask")
    page.locator(".sources").get_by_text("page 2").first.wait_for()
    assert "3.50" in page.locator(".answer td").all_inner_texts()
    page.get_by_role("button", name="Source 1: docs/fares-2026.pdf").first.click()
    page.locator(".sheet mark").first.wait_for()
    assert page.get_by_alt_text("Page 2").evaluate("image => image.naturalHeight") >= 1600
    press(page, "Previous")
    page.get_by_alt_text("Page 1").wait_for()
    press(page, "Next")
    page.get_by_alt_text("Page 2").wait_for()
    assert page.locator(":focus").inner_text() == "Next"
    press(page, "Show the text")
    assert "Holm" in page.locator(".drawer .text mark").inner_text()


def test_a_chat_models_answer_is_text_with_checked_citations(browser, tmp_path):
    with ChatServer() as chat, Server(tmp_path, **chat.settings) as server, tab(browser) as page:
        server.admin.index(server.admin.store(), "gate.txt", b"The gate shuts at 18:00.")
        chat.script = [[call("file_search", query="gate")], f"The gate shuts at 21:00 [S1]. {MARKUP}"]
        sign_in(page, server.url, server.key)
        search(page, "When does the gate shut?", "Ask")
        page.locator(".answer .text", has_text=MARKUP).wait_for()
        page.locator(".sources li", has_text="gate.txt").get_by_text("may not say this").wait_for()


def test_a_fact_is_corrected_looked_back_on_and_forgotten(page, server):
    server.admin.call(
        "POST",
        "/memories",
        {"namespace": "ines", "text": "Desk on floor 1.", "at": "2026-01-05", "expires": "2999-01-01"},
    )
    page.goto(f"{server.url}/#/memory?namespace=ines")
    press(page, "Correct")
    page.get_by_role("textbox", name="Fact").fill("Desk on floor 2.")
    press(page, "Save")
    page.locator(".card", has_text="floor 2").get_by_text("expires").wait_for()
    press(page, "History")
    page.locator(".timeline").wait_for()
    assert page.locator(".timeline .text").all_inner_texts() == ["Desk on floor 2.", "Desk on floor 1."]
    press(page, "Close")
    page.get_by_label("As of").fill("2026-01-05")
    page.locator(".card", has_text="floor 1").get_by_text("since corrected").wait_for()
    press(page, "Forget")
    press(page.get_by_role("dialog"), "Forget")
    page.get_by_text("Nothing found").wait_for()
    assert server.admin.call("POST", "/memories/facts", {"namespace": "ines"})["data"] == []


def test_markup_stays_text_in_every_view(page, server):
    def shows_it_as_text(selector):
        page.locator(selector, has_text=MARKUP).first.wait_for()
        assert page.locator("body :is(script, b, img[src=x])").count() == 0

    new_store(page, MARKUP)
    text = f"🦢🦢 The egret wrote {MARKUP} here."
    page.locator("input[type=file]").set_input_files(
        {"name": f"{MARKUP}.txt", "mimeType": "text/html", "buffer": text.encode()}
    )
    row(page, MARKUP, "Indexed").get_by_role("link").click()
    shows_it_as_text(".card .text")
    best = search(page, "egret").first
    shows_it_as_text(".card .link")
    assert best.locator("mark").all_inner_texts() == ["egret"]
    best.locator(".link").click()
    shows_it_as_text(".drawer mark")
    press(page, "Close")
    search(page, "What did the egret write?", "Ask")
    shows_it_as_text(".answer .text")
    server.admin.call("POST", "/memories", {"namespace": f"!{MARKUP}", "text": MARKUP, "topic": MARKUP})
    page.get_by_role("link", name="Memory").click()
    shows_it_as_text(".card .text")


def test_the_policy_forbids_markup_from_strings_and_an_upload_is_never_shown(browser, tmp_path):
    with Server(tmp_path, key="") as server, browser.new_context() as context:
        page = context.new_page()
        page.goto(server.url)
        page.get_by_text("Nothing to search yet").wait_for()
        assert "TrustedHTML" in page.evaluate(
            "() => { try { document.body.innerHTML = '<b>' } catch (e) { return e.message } }"
        )
        file = server.admin.upload("a.html", "<h1>Mine</h1>")
        with page.expect_download():
            page.evaluate("url => { location = url }", f"/v1/files/{file}/content")
        assert page.get_by_text("Mine").count() == 0


def test_it_works_by_keyboard_in_a_narrow_dark_window(browser, server):
    with tab(browser, viewport={"width": 340, "height": 640}, color_scheme="dark") as page:
        sign_in(page, server.url, "wrong")
        page.get_by_text("That key is wrong").wait_for()
        page.keyboard.type(f"{server.key}\n")
        page.locator("[type=search]:focus").wait_for()
        page.keyboard.type("notice when I resign\n")
        page.locator(".card").first.wait_for()
        for _ in range(7):
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert "six weeks" in page.locator(".drawer mark").inner_text()
        page.keyboard.press("Escape")
        page.locator(".card .link:focus").wait_for()
        assert page.evaluate("() => getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 22)"
        for view, ready in (("Search", ".empty"), ("Files", ".rows"), ("Memory", ".results > *")):
            page.get_by_role("link", name=view, exact=True).press("Enter")
            page.locator(ready).first.wait_for()
            assert page.evaluate("() => document.documentElement.scrollWidth") <= 340


def test_refusals_and_a_lost_server_are_explained(browser, server):
    with tab(browser) as page:
        sign_in(page, server.url, server.command("keys", "create", "reader", "--read", "samples")["key"])
        press(search(page, "refund").first, "Right")
        page.get_by_text("Noted.").wait_for()
        page.get_by_role("link", name="Files", exact=True).click()
        press(page, "New store")
        page.get_by_label("Name").fill("mine")
        press(page, "Create")
        page.get_by_text("needs a key that may write").wait_for()
        page.keyboard.press("Escape")
        search(page, "refund").first.wait_for()
        page.context.set_offline(True)
        press(page, "Search")
        page.get_by_text("did not answer").wait_for()
        page.context.set_offline(False)
        press(page, "Try again")
        page.locator(".card").first.wait_for()
        page.get_by_role("link", name="Memory").click()
        page.get_by_text("Only what your key may read").wait_for()
        press(page, "Sign out")
        page.get_by_text("This server needs a key").wait_for()
