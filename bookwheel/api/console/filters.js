// Conditions on attributes, all of which must hold.

import { button, h, select } from "./dom.js";

const TESTS = [
  ["eq", "is"],
  ["ne", "is not"],
  ["in", "is one of"],
  ["gte", "≥"],
  ["lte", "≤"],
  ["gt", ">"],
  ["lt", "<"],
];

/** `saved` is what `saved()` gave before. */
export function filterRows(saved, changed) {
  const rows = h("div.filters");
  const add = button(".plain", "Add a filter", () => addRow(["", "eq", ""]).firstChild.focus());

  function addRow([key, test, value]) {
    function removeRow() {
      row.remove();
      add.focus();
      changed();
    }
    const row = h("div.bar", {}, [
      h("input", { value: key, "aria-label": "Attribute", placeholder: "attribute, or filename" }),
      select(TESTS, test, { "aria-label": "Test" }),
      h("input", { value, "aria-label": "Value", placeholder: "2026, or docs/fares.pdf" }),
      button(".plain", "Remove", removeRow, { "aria-label": "Remove this filter" }),
    ]);
    return rows.appendChild(row);
  }

  const given = () =>
    [...rows.children]
      .map((row) => [0, 1, 2].map((n) => row.children[n].value.trim()))
      .filter(([key]) => key);
  for (const row of [parsed(saved)].flat().filter(Array.isArray)) addRow(row);
  return {
    rows,
    add,
    saved: () => given().length && JSON.stringify(given()),
    value: () => (given().length ? { type: "and", filters: given().map(comparison) } : null),
  };
}

function comparison([key, type, text]) {
  const read = key === "filename" ? String : typed;
  const value = type === "in" ? text.split(",").map((part) => read(part.trim())) : read(text);
  return key === "filename" ? { type, property: key, value } : { type, key, value };
}

/** As on the command line: 2026 is a number, and "2026" and 1.10 are strings. */
function typed(text) {
  const value = parsed(text);
  const isPlain = ["number", "boolean"].includes(typeof value) && JSON.stringify(value) === text;
  return isPlain || typeof value === "string" ? value : text;
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
