// Search and ask.

import { answer } from "./answer.js";
import * as api from "./api.js";
import { empty, field, fill, h, load, notice, select } from "./dom.js";
import { filterRows } from "./filters.js";
import { address, count, storeName } from "./format.js";
import { hitCard } from "./hit.js";

const RELEVANT = 0.3; // below this score, nothing relevant was found
const MODES = [
  ["hybrid", "Hybrid"],
  ["keyword", "Keyword"],
  ["vector", "Vector"],
];

export async function searchView(options) {
  const stores = (await api.stores()).filter((store) => store.status !== "expired");
  if (!stores.some((store) => store.file_counts.total)) {
    const add = h("a.button.primary", { href: address("files") }, "Add files");
    const command = ["Or give the server a folder to follow: ", h("code", {}, "bookwheel serve FOLDER")];
    return empty(
      "Nothing to search yet",
      "Drop in PDFs, Office files, web pages, notes or code.",
      add,
      command,
      api.scopeAdvice(),
    );
  }
  const names = new Map(stores.map((store) => [store.id, storeName(store)]));
  const query = h("input", { type: "search", "aria-label": "Query", required: true, "data-first": true });
  Object.assign(query, { value: options.q ?? "", placeholder: "Ask a question, or type some words" });
  const store = select([["", "All stores"], ...names], options.store, { onchange: again });
  const mode = select(MODES, options.mode, { onchange: again });
  const rerank = h("input", { type: "checkbox", checked: !options.plain, onchange: again });
  const filters = filterRows(options.filters, again);
  const results = h("section.results", { "aria-label": "Results" });
  const ask = h("button", { title: "Answer with citations" }, "Ask");
  let isQuestion = false;

  function again() {
    if (query.value.trim()) run();
  }

  function run() {
    const chosen = { q: query.value, store: store.value, mode: mode.value, plain: !rerank.checked };
    history.replaceState(null, "", address("search", { ...chosen, filters: filters.saved() }));
    const request = { filters: filters.value(), ranking_options: ranking(mode.value, rerank.checked) };
    const among = store.value ? [store.value] : null;
    if (isQuestion) {
      const tool = { ...request, vector_store_ids: among ?? [...names.keys()].slice(0, 100) };
      load(results, (signal) => answer(results, query.value, tool, signal));
    } else {
      const body = { ...request, query: query.value, vector_store_ids: among, explain: true };
      load(results, (signal) => hits(body, among || names.size === 1 ? null : names, signal));
    }
  }

  function onsubmit(event) {
    event.preventDefault();
    isQuestion = event.submitter === ask;
    run();
  }

  const bar = h("div.bar", {}, query, h("button.primary", {}, "Search"), ask);
  const settings = [
    field("Store", store),
    field("Mode", mode),
    h("label.check", {}, rerank, "Rerank"),
    filters.add,
  ];
  const box = h(
    "form.stack",
    { role: "search", onsubmit },
    bar,
    h("div.settings", {}, settings),
    filters.rows,
  );
  const files = stores.reduce((sum, each) => sum + each.file_counts.completed, 0);
  const pending = stores.reduce((sum, each) => sum + each.pending, 0);
  const toCome = pending ? `, with ${count(pending, "passage")} still to embed` : "";
  const held = `${count(files, "file")} in ${count(stores.length, "store")}${toCome}`;
  fill(results, empty(held, "Search lists the best passages. Ask puts an answer together, and cites them."));
  again();
  return h("div.page", {}, h("h1.unseen", {}, "Search"), box, results);
}

/** An answer's tool has no mode, but a weight of 0 does the same. */
function ranking(mode, rerank) {
  const weights = { embedding_weight: Number(mode === "vector"), text_weight: Number(mode === "keyword") };
  return { ranker: rerank ? "auto" : "none", hybrid_search: mode === "hybrid" ? null : weights };
}

async function hits(body, storeNames, signal) {
  const began = performance.now();
  const { data } = await api.post("search", body, signal);
  if (!data.length) {
    return empty(
      "Nothing found",
      body.filters ? "Try other words, or take a filter away." : "Try other words.",
    );
  }
  return [
    h(
      "p.quiet",
      { role: "status" },
      `${count(data.length, "passage")} in ${Math.round(performance.now() - began)} ms`,
    ),
    data[0].score < RELEVANT && notice("Nothing seems to answer this. These are the nearest passages."),
    h(
      "ol.cards",
      {},
      data.map((hit) => hitCard(hit, body.query, storeNames?.get(hit.vector_store_id))),
    ),
  ];
}
