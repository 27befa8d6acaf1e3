"""All the items that a response follows, from the request and from stored responses."""

import json
from contextlib import suppress
from functools import lru_cache

from bookwheel.api.errors import UnknownResponseError
from bookwheel.api.limits import BODY_BYTES
from bookwheel.api.responses.body import MOST_ITEMS, Item, NewResponse, Reference
from bookwheel.api.responses.output import Json, new_id, response_of, visible_item
from bookwheel.errors import InputError, NotFoundError
from bookwheel.library import Library


class Conversation:
    """`sources` has the passages that its items may repeat, so that the items can be erased with them."""

    def __init__(self, library: Library, body: NewResponse) -> None:
        self.items: list[Json] = []
        self.sources: list[Json] = []
        self._size, self._record = 0, lru_cache(16)(library.responses().get)
        if body.previous_response_id is not None:
            self._go_on_from(body.previous_response_id)
        for item in body.input:
            if isinstance(item, Reference):
                self._add_referred(item.id)
            else:
                self._add(_kept(item))

    def _go_on_from(self, response: str) -> None:
        """A record has the whole conversation, so deleting one does not break those after it."""
        try:
            record = self._record(response)
        except NotFoundError as error:
            raise UnknownResponseError(str(error)) from None
        self.sources += record["sources"]
        for item in record["input"] + record["response"]["output"]:
            self._add(item)

    def _add_referred(self, wanted: str) -> None:
        with suppress(NotFoundError):
            record = self._record(response_of(wanted))
            for place, item in enumerate(record["response"]["output"], len(record["input"])):
                if item["id"] == wanted:
                    self._add_sources([each for each in record["sources"] if each["place"] <= place])
                    return self._add(item | {"id": new_id("item")})
        raise NotFoundError(
            f"No stored response of this key has the item {wanted[:80]!r}. Send the item itself."
        )

    def _add_sources(self, sources: list[Json]) -> None:
        known = {(each["store"], each["file"], *each["lines"]) for each in self.sources}
        new = (each for each in sources if (each["store"], each["file"], *each["lines"]) not in known)
        self.sources += [each | {"place": len(self.items)} for each in new]

    def _add(self, item: Json) -> None:
        self.items.append(visible_item(item, []))
        self._size += len(json.dumps(self.items[-1]))
        if len(self.items) > MOST_ITEMS or self._size > BODY_BYTES:
            raise InputError(
                f"A conversation may have {MOST_ITEMS:,} items and {BODY_BYTES >> 20} MB. Begin anew."
            )


def _kept(item: Item) -> Json:
    kept = {"id": new_id("item"), "status": "completed", **item.model_dump()}
    if kept.get("role") == "assistant":
        kept["content"] = [part | {"type": "output_text", "annotations": []} for part in kept["content"]]
    return kept | {"summary": []} if item.type == "reasoning" else kept
