// Passages as they are shown: with words marked, and rows of a table in columns. All of it stays text.

import { h } from "./dom.js";

const HARD_WRAP = /(?<=[^\n|]{59}[\p{L}\p{N},.])\n(?=\p{L})/gu; // wrapping it again would leave ragged lines
const ROWS = /((?:^\|.*\|$\n?){2,})/m;
const RULE = /^[-|: ]+$/;
const EDGE = "\0"; // of a marked span; stored text never has it

/** Cut a text at rising offsets. The API counts code points, and JavaScript counts UTF-16 units. */
export function cut(text, offsets) {
  let [unit, point] = [0, 0];
  const parts = offsets.map((offset) => {
    const from = unit;
    for (; point < offset && unit < text.length; point++) unit += text.codePointAt(unit) > 0xffff ? 2 : 1;
    return text.slice(from, unit);
  });
  return [...parts, text.slice(unit)];
}

export const unwrapped = (text) => text.replace(HARD_WRAP, " ");

export const plain = (text) => h("div.text", { dir: "auto" }, text);

export const trail = (headings) => headings.length && h("p.headings", { dir: "auto" }, headings.join(" › "));

/** Those of `headings` that it starts with are left out, for a caller that shows them above it. */
export function passage(text, spans = [], headings = []) {
  const lines = cut(unwrapped(text), spans.flat()).join(EDGE).split("\n");
  const isShown = (line) => !line || headings.includes(line.replaceAll(EDGE, "").replace(/^#+ /, ""));
  const rest = lines
    .slice(
      Math.max(
        0,
        lines.findIndex((line) => !isShown(line)),
      ),
    )
    .join("\n");
  return plain(
    rest.split(ROWS).map((part, n) => (n % 2 ? table(part) : marked(part.replace(/^\n+|\n+$/g, "")))),
  );
}

const marked = (text) => text.split(EDGE).map((part, n) => (n % 2 ? h("mark", {}, part) : part));

export function table(text) {
  const cells = (row) =>
    row
      .split(/(?<!\\)\|/)
      .slice(1, -1)
      .map((cell) => h("td", {}, marked(cell.trim())));
  const rows = text
    .trim()
    .split("\n")
    .filter((row) => !RULE.test(row));
  return h(
    "div.table",
    {},
    h(
      "table",
      {},
      rows.map((row) => h("tr", {}, cells(row))),
    ),
  );
}
