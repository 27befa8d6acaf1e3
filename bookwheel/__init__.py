"""A self-hosted knowledge base for AI agents. Everything public is imported from here."""

from bookwheel.errors import BookwheelError, InputError, ModelError, NotFoundError, StorageError
from bookwheel.library import Library, Store
from bookwheel.models.interfaces import Embedder, Reranker
from bookwheel.models.remote import RemoteEmbedder
from bookwheel.records import Document, DocumentInfo, Explanation, Hit, Report, StoreInfo

__version__ = "0.1.0"

__all__ = [
    "BookwheelError",
    "Document",
    "DocumentInfo",
    "Embedder",
    "Explanation",
    "Hit",
    "InputError",
    "Library",
    "ModelError",
    "NotFoundError",
    "RemoteEmbedder",
    "Report",
    "Reranker",
    "StorageError",
    "Store",
    "StoreInfo",
]
