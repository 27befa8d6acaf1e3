"""What each part of recall is worth on dialogues: the score without it. Reranking is off throughout.

Usage: python benchmarks/recall_parts.py FOLDER [KEY=VALUE...]

The folder is a data set of dialogues, and each KEY=VALUE leaves out questions, as in `bookwheel eval --skip`.
"""

import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

from bookwheel.eval import datasets, runs
from bookwheel.eval.subject import prepared
from bookwheel.memory import neighbours, recall, speakers, timing
from bookwheel.retrieval import query

WITHOUT = {
    "nothing": nullcontext(),
    "neighbours": patch.multiple(neighbours, AROUND=0, ANSWER=0, PROMPT=0, LONG_REPLY=0),
    "thread": patch.object(neighbours, "THREAD", 0),
    "speaker": patch.object(speakers, "about", lambda question, *_: (set(), question)),
    "the speaker's own ranking": patch.object(recall, "OWN_BEST", 0),
    "turns about the listener": patch.object(recall, "ABOUT_THE_LISTENER", 0),
    "turns that say when": patch.object(timing, "SAYS_WHEN", 0),
    "dates": patch.object(query, "find_periods", lambda *_: []),
}

if __name__ == "__main__":
    data = datasets.load(Path(sys.argv[1]), skip=dict(pair.split("=") for pair in sys.argv[2:]))
    with prepared(data, None, None, None, None) as subject:
        for part, left_out in WITHOUT.items():
            with left_out:
                found = runs.evaluate(subject, ["hybrid"], 10, 1000, None).last.metrics["recall"].value
            print(f"Without {part}: {found:.1%}")
