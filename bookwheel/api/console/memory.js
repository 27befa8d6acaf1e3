// A namespace of memory: its facts and conversations, now or as of a date.

import { get, post, scopeAdvice } from "./api.js";
import { prompt } from "./dialogs.js";
import { button, empty, field, growing, h, load, select } from "./dom.js";
import { memoryCard, writeFact } from "./fact.js";
import { address, count, date } from "./format.js";

const PAGE = 100;
const KINDS = [
  ["fact", "Facts"],
  ["turn", "Conversations"],
];

export async function memoryView(options) {
  const { data: known } = await get("memories/namespaces");
  const namespace = options.namespace ?? known[0] ?? "default";
  const links = [...new Set([...known.slice(0, 500), namespace])].map((name) => {
    const attributes = {
      href: address("memory", { namespace: name }),
      "aria-current": name === namespace && "page",
    };
    return h("a", attributes, h("bdi", {}, name));
  });
  const other = button(".plain", "Another namespace", openAnother);
  const side = h("nav.side", { "aria-label": "Namespaces" }, h("h2", {}, "Namespaces"), links, other);
  if (
    !known.length &&
    !options.namespace &&
    !(await post("memories/facts", { namespace }).catch(() => null))
  ) {
    const open = button(".primary", "Open a namespace", openAnother);
    return empty("No memories yet", scopeAdvice(), open); // the key is not for the default namespace
  }
  return h("div.split", {}, side, namespaceView(namespace, options));
}

function openAnother() {
  const name = h("input", { required: true, placeholder: "user/ines" });
  const advice = h("p.quiet", {}, "A new one is created by its first fact.");
  const Open = () => (location.hash = address("memory", { namespace: name.value.trim() }));
  prompt("Open a namespace", [field("Name", name), advice], { Open });
}

function namespaceView(namespace, options) {
  const query = h("input", {
    type: "search",
    "aria-label": "Recall",
    placeholder: "What would an agent recall for…",
  });
  const kind = select(KINDS, options.kind, { onchange: refresh });
  const day = h("input", {
    type: "date",
    min: "1000-01-01",
    max: "9000-01-01",
    value: options.as_of,
    onchange: refresh,
  });
  const results = h("section.results", { "aria-label": "Memories", tabindex: -1 });
  query.value = options.q ?? "";

  async function listing(signal) {
    const as_of =
      day.value && day.validity.valid ? new Date(`${day.value}T23:59:59.999`).toISOString() : null;
    const found = await memories({ namespace, as_of }, query.value.trim(), kind.value, signal);
    if (!found.length) return nothing(kind.value, as_of || query.value.trim());
    const card = (memory) => memoryCard(memory, changed);
    const next = async (shown) => [found.slice(shown, shown + PAGE).map(card), shown + PAGE < found.length];
    const total = count(found.length, kind.value) + (as_of ? `, as of the end of ${date(as_of)}` : "");
    return [h("p.quiet", { role: "status" }, total), await growing(h("ul.cards"), next)];
  }

  function refresh() {
    history.replaceState(
      null,
      "",
      address("memory", { namespace, q: query.value, kind: kind.value, as_of: day.value }),
    );
    return load(results, listing);
  }

  /** The button that had the focus is gone afterwards. */
  const changed = () => void load(results, listing).then(() => results.focus({ preventScroll: true }));

  function onsubmit(event) {
    event.preventDefault();
    refresh();
  }

  load(results, listing);
  const add = button(".primary", "Add a fact", () => writeFact(namespace, null, changed));
  return h("section.stack", {}, [
    h("header.title", {}, h("h1", {}, h("bdi", {}, namespace)), add),
    h("form.stack", { role: "search", onsubmit }, [
      h("div.bar", {}, query, h("button", {}, "Recall")),
      h("div.settings", {}, field("Show", kind), field("As of", day)),
    ]),
    results,
  ]);
}

/** Best first for a query, and otherwise newest first. */
async function memories({ namespace, as_of }, query, kind, signal) {
  if (query) return (await post("memories/search", { namespace, as_of, query, kind, k: 20 }, signal)).data;
  if (kind === "fact") return (await post("memories/facts", { namespace, as_of }, signal)).data.reverse();
  const { data } = await post("memories/turns", { namespace }, signal);
  return data.filter((turn) => !as_of || new Date(turn.at) <= new Date(as_of)).reverse();
}

function nothing(kind, isNarrowed) {
  if (isNarrowed) return empty("Nothing found", "Try other words, or another date.");
  if (kind === "turn")
    return empty("No conversations yet", ["Programs keep them with ", h("code", {}, "memory.record"), "."]);
  return empty("No facts yet", [
    "Add one here, or give an agent the remember tool with ",
    h("code", {}, "bookwheel mcp"),
    ".",
  ]);
}
