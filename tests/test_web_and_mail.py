from email.message import EmailMessage

import pytest

from helpers import best, read, read_all, write, write_pdf

PAGE = """<html><head><title>Birds</title><style>p {}</style></head><body>
<nav><a href="/">Home</a></nav><div class="side-menu"><a href="/a">About</a> <a href="/b">Blog</a></div>
<div class="has-sidebar"><h1>Herons</h1><p>They <a href="/n">nest</a> by the <b>we</b>ir.<script>x()</script>
<ul><li><p>Grey</p><li>Purple</ul><pre>a
  b</pre>
<table><caption>Counts</caption><tr><th>Site<th>Month<th>Nests
<tr><td rowspan=2>Weir<td>May<td>3<tr><td><td>4</table></div>
<footer>Cookie statement</footer></body></html>"""


def test_a_page_without_its_navigation(store, tmp_path):
    assert read(store, tmp_path / "a.html", PAGE).split("\n\n") == [
        "Herons",
        "They nest by the weir.",
        "- Grey",
        "- Purple",
        "a\n  b",
        "Counts\n| Site | Month | Nests |\n| Weir | May | 3 |\n| Weir |  | 4 |",
    ]
    assert (best(store, "purple").title, best(store, "purple").headings) == ("Birds", ("Herons",))


@pytest.mark.parametrize(
    ("declared", "actual"), [("koi8-r", "koi8-r"), ("koi8-r", "utf-8"), ("utf-8", "utf-16")]
)
def test_a_declared_charset_is_used_unless_it_is_plainly_wrong(store, tmp_path, declared, actual):
    assert read(store, tmp_path / "a.html", f'<meta charset="{declared}"><p>Цапля'.encode(actual)) == "Цапля"


def test_deep_nesting_and_layout_tables(store, tmp_path):
    inner = "<table><tr><td><h2>News</h2>Herons.<td>Coots.<tr><td>a<td>b</table>"
    assert read(store, tmp_path / "a.html", "<div>" * 3000 + inner) == "News\n\nHerons.\n\nCoots.\n\na\n\nb"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ('<header class="entry-header"><h2><a class="header" href="#x">Install</a></h2></header>', "Install"),
        ("<header><h1>Recall</h1></header><main>Stop now.</main>", "Recall\n\nStop now."),
        ("<nav><h1>Unclosed</h1><p>Text.", "Unclosed\n\nText."),
        ("<p>10<sup>6</sup> for <del>100</del><ins>80</ins>", "10^6 for [struck out: 100]80"),
        ('<ol start="3"><li>Mix<li>Bake</ol>', "3. Mix\n\n4. Bake"),
        ('<table><tr><th>Plan<th>SSO<tr><td>Pro<td><img alt="Yes"></table>', "| Plan | SSO |\n| Pro | Yes |"),
    ],
)
def test_content_that_looks_like_something_else_is_kept(store, tmp_path, html, text):
    assert read(store, tmp_path / "a.html", html) == text


SHOWN = {
    "<p>It costs <s>eighteen <b>pounds</b> </s>eleven.": "It costs [struck out: eighteen pounds] eleven.",
    "<del><p>One.<ul><li>Two.</ul></del>": "[struck out: One.]\n\n- [struck out: Two.]",
    "<style>.a {display: none} .a.b {display: block} .c {text-decoration: line-through} %{}</style>"
    '<p class="a">x<p class="a b">y<p class="c">z': "[hidden: x]\n\ny\n\n[struck out: z]",
    "<style>p {display: none} @media (min-width: 9em) {p {display: block}}</style><p>Wide.": "Wide.",
    '<body hidden><p hidden>x<div role="tabpanel" hidden>y</div>': "[hidden: x]\n\ny",
    '2<sup>n+1</sup>, 1<sup>st</sup>, 10<span style="vertical-align: super">5</span>': "2^(n+1), 1st, 10^5",
    "<style>sup {vertical-align: baseline}</style>10<sup>5</sup>": "10^5",
    "10<sub>2</sub> CO<sub>2</sub>": "10_2 CO2",
    "<table><tr><td>Berth<td>May<td>June<tr><td>North<td colspan=2>shut<tr><td>South<td>6<td>7</table>": (
        "| Berth | May | June |\n| North | shut | shut |\n| South | 6 | 7 |"
    ),
    "<math><mfrac><mn>1</mn><mrow><mn>2</mn><mi>n</mi></mrow></mfrac></math>": "1/(2n)",
    '<ol type="I" reversed><li><ol type="a"><li value="3">x<li>y</ol><li>z</ol>': "II. c. x\n\nd. y\n\nI. z",
    '<input type="checkbox" checked>Tea <input type="radio">Milk <input type="password" value="x">'
    "<select><option>S<option selected>M</select>": "☒ Tea ☐ Milk M",
    '<link rel="canonical" href="https://a.org/"><a href="https://a.org/x">Own</a>, <a href="https://b.org/y">'
    'this</a>, <a href="https://c.org/">c.org</a>': "Own, this (https://b.org/y), c.org",
    '<svg><path d="M0 0"/><title>Icon</title><text>Weir</text><text>Lock</text></svg>': "Weir Lock",
    '<?xml version="1.0"?><html><script src="a.js"/><p>a<br/><![CDATA[b < c]]></p></html>': "a\nb < c",
    "<table><thead><tr><td rowspan=2>Zone<td colspan=2>2023<td colspan=2>2022<tr><td>Q1<td>Q2<td>Q1<td>Q2"
    "<tfoot><tr><td colspan=4>Total<td>9<tbody><tr><td rowspan=0>N<td colspan=2>none<td>1<td>2"
    "<tr><td>3<td>4<td>5<td>7</table>": "| Zone | 2023 Q1 | 2023 Q2 | 2022 Q1 | 2022 Q2 |\n"
    "| N | none | none | 1 | 2 |\n| N | 3 | 4 | 5 | 7 |\n| Total |  |  |  | 9 |",
}


def test_a_page_reads_as_a_browser_shows_it(store, tmp_path):
    assert read_all(store, tmp_path, {f"{n}.html": html for n, html in enumerate(SHOWN)}) == [*SHOWN.values()]


def test_every_passage_of_a_long_struck_out_clause_says_so(store, tmp_path):
    clause = "The tenant pays for the roof. " * 80
    read_all(store, tmp_path, {"a.html": f"<s>{clause}</s>", "b.md": f"~~{clause.strip()}~~"})
    hits = store.search("roof", k=20, mode="keyword")
    assert len(hits) > 2 and all(hit.text.startswith("[struck out: ") for hit in hits)


def test_a_page_made_by_scripts_is_not_reported_as_read(store, tmp_path):
    [(_, reason)] = store.ingest(write(tmp_path / "a.html", "<html><script>render()</script></html>")).failed
    assert "No text" in reason


def message(subject="Réunion", body="Agenda à suivre."):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = "ines@example.com", "tom@example.com", subject
    mail["Date"] = "Mon, 02 Mar 2026 10:00:00 +0100"
    mail.set_content(body, charset="latin-1", cte="quoted-printable")
    return mail


def test_an_email_with_attachments(store, tmp_path):
    mail = message()
    mail.add_alternative("<p>Agenda à suivre.</p>", subtype="html")
    pdf = write_pdf(tmp_path / "b.pdf", ["Cover."], ["The walrus clause."]).read_bytes()
    mail.add_attachment(pdf, "application", "octet-stream", filename="lease.pdf")
    mail.add_attachment(b"\0\1\2\3" * 50, "application", "octet-stream", filename="tool.exe")
    mail.add_attachment(message("Earlier", "Herons."))
    report = store.ingest(write(tmp_path / "a.eml", bytes(mail)))
    assert report.added == 1
    assert [reason.partition(":")[0] for _, reason in report.failed] == ["Attachment tool.exe"]
    assert store.text("a.eml").count("Agenda à suivre.") == 1
    hit = best(store, "walrus")
    assert (hit.page, hit.headings) == (2, ("Réunion", "Attachment lease.pdf"))
    assert hit.attributes == {"from": "ines@example.com", "date": "2026-03-02"}
    assert best(store, "herons").headings[-1] == "Earlier"


def test_the_plain_body_serves_when_the_html_has_no_text(store, tmp_path):
    mail = message(body="The code is 4471.")
    mail.add_alternative('<img src="cid:1">', subtype="html")
    assert read(store, tmp_path / "a.eml", bytes(mail)).endswith("The code is 4471.")


def test_a_memo_is_not_an_email(store, tmp_path):
    memo = "To: Staff\nFrom: Ines\nSubject: Move\nRoom: B12\n\nWe move in May."
    assert read(store, tmp_path / "a.txt", memo) == memo


def test_a_mailbox(store, tmp_path):
    mails = (message("One", "Herons."), message("Two", "From 1 January 2025 on:\nNote: coots."))
    read(
        store,
        tmp_path / "a.mbox",
        b"".join(b"From x Mon Mar  2 10:00:00 2026\n" + bytes(m) + b"\n" for m in mails),
    )
    assert best(store, "coots").headings == ("Two",)


def test_emails_nested_past_the_limit_are_named(store, tmp_path):
    mail = message()
    for _ in range(12):
        inner, mail = mail, message()
        mail.add_attachment(inner)
    assert "more than 10 emails" in store.ingest(write(tmp_path / "a.eml", bytes(mail))).failed[0][1]
