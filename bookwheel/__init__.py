"""A self-hosted knowledge base for AI agents. Everything public is imported from here."""

from bookwheel.agent.tools import Tools
from bookwheel.client import Client
from bookwheel.errors import BookwheelError, InputError, ModelError, NotFoundError, StorageError
from bookwheel.library import Library, Store
from bookwheel.memory.memory import Memory
from bookwheel.memory_records import Confirmation, Recollection, Turn
from bookwheel.models.chat import Chat, RemoteChat
from bookwheel.models.interfaces import Embedder, Reranker
from bookwheel.models.remote import RemoteEmbedder
from bookwheel.oversight_records import Erasure, LoggedQuery
from bookwheel.records import (
    Answer,
    Citation,
    Document,
    DocumentInfo,
    Explanation,
    Feedback,
    Findings,
    Hit,
    Report,
    SourceInfo,
    StoreInfo,
)

__version__ = "0.1.0"

__all__ = [
    "Answer",
    "BookwheelError",
    "Chat",
    "Citation",
    "Client",
    "Confirmation",
    "Document",
    "DocumentInfo",
    "Embedder",
    "Erasure",
    "Explanation",
    "Feedback",
    "Findings",
    "Hit",
    "InputError",
    "Library",
    "LoggedQuery",
    "Memory",
    "ModelError",
    "NotFoundError",
    "Recollection",
    "RemoteChat",
    "RemoteEmbedder",
    "Report",
    "Reranker",
    "SourceInfo",
    "StorageError",
    "Store",
    "StoreInfo",
    "Tools",
    "Turn",
]
