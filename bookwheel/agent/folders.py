"""An overview of many documents by folder."""

from collections.abc import Sequence

from bookwheel.agent.results import ListedFolder, date_of, shared_start
from bookwheel.storage.catalogue.documents import DocumentName

_TITLES = 3


def folders_of(documents: Sequence[DocumentName]) -> list[ListedFolder]:
    """The folders right inside the one that holds them all, and that one for its own files. Largest first."""
    shared = sum(len(name) + 1 for name in shared_start(each.name.split("/")[:-1] for each in documents))
    folders: dict[str, list[DocumentName]] = {}
    for document in documents:
        end = document.name.find("/", shared) + 1 or shared
        folders.setdefault(document.name[:end], []).append(document)
    return [_listed(*each) for each in sorted(folders.items(), key=lambda each: (-len(each[1]), each[0]))]


def _listed(folder: str, documents: list[DocumentName]) -> ListedFolder:
    dates = sorted({date for document in documents if (date := date_of(document.attributes))})
    spread = documents[:: max(1, len(documents) // _TITLES)][:_TITLES]
    return ListedFolder(
        folder=folder[-200:],
        documents=len(documents),
        titles=[document.title[:60] or document.name[len(folder) :][-60:] for document in spread],
        dates=dates[:1] + dates[1:][-1:] or None,
    )
