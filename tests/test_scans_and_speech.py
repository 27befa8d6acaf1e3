import subprocess
import wave

import pytest

from bookwheel import Library
from helpers import WordEmbedder, WordReranker, best, counts, optional, picture, read, system_file, write_pdf


@pytest.fixture
def mixed(tmp_path):
    return write_pdf(tmp_path / "mixed.pdf", ["Cover sheet"], picture("Deposit: 700 euros"))


def test_14_without_ocr_the_report_names_the_page_each_time(without_extras, store, mixed, tmp_path):
    for expected in [(1, 0, 0, 0, 1), (0, 0, 1, 0, 1)]:
        report = store.ingest(mixed)
        assert counts(report) == expected
        assert report.failed[0][1].startswith("Page 2 is scanned")
        assert report.failed[0][1].endswith("pip install '.[ocr]'")
    assert best(store, "cover").page == 1
    picture("Receipt").save(tmp_path / "a.png")
    for scan in (tmp_path / "a.png", write_pdf(tmp_path / "a.pdf", picture("Receipt"))):
        report = store.ingest(scan)
        assert counts(report) == (0, 0, 0, 0, 1)
        assert "[ocr]" in report.failed[0][1]


def test_14_once_ocr_is_installed_the_page_is_read(without_extras, home, store, mixed):
    store.ingest(mixed)
    without_extras()
    optional("rapidocr", "ocr")
    with Library(home, embedder=WordEmbedder(), reranker=WordReranker()) as library:
        assert counts(library.store("test").ingest(mixed)) == (0, 1, 0, 0, 0)
        hit = best(library.store("test"), "deposit")
    assert (hit.page, hit.text) == (2, "Deposit: 700 euros")


def test_pictures_at_any_rotation_and_of_several_pages(store, tmp_path):
    optional("rapidocr", "ocr")
    scan = picture("The ferry leaves at dawn.", "Bring your ticket.")
    turned = [scan.rotate(angle, expand=True, fillcolor="white") for angle in (90, 180, 270, 2)]
    scan.save(tmp_path / "a.tif", save_all=True, append_images=turned)
    assert " ".join(read(store, tmp_path / "a.tif").split()) == " ".join(
        ["The ferry leaves at dawn. Bring your ticket."] * 5
    )
    assert {hit.page for hit in store.search("ferry")} == {1, 2, 3, 4, 5}
    picture().save(tmp_path / "blank.jpg")
    assert "No text" in store.ingest(tmp_path / "blank.jpg").failed[0][1]


def write_sound(path, frames, rate=22_050):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(frames)
    return path


def test_without_the_audio_extra_the_report_names_it(without_extras, store, tmp_path):
    [(_, reason)] = store.ingest(write_sound(tmp_path / "a.wav", bytes(1000))).failed
    assert reason.endswith("pip install '.[audio]'")


def test_speech_is_cited_by_time(store, tmp_path):
    optional("av", "audio")

    def say(text):
        subprocess.run(
            [system_file("espeak-ng", "espeak-ng"), "-s", "140", "-w", tmp_path / "s.wav", text], check=True
        )
        with wave.open(str(tmp_path / "s.wav")) as spoken:
            return spoken.readframes(spoken.getnframes())

    silence = bytes(2 * 22_050 * 70)
    read(
        store,
        write_sound(
            tmp_path / "a.wav", say("Good morning, everyone.") + silence + say("The meeting is on Friday.")
        ),
    )
    assert best(store, "morning").seconds == 0
    assert 40 < best(store, "friday").seconds < 73
    assert store.documents()[0].passages == 2
