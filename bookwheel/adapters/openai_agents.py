"""A session for the OpenAI Agents SDK. Its `Session` is a protocol, so nothing of the SDK is imported."""

import asyncio
from typing import Any

from bookwheel.memory.memory import Memory


class BookwheelSession:
    """Keeps an agent's history as the thread `session_id`, where `recall` finds what was said."""

    def __init__(self, memory: Memory, session_id: str, session_settings: Any = None) -> None:
        self.session_id, self.session_settings = session_id, session_settings
        self._memory, self._log = memory, memory.item_log(session_id)

    async def get_items(self, limit: int | None = None) -> list[Any]:
        most = getattr(self.session_settings, "limit", None) if limit is None else limit
        return await asyncio.to_thread(self._log.items, most)

    async def add_items(self, items: list[Any]) -> None:
        await asyncio.to_thread(self._log.extend, items)

    async def pop_item(self) -> Any:
        return await asyncio.to_thread(self._log.pop)

    async def clear_session(self) -> None:
        await asyncio.to_thread(self._memory.clear, self.session_id)
