// Values as people read them, and the addresses of views.

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const date = (time) => new Date(time).toLocaleDateString(undefined, { dateStyle: "medium" });

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const storeName = (store) => store.name || store.id;

// One label for each attribute of a hit or file, and for each item of a list.
export const labels = ({ attributes, attribute_lists }) =>
  Object.entries({ ...attributes, ...attribute_lists }).flatMap(([key, value]) =>
    [value].flat().map((item) => `${key}: ${item}`),
  );

export function size(bytes) {
  const [unit, factor] = [
    ["GB", 1e9],
    ["MB", 1e6],
  ].find(([, least]) => bytes >= least) ?? ["kB", 1e3];
  return `${(bytes / factor).toFixed(bytes < 10 * factor ? 1 : 0)} ${unit}`;
}

export function place({ page, seconds, start, end }) {
  const time =
    seconds != null && `at ${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  return [page && `page ${page}`, time, `characters ${start}–${end}`].filter(Boolean).join(" · ");
}

export function address(view, options = {}) {
  const given = new URLSearchParams(Object.entries(options).filter(([, value]) => value)).toString();
  return `#/${view}${given && `?${given}`}`;
}
