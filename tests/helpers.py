"""Stand-in models, and files made on the spot."""

import os
import re
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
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


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_pdf(path, *pages, **options):
    """Each page is a list of lines: text, or (text, type size). None makes a page that is only a drawing."""
    canvas = Canvas(str(path), **options)
    for lines in pages:
        y = 780
        if lines is None:
            canvas.rect(100, 100, 300, 500, fill=1)
        for line in lines or ():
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
