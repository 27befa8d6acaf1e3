"""Zip archives and Outlook's messages, and the limits that they share with email."""

import io
from email.message import EmailMessage

import compressed_rtf
import docx

from helpers import best, write, write_pdf, zipped
from outlook_files import compound_file, properties

CODE = "class Cart:\n    def total(self):\n        return 1"


def test_an_archive_is_read_as_its_folder_would_be(store, tmp_path):
    docx.Document().add_paragraph("Coots dive.").part.save(word := io.BytesIO())
    files = {
        "../../up.txt": "Voles dig.",
        "app\\cart.py": CODE,
        "app/.gitignore": "build/\n",
        "app/production.env": "region=north\npassword=patience\n",
        "inner.zip": zipped(
            {"lease.pdf": write_pdf(tmp_path / "b.pdf", ["Cover."], ["Walrus."]).read_bytes()}
        ),
        "letter.zip": word.getvalue(),
        "tool.exe": b"\0\1\2\3" * 50,
        **dict.fromkeys(["app/build/a.txt", ".git/config", "__MACOSX/a.txt", ".env", "a.txt~"], "Clutter."),
    }
    report = store.ingest(write(tmp_path / "in/here/a.zip", zipped(files)))
    text = store.text("a.zip")
    assert [reason.partition(":")[0] for _, reason in report.failed] == ["File tool.exe"]
    assert ["backup" in report.warnings[0][1], "masked" in report.warnings[1][1]] == [True, True]
    assert CODE in text and "region=north" in text and "Coots dive." in text
    assert "patience" not in text and "Clutter" not in text
    assert best(store, "voles").headings == ("File up.txt",) and not (tmp_path / "up.txt").exists()
    assert (best(store, "walrus").page, best(store, "walrus").headings) == (
        2,
        ("File inner.zip", "File lease.pdf"),
    )
    assert "north" not in best(store, "cart").text


def test_the_limits_hold_across_mail_and_archives(store, tmp_path):
    deep = b"Herons."
    for _ in range(6):
        mail = EmailMessage()
        mail.add_attachment(zipped({"a.eml": deep}), "application", "zip", filename="a.zip")
        deep = bytes(mail)
    half = zipped({"a.bin": b"%PDF-1" + bytes(33 * 2**20)})
    write(tmp_path / "docs/1.eml", deep)
    write(tmp_path / "docs/2.zip", zipped({"a.txt": "Coots.", "b.zip": half, "c.zip": half}))
    write(tmp_path / "docs/3.zip", half[:200])
    reasons = [reason for _, reason in sorted(store.ingest(tmp_path / "docs").failed)]
    assert "more than 10 emails or archives" in reasons[0]
    assert "limit" not in reasons[1] and reasons[2].startswith(
        "File c.zip: File a.bin: Unpacking it would pass"
    )
    assert "damaged archive" in reasons[3]
    assert "Coots." in store.text("docs/2.zip")


def test_an_outlook_message_reads_as_an_email_does(store, tmp_path):
    earlier = properties({0x37: "Earlier", 0x1009: compressed_rtf.compress(rb"{\rtf1\ansi Herons.\par}")}, 24)
    own = {0x37: "Lift", 0xC1A: "Ines", 0xC1F: "ines@example.com", 0x39: 134117352 * 10**9, 0x1000: "Plain."}
    attachments = [
        properties({0x3707: "production.env", 0x3701: b"password=patience"}, 8),
        properties({0x3001: "Earlier"}, 8) | {"__substg1.0_3701000D": earlier},
        properties({0x3707: "logo.png", 0x3701: b"x", 0x370E: "image/png", 0x3712: "1"}, 8),
        properties({0x3707: "linked.docx"}, 8),
    ]
    message = properties(own | {0x1013: "<p>Due <s>Monday</s> in Köln".encode()}, 32)
    message["__recip_version1.0_#00000000"] = properties({0x3001: "Tom", 0x3003: "/o=Org/cn=1", 0xC15: 1}, 8)
    message |= {f"__attach_version1.0_#{n:08}": each for n, each in enumerate(attachments)}
    report = store.ingest(write(tmp_path / "noextension", compound_file(message)))
    assert [reason.partition(":")[0] for _, reason in report.failed] == ["Attachment linked.docx"]
    assert store.text("noextension").split("\n\n")[:5] == [
        "Lift",
        'From: "Ines" <ines@example.com>\nTo: Tom\nDate: Thu, 01 Jan 2026 10:00:00 +0000',
        "Due [struck out: Monday] in Köln",
        "Attachment production.env",
        "password=[masked]",
    ]
    hit = best(store, "herons")
    assert (hit.headings, hit.attributes["date"]) == (("Lift", "Attachment Earlier", "Earlier"), "2026-01-01")
    [(_, reason)] = store.ingest(write(tmp_path / "cut.msg", compound_file(message)[:700])).failed
    assert "damaged" in reason
