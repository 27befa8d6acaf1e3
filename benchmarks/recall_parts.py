"""What each part of recall is worth on dialogues: the score without it. Reranking is off throughout.

Usage: python benchmarks/recall_parts.py FOLDER
"""

import sys
import tempfile
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import score
from bookwheel import Library
from bookwheel.memory import lifts, recall, speakers

WITHOUT = {
    "nothing": nullcontext(),
    "neighbours": patch.multiple(lifts, NEIGHBOURS=dict.fromkeys(lifts.NEIGHBOURS, 0), ANSWER=0),
    "thread": patch.object(lifts, "THREAD", 0),
    "speaker": patch.object(speakers, "about", lambda question, _: (set(), question)),
    "dates": patch.object(recall, "periods", lambda *_: []),
}

if __name__ == "__main__":
    options = Namespace(data=Path(sys.argv[1]), split="test", limit=None, search={"rerank": False})
    with tempfile.TemporaryDirectory() as home, Library(home) as library:
        for part, left_out in WITHOUT.items():
            with left_out:
                print(f"Without {part}: {score.dialogue(library, options, score.Stopwatch())['score']:.1f}")
