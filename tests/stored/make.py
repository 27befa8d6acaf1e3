"""Make the stored library of the present format: python tests/stored/make.py FOLDER

Run it once, when a format is added, and never replace an older format's files. FOLDER's path is kept in them.
"""

import shutil
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from bookwheel import Document, Library, Turn  # noqa: E402
from bookwheel.storage.embedded.schema import FORMAT  # noqa: E402
from helpers import WordEmbedder, WordReranker, day, write  # noqa: E402
from servers import Endpoint, Server  # noqa: E402


def fill(folder):
    with Endpoint() as endpoint, Server(folder, **endpoint.settings) as server:
        store = server.admin.store(name="uploads", metadata={"team": "birds"})
        server.admin.index(store, "voles.txt", "Voles dig in the bank.", attributes={"n": 1})
        key = server.command("keys", "create", "reader", "--read", "uploads")["key"]
    with Library(server.home, embedder=WordEmbedder(), reranker=WordReranker()) as library:
        notes, memory = library.store("notes"), library.memory("user/ines")
        notes.ingest(write(folder / "docs/heron.md", "# Herons\n\nHerons nest by the weir.").parent)
        notes.add([Document("otter", "Otters eat shellfish.", attributes={"year": 2026, "wild": True})])
        notes.mark("otters", notes.search("otters")[0])
        memory.remember("Stand-up is at 09:00.", key="standup", at=day(1))
        memory.remember("Stand-up is at 10:30.", key="standup", at=day(5))
        memory.record([Turn("Ines", "I adopted a cat.", day(2), "m1")], thread="chat")
        library.backup(HERE / f"backup-{FORMAT}.zip")
    write(server.home / "key.txt", key)
    shutil.make_archive(str(HERE / f"library-{FORMAT}"), "zip", server.home)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    fill(Path(sys.argv[1]))
