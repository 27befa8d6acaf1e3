// One memory: its history, correcting it and forgetting it.

import { post } from "./api.js";
import { confirm, drawer, prompt } from "./dialogs.js";
import { button, field, h, load, tag, toast } from "./dom.js";
import { date, moment } from "./format.js";
import { plain } from "./text.js";

export function memoryCard(memory, changed) {
  const { namespace, score, speaker, until, expires } = memory;
  const labels = ["key", "topic", "source", "thread"].map(
    (name) => memory[name] && tag(`${name}: ${memory[name]}`),
  );
  const [isFact, hasEnded] = [memory.kind === "fact", until && new Date(until) <= Date.now()];
  return h("li.card", {}, [
    speaker && h("p.headings", {}, h("bdi", {}, speaker)),
    plain(memory.text),
    h("footer", {}, [
      h("span.quiet", {}, isFact ? validity(memory, date) : moment(memory.at)),
      score != null && tag(`score ${score.toFixed(2)}`, score >= 0.5 ? ".good" : ""),
      memory.pinned && tag("pinned", ".good"),
      until && tag(hasEnded ? "since corrected" : `changes on ${date(until)}`, ".warn"),
      memory.outdated_since && tag(`possibly outdated since ${date(memory.outdated_since)}`, ".warn"),
      expires && tag(`expires ${date(expires)}`, ".warn"),
      labels,
      h("span.marks", {}, [
        isFact && button(".plain", "History", () => showHistory(memory)),
        isFact && !hasEnded && button(".plain", "Correct", () => writeFact(namespace, memory, changed)),
        button(".plain", "Forget", () => forget(memory, changed)),
      ]),
    ]),
  ]);
}

/** A new fact, or with `old` its correction. */
export function writeFact(namespace, old, changed) {
  const text = h("textarea", { required: true, rows: 3, maxlength: 8000, dir: "auto" }, old?.text);
  const today = new Date().toLocaleDateString("sv"); // which is ISO's form, in local time
  const since = h("input", { type: "date", max: today });
  async function Save() {
    const at = since.value ? new Date(`${since.value}T00:00`).toISOString() : null;
    const fact = await post("memories", {
      namespace,
      text: text.value,
      supersedes: old?.id,
      expires: old?.expires,
      at,
    });
    if (fact.until && new Date(fact.until) <= Date.now())
      toast("Saved in its history, since a later version holds now.");
    changed();
  }
  const advice = old && h("p.quiet", {}, "The old version stays in the fact's history.");
  const fields = [field("Fact", text), field("True since, if not from now", since), advice];
  prompt(old ? "Correct this fact" : "Add a fact", fields, { Save });
}

const validity = ({ at, until }, written) =>
  until ? `${written(at)} to ${written(until)}` : `Since ${written(at)}`;

function showHistory({ namespace, id }) {
  const version = (fact) =>
    h(fact.until ? "li" : "li.current", {}, [
      h("p.quiet", {}, validity(fact, moment)),
      plain(fact.text),
      h("div.tags", {}, [
        !fact.until && tag("latest", ".good"),
        fact.source && tag(`source: ${fact.source}`),
        fact.confirmations.length > 1 && tag(`confirmed ${date(fact.confirmations.at(-1).at)}`),
      ]),
    ]);
  const body = h("div.body", { tabindex: 0 });
  drawer("History", "Every version of this fact, newest first", body);
  load(body, async () =>
    h("ol.timeline", {}, (await post("memories/history", { namespace, id })).data.reverse().map(version)),
  );
}

function forget({ namespace, id, kind, text }, changed) {
  const advice = `This erases it${kind === "fact" ? " and all of its versions" : ""}, and cannot be undone.`;
  const Forget = () => post("memories/forget", { namespace, id }).then(changed);
  confirm(`Forget this ${kind}?`, [h("bdi.name", {}, text.slice(0, 300)), advice], { Forget });
}
