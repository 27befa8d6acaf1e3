"""Stand-in models, and files made on the spot."""

import io
import os
import re
import shutil
import subprocess
import sys
import zipfile
import zlib
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from bookwheel import Document

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "data" / "docs"
MODES = ["hybrid", "keyword", "vector"]
SMALL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


class WordEmbedder:
    """Hashes words into a vector, and notes what it was given. A token is a word, or 8 letters of one."""

    def __init__(self, dimensions=64, seed=0, name="words", max_tokens=512):
        self.dimensions, self.seed, self.name, self.max_tokens = dimensions, seed, name, max_tokens
        self.seen = []
        self.before_embedding = lambda texts: None

    def count_tokens(self, text):
        return len(re.findall(r"\S{1,8}", text))

    def embed_documents(self, texts):
        self.before_embedding(texts)
        self.seen += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        vector = np.zeros(self.dimensions)
        for word in re.findall(r"\w+", text.lower()):
            digest = zlib.crc32(f"{self.seed}{word}{self.seed}".encode())
            vector[digest // 2 % self.dimensions] += 1 if digest % 2 else -1
        return vector


class WordReranker:
    def score(self, query, texts):
        wanted = set(re.findall(r"\w+", query.lower()))
        return [16 * len(wanted & set(re.findall(r"\w+", t.lower()))) / (len(wanted) or 1) - 8 for t in texts]


def notes(*texts, **named):
    """Documents named by their keyword, or by their position."""
    return [Document(name, text) for name, text in ({str(n): t for n, t in enumerate(texts)} | named).items()]


def names(hits):
    return [hit.name for hit in hits]


def texts(found):
    return [each.text for each in found]


def day(n):
    """Of January 2026."""
    return datetime(2026, 1, n, tzinfo=UTC)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def write_pdf(path, *pages, **options):
    """Each page is a list of lines: text, or (text, type size). Or it is a picture."""
    canvas = Canvas(str(path), **options)
    for lines in pages:
        y = 780
        if isinstance(lines, Image.Image):
            canvas.drawImage(ImageReader(lines), 0, 400, 590, 400, preserveAspectRatio=True)
        for line in lines if isinstance(lines, list) else ():
            text, size = (line, 11) if isinstance(line, str) else line
            y -= size * 1.3
            canvas.setFont("Helvetica", size)
            canvas.drawString(60, y, text)
        canvas.showPage()
    canvas.save()
    return path


def python(code, *arguments, **options):
    """Start a process that can import these helpers."""
    path = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": path}, text=True, **options)


def optional(module, extra):
    """Skip a test whose extra is absent, unless the run must have them all."""
    if os.environ.get("REQUIRE_EXTRAS"):
        return __import__(module)
    return pytest.importorskip(module, reason=f"needs the extra: pip install '.[{extra}]'")


def counts(report):
    return report.added, report.updated, report.unchanged, report.removed, len(report.failed)


def best(store, query):
    return store.search(query, mode="keyword")[0]


def read(store, file, content=None, **options):
    """Ingest a file that must read without a failure, and give its text."""
    report = store.ingest(file if content is None else write(file, content), **options)
    assert report.failed == [], report.failed
    return store.text(file.name)


def read_all(store, folder, files):
    """As `read`, for the contents of several files by their paths."""
    for name, content in files.items():
        write(folder / "docs" / name, content)
    assert store.ingest(folder / "docs").failed == []
    return [store.text(f"docs/{name}") for name in files]


def picture(*lines, size=(900, 300)):
    """Black text on white, as a scanner would give it."""
    image = Image.new("RGB", size, "white")
    for n, line in enumerate(lines):
        ImageDraw.Draw(image).text((40, 40 + 60 * n), line, "black", ImageFont.load_default(40))
    return image


def system_file(path, package):
    """A program or font that cannot come from pip."""
    return shutil.which(path) or (path if Path(path).exists() else lacking(package))


def lacking(package):
    (pytest.fail if os.environ.get("REQUIRE_EXTRAS") else pytest.skip)(f"needs the system package {package}")
