"""Which models a store uses. Each is loaded once, when first needed."""

import threading
from dataclasses import dataclass

from bookwheel.errors import InputError, ModelError, WrongEmbedderError
from bookwheel.models.chat import Chat, CheckedChat, RemoteChat
from bookwheel.models.identity import difference, identify
from bookwheel.models.interfaces import CheckedEmbedder, CheckedReranker, Embedder, Reranker
from bookwheel.models.local import LocalEmbedder, LocalReranker
from bookwheel.models.remote import RemoteEmbedder
from bookwheel.records import EmbedderIdentity, StoreRecord
from bookwheel.settings import Settings, require_choice


@dataclass(frozen=True)
class Preset:
    embedder: str
    reranker: str | None


_ENGLISH_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
DEFAULT_PRESET = "fast"
PRESETS = {
    "fast": Preset("ibm-granite/granite-embedding-30m-english", _ENGLISH_RERANKER),
    "accurate": Preset("ibm-granite/granite-embedding-small-english-r2", _ENGLISH_RERANKER),
    "multilingual": Preset("ibm-granite/granite-embedding-107m-multilingual", None),
}
_ENGLISH_EMBEDDERS = {PRESETS["fast"].embedder, PRESETS["accurate"].embedder}


def check_preset(preset: str | None) -> str | None:
    if preset is not None:
        require_choice("The preset", preset, tuple(PRESETS))
    return preset


def reads_only_english(store: StoreRecord) -> bool:
    return store.embedder.name in _ENGLISH_EMBEDDERS


class ModelCache:
    def __init__(
        self,
        settings: Settings,
        embedder: Embedder | str | None,
        reranker: Reranker | str | None,
        chat: Chat | None,
    ) -> None:
        self._settings = settings
        embedder = _embedder_from(settings) if embedder is None else embedder
        reranker = settings.reranker if reranker is None else reranker
        self._chosen_embedder = embedder if isinstance(embedder, str) else CheckedEmbedder(embedder)
        self._chosen_reranker = reranker if isinstance(reranker, str) else CheckedReranker(reranker)
        self._chat = None if chat is None else CheckedChat(chat)
        self._embedders: dict[tuple[str, str], CheckedEmbedder] = {}
        self._rerankers: dict[str, CheckedReranker] = {}
        self._identities: dict[CheckedEmbedder, EmbedderIdentity] = {}
        self._verified: dict[EmbedderIdentity, CheckedEmbedder] = {}
        self._loading = threading.Lock()

    def identity_for_new_store(self, preset: str) -> EmbedderIdentity:
        embedder = self._embedder(self._chosen_embedder or PRESETS[preset].embedder)
        if embedder not in self._identities:
            self._identities[embedder] = identify(embedder)
            self._verified[self._identities[embedder]] = embedder
        return self._identities[embedder]

    @property
    def has_chosen_embedder(self) -> bool:
        return bool(self._chosen_embedder)

    def warm_up(self, preset: str) -> None:
        self.identity_for_new_store(preset)
        self.reranker(preset)

    def embedder(self, store: StoreRecord) -> CheckedEmbedder:
        """The store's own embedder. Any other is refused."""
        wanted = store.embedder
        if wanted not in self._verified:
            if not (self._chosen_embedder or wanted.loadable):
                raise _mismatch(store, "that is a remote or custom embedder which is not set now")
            choice = self._chosen_embedder or wanted.name
            embedder = self._embedder(choice, wanted.revision if choice == wanted.name else "")
            if problem := difference(embedder, wanted):
                raise _mismatch(store, problem)
            self._verified[wanted] = embedder
        return self._verified[wanted]

    def reranker(self, preset: str) -> CheckedReranker | None:
        choice = self._chosen_reranker or PRESETS.get(preset, PRESETS[DEFAULT_PRESET]).reranker
        if not isinstance(choice, str):
            return choice
        with self._loading:
            if choice not in self._rerankers:
                self._rerankers[choice] = CheckedReranker(LocalReranker(choice, self._settings))
            return self._rerankers[choice]

    @property
    def has_chat(self) -> bool:
        """Half of the settings count, so that a missing one is reported."""
        return bool(self._chat or self._settings.chat or self._settings.chat_url)

    def chat(self) -> CheckedChat:
        settings = self._settings
        if self._chat is None:
            if not (settings.chat and settings.chat_url):
                raise InputError(
                    "This needs a chat model. Set BOOKWHEEL_CHAT_URL to an OpenAI-compatible endpoint, and "
                    "BOOKWHEEL_CHAT to its model's name."
                )
            key, seconds = settings.chat_key, int(settings.chat_seconds)
            self._chat = CheckedChat(
                RemoteChat(settings.chat_url, settings.chat, api_key=key, timeout=seconds)
            )
        return self._chat

    def _embedder(self, choice: CheckedEmbedder | str, revision: str = "") -> CheckedEmbedder:
        if not isinstance(choice, str):
            return choice
        with self._loading:
            if (choice, revision) not in self._embedders:
                loaded = CheckedEmbedder(LocalEmbedder(choice, self._settings, revision), loadable=True)
                loaded = self._embedders.setdefault((choice, loaded.revision), loaded)
                self._embedders[choice, revision] = loaded
            return self._embedders[choice, revision]


def _embedder_from(settings: Settings) -> Embedder | str:
    if not settings.embedder_url:
        return settings.embedder
    if not settings.embedder:
        raise InputError(
            "BOOKWHEEL_EMBEDDER_URL is set, so BOOKWHEEL_EMBEDDER must name the endpoint's model."
        )
    return RemoteEmbedder(
        settings.embedder_url,
        settings.embedder,
        api_key=settings.embedder_key,
        query_prefix=settings.embedder_query_prefix,
        document_prefix=settings.embedder_document_prefix,
        max_tokens=int(settings.embedder_tokens),
        batch_size=int(settings.embedder_batch),
    )


def _mismatch(store: StoreRecord, problem: str) -> ModelError:
    return WrongEmbedderError(
        f"The store {store.name!r} was indexed with {store.embedder.name}, but {problem}. Use that embedder "
        "(embedder=, or BOOKWHEEL_EMBEDDER), or change it with `bookwheel reindex`.",
        store.name or store.id,
    )
