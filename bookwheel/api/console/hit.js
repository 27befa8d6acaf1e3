// One hit: its passage, why it ranked where it did, and marks for right and wrong.

import { path, post } from "./api.js";
import { button, h, tag, toast } from "./dom.js";
import { labels, place } from "./format.js";
import { openSource } from "./source.js";
import { passage, trail } from "./text.js";

const STAGES = [
  ["keyword", "Keywords", "BM25 of the marked words", "not among the best by keyword"],
  ["vector", "Meaning", "cosine with the query", "not among the best by meaning"],
  ["fused", "Fused", "the two together, from 0 to 1, with any boosts"],
  ["rerank", "Reranker", "higher if it reads as an answer", "not read by the cross-encoder"],
  ["blended", "Blended", "what the hits are ordered by"],
];

export function hitCard(hit, query, storeName) {
  const { explanation, score } = hit;
  const why = reasons(hit);
  const toggle = button(
    ".plain",
    "Why this rank?",
    () => (toggle.ariaExpanded = !(why.hidden = !why.hidden)),
  );
  toggle.ariaExpanded = false;
  const strength = score >= 0.5 ? ".good" : score >= 0.3 ? ".warn" : "";
  const tags = [storeName, ...labels(hit)].filter(Boolean);
  return h("li.card", {}, [
    h("header", {}, [
      button(".link", h("bdi", {}, hit.filename), () => openSource(hit)),
      h("span.quiet", {}, place(hit)),
      hit.url && h("a", { href: hit.url, target: "_blank", rel: "noopener noreferrer" }, "Original"),
      hit.stale && h("span.tag.warn", { title: "Its file has changed, and could not be read" }, "Out of date"),
      h(`span.tag.score${strength}`, { title: "Above 0.5, it is about what was asked" }, score.toFixed(2)),
    ]),
    trail(hit.headings),
    passage(hit.content[0].text, explanation.matches, hit.headings),
    h(
      "footer",
      {},
      toggle,
      tags.map((text) => tag(text)),
      marks(hit, query),
    ),
    why,
  ]);
}

function reasons({ explanation, score }) {
  const row = (name, value, meaning) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, name),
      h("td", {}, value?.toFixed(2) ?? "–"),
      h("td.quiet", {}, meaning),
    );
  const repeat = explanation.near_duplicate ? "; lowered, as it repeats a better hit" : "";
  return h("table.why", { hidden: true }, [
    STAGES.map(([stage, name, meaning, absent]) =>
      row(name, explanation[stage], explanation[stage] == null ? absent : meaning),
    ),
    row("Score", score, `above 0.5 it is about what was asked, and below 0.3 it is not${repeat}`),
  ]);
}

function marks({ vector_store_id: store, file_id, start, end }, query) {
  async function mark(relevant) {
    try {
      await post(path`vector_stores/${store}/feedback`, { query, file_id, start, end, relevant });
      [right.ariaPressed, wrong.ariaPressed] = [relevant, !relevant];
      toast("Noted. bookwheel eval and bookwheel tune use these marks.");
    } catch (error) {
      toast(error.message);
    }
  }
  const right = button(".right", "Right", () => mark(true), { "aria-pressed": "false" });
  const wrong = button(".wrong", "Wrong", () => mark(false), { "aria-pressed": "false" });
  return h("span.marks", { role: "group", "aria-label": "Does it answer the query?" }, right, wrong);
}
