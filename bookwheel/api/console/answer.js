// An answer as it is written, with citations that open their sources.

import { events } from "./api.js";
import { button, fill, h, notice, tag } from "./dom.js";
import { place } from "./format.js";
import { openSource } from "./source.js";
import { plain, table } from "./text.js";

const QUOTED_ROWS = /^\s*“(\|.*\|\n\|.*\|)”$/;

function shown(delta) {
  const [, rows] = delta.match(QUOTED_ROWS) ?? [];
  return rows ? table(rows) : delta;
}

export async function answer(results, input, tool, signal) {
  const [text, sources, numbers] = [plain(), h("ol.sources"), new Map()];
  const card = h("article.card.answer", { "aria-label": "Answer" }, text, sources);

  function cite(citation) {
    const { vector_store_id, file_id, filename, start, end, supported } = citation;
    const [key, open] = [[vector_store_id, file_id, start, end].join(), () => openSource(citation)];
    if (!numbers.has(key)) {
      const name = button(".link", h("bdi", {}, filename), open);
      numbers.set(key, sources.appendChild(h("li", {}, name, h("span.quiet", {}, place(citation)))));
    }
    const entry = numbers.get(key);
    if (!supported && !entry.querySelector(".tag")) entry.append(tag("may not say this", ".warn"));
    const number = String([...numbers.keys()].indexOf(key) + 1);
    text.append(button(".citation", number, open, { "aria-label": `Source ${number}: ${filename}` }));
  }

  const body = { input, tools: [{ type: "file_search", ...tool }], stream: true, store: false };
  for await (const event of events("responses", body, signal)) {
    if (!results.isConnected) break; // which stops the model
    if (event.type === "response.output_text.delta") text.append(shown(event.delta));
    if (event.type === "response.output_text.annotation.added") cite(event.annotation);
    if (event.type === "response.failed") throw new Error(event.response.error.message);
    if (event.type === "response.completed") return card;
    if (event.type === "response.incomplete") return [card, notice("The model did not finish its answer.")];
    if (text.firstChild && !card.isConnected && !signal.aborted) fill(results, card).ariaBusy = null;
  }
  throw new Error("The answer broke off.");
}
