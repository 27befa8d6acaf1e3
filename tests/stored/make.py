"""Make the stored libraries of the present format: python tests/stored/make.py FOLDER

Run it once, when a format is released, and never replace an older format's files. FOLDER's path is kept in
them. It needs PostgreSQL's programs on the PATH.
"""

import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from bookwheel import Document, Library, Turn  # noqa: E402
from bookwheel.storage.embedded.schema import FORMAT  # noqa: E402
from databases import Cluster  # noqa: E402
from helpers import WordEmbedder, WordReranker, day, write  # noqa: E402
from servers import Endpoint, Server  # noqa: E402


def opened(home):
    return Library(home, embedder=WordEmbedder(), reranker=WordReranker())


def fill(folder, home):
    """Gives the secret of the key that it makes."""
    with Endpoint() as endpoint, Server(folder, home=home, **endpoint.settings) as server:
        store = server.admin.store(name="uploads", metadata={"team": "birds"})
        server.admin.index(store, "voles.txt", "Voles dig in the bank.", attributes={"n": 1})
        key = server.command("keys", "create", "reader", "--read", "uploads")["key"]
        tools = [{"type": "file_search", "vector_store_ids": ["uploads"]}]
        first = server.admin.call("POST", "/responses", {"input": "Where do voles dig?", "tools": tools})
        server.admin.call("POST", "/responses", {"input": "Thanks.", "previous_response_id": first["id"]})
    with opened(home) as library:
        notes, memory = library.store("notes"), library.memory("user/ines")
        notes.ingest(write(folder / "docs/heron.md", "# Herons\n\nHerons nest by the weir.").parent)
        notes.add([Document("otter", "Otters eat shellfish.", attributes={"year": 2026, "wild": True})])
        notes.mark("otters", notes.search("otters")[0])
        memory.remember("Stand-up is at 09:00.", key="standup", at=day(1))
        memory.remember("Stand-up is at 10:30.", key="standup", at=day(5))
        memory.record([Turn("Ines", "I adopted a cat.", day(2), "m1")], thread="chat")
        correct_with_an_earlier_date(library.memory("user/tomas"))
        notes.add([Document("gone", "A quokka was here. " * 500)])
        notes.search("quokka")
        notes.remove("gone")
    return key


def correct_with_an_earlier_date(memory):
    """In format 1, this could close every version of a fact."""
    oslo = memory.remember("Tomas lives in Oslo.")
    lima = memory.remember("Tomas lives in Lima.", supersedes=oslo.id)
    memory.remember("Tomas lives in Lima.", supersedes=lima.id, at=day(3))


def make_embedded(folder):
    home = folder / "library"
    write(home / "key.txt", fill(folder, home))
    shutil.make_archive(str(HERE / f"library-{FORMAT}"), "zip", home)
    with opened(home) as library:
        library.backup(HERE / f"backup-{FORMAT}.zip")


def make_postgres(folder):
    with Cluster() as cluster:
        url, copy = cluster.database(), folder / "postgres"
        write(copy / "key.txt", fill(folder, url))
        subprocess.run(["pg_dump", "--no-owner", "--file", copy / "dump.sql", url], check=True)
    shutil.make_archive(str(HERE / f"postgres-{FORMAT}"), "zip", copy)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    make_embedded(Path(sys.argv[1]))
    make_postgres(Path(sys.argv[1]))
