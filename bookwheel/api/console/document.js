// How one document was cut into passages.

import { get, path } from "./api.js";
import { button, growing, h, notice, tag } from "./dom.js";
import { address, labels, place, storeName } from "./format.js";
import { openSource } from "./source.js";
import { passage, trail } from "./text.js";

export async function documentView(store, id) {
  const route = path`vector_stores/${store.id}/files/${id}`;
  const file = await get(route);
  const source = { vector_store_id: store.id, file_id: id, filename: file.filename };

  async function next(position) {
    const page = await get(`${route}/passages?limit=50&position=${position}`);
    return [page.data.map((each, n) => card({ ...source, ...each }, position + n + 1)), page.has_more];
  }

  const sizes = `Passages of up to ${file.chunking_strategy.static.max_chunk_size_tokens} tokens. Each is found and cited on its own.`;
  return h("section.stack", {}, [
    h("div", {}, [
      h("a.quiet", { href: address("files", { store: store.id }) }, "← ", h("bdi", {}, storeName(store))),
      h("h1", {}, h("bdi", {}, file.filename)),
      h("p.quiet", {}, sizes),
    ]),
    h(
      "div.tags",
      {},
      labels(file).map((label) => tag(label)),
    ),
    [file.last_error?.message, ...file.warnings].map((text) => text && notice(text)),
    await growing(h("ol.cards"), next),
  ]);
}

function card(cited, number) {
  const open = button(".link", `Passage ${number}`, () => openSource(cited));
  return h("li.card", {}, [
    h("header", {}, open, h("span.quiet", {}, place(cited))),
    trail(cited.headings),
    passage(cited.text),
  ]);
}
