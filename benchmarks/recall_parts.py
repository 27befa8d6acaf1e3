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
from bookwheel.memory import recall, speakers
from bookwheel.retrieval import query

WITHOUT = {
    "nothing": nullcontext(),
    "neighbours": patch.multiple(recall, NEIGHBOURS=dict.fromkeys(recall.NEIGHBOURS, 0), ANSWER=0),
    "thread": patch.object(recall, "THREAD", 0),
    "speaker": patch.object(speakers, "about", lambda question, _: (set(), question)),
    "dates": patch.object(query, "find_periods", lambda *_: []),
}

if __name__ == "__main__":
    data = datasets.load(Path(sys.argv[1]), skip=dict(pair.split("=") for pair in sys.argv[2:]))
    with prepared(data, None, None, None, None) as subject:
        for part, left_out in WITHOUT.items():
            with left_out:
                found = runs.evaluate(subject, ["hybrid"], 10, 1000, None).last.metrics["recall"].value
            print(f"Without {part}: {found:.1%}")
