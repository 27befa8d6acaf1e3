// Stores, and the files of one of them as they are indexed.

import * as api from "./api.js";
import { path } from "./api.js";
import { confirm, prompt } from "./dialogs.js";
import { documentView } from "./document.js";
import { button, empty, failure, field, fill, h, keepingFocus, select, tag, toast } from "./dom.js";
import { address, count, date, size, storeName } from "./format.js";
import { dropZone } from "./uploads.js";

const PAGE = 50;
const STATUSES = {
  in_progress: ["Indexing", ".busy"],
  completed: ["Indexed", ".good"],
  failed: ["Failed", ".bad"],
  cancelled: ["Cancelled", ""],
};

export async function filesView(options) {
  const stores = await api.stores();
  const create = (kind) => button(kind, "New store", () => newStore(stores));
  if (!stores.length) {
    return empty(
      "No stores yet",
      "A store is a set of files that are searched together.",
      create(".primary"),
      api.scopeAdvice(),
    );
  }
  const store = options.store
    ? await api.get(path`vector_stores/${options.store}`).catch(() => null)
    : stores[0];
  const links = stores.map((each) => {
    const attributes = {
      href: address("files", { store: each.id }),
      "aria-current": each.id === store?.id && "page",
    };
    const isShared = stores.some((other) => other !== each && other.name === each.name);
    return h(
      "a",
      attributes,
      h("bdi", {}, storeName(each)),
      each.name && isShared && ` …${each.id.slice(-4)}`,
    );
  });
  const side = h("nav.side", { "aria-label": "Stores" }, h("h2", {}, "Stores"), links, create(".plain"));
  const gone = (error) => empty("This file cannot be shown", error.message);
  if (!store)
    return h("div.split", {}, side, empty("No such store", "It may have been deleted. Choose another."));
  return h(
    "div.split",
    {},
    side,
    await (options.file ? documentView(store, options.file).catch(gone) : storeView(store)),
  );
}

function newStore(stores) {
  const name = h("input", { required: true, placeholder: "handbook" });
  async function Create() {
    if (stores.some((store) => store.name === name.value.trim()))
      throw new Error("A store has that name. Choose another.");
    const store = await api.post("vector_stores", { name: name.value.trim() });
    location.hash = address("files", { store: store.id });
  }
  prompt("New store", field("Name", name), { Create });
}

async function storeView(store) {
  const route = path`vector_stores/${store.id}`;
  const [summary, trouble, list] = [h("p.quiet", { role: "status" }), h("div.trouble"), h("ul.rows")];
  const shown = [["", "All"], ...Object.entries(STATUSES).map(([value, [label]]) => [value, label])];
  const status = select(shown, "", { onchange: () => turn([]) });
  const newer = button("", "Newer", () => turn(cursors.slice(0, -1)));
  const older = button("", "Older", () => turn([...cursors, page.last_id]));
  const files = h("div.stack", {}, trouble, list, h("div.actions", {}, newer, older));
  let [cursors, page, unread, rows, timer, round] = [[], null, null, new Map(), null, 0];

  function turn(to) {
    cursors = to;
    refresh();
  }

  async function refresh() {
    const own = ++round;
    const query = { limit: PAGE, ...(status.value && { filter: status.value }), after: cursors.at(-1) ?? "" };
    try {
      const parts = ["", `/files?${new URLSearchParams(query)}`, "/sync_failures"];
      const fetched = await Promise.all(parts.map((part) => api.get(route + part)));
      if (own !== round) return;
      [store, page, unread] = fetched;
      keepingFocus(files, draw);
    } catch (error) {
      fill(trouble, failure(error));
    }
    clearTimeout(timer);
    timer = setTimeout(() => list.isConnected && refresh(), store.status === "in_progress" ? 700 : 5000);
  }

  /** Rows that have not changed stay in place, and so keep the focus. */
  function draw() {
    const listed = [
      ...(cursors.length || !["", "failed"].includes(status.value) ? [] : unread.data),
      ...page.data,
    ];
    const row = (file) => (file.id ? fileRow(file, refresh) : unreadRow(file));
    rows = new Map(listed.map((file) => [JSON.stringify(file), rows.get(JSON.stringify(file)) ?? row(file)]));
    const wanted = [...rows.values()];
    for (const row of [...list.children]) if (!wanted.includes(row)) row.remove();
    wanted.forEach((row, n) => list.children[n] !== row && list.insertBefore(row, list.children[n]));
    const text = totals(store, unread.data.length);
    if (summary.textContent !== text) summary.textContent = text;
    fill(
      trouble,
      !wanted.length && h("p.quiet", {}, status.value ? "No file has that status." : "No files yet."),
    );
    [newer.hidden, older.hidden] = [!cursors.length, !page.has_more];
  }

  await refresh();
  const search = h("a.button", { href: address("search", { store: store.id }) }, "Search it");
  const heading = h("div", {}, h("h1", {}, h("bdi", {}, storeName(store))), summary);
  return h("section.stack", {}, [
    h(
      "header.title",
      {},
      heading,
      search,
      button("", "Delete store", () => deleteStore(store)),
    ),
    dropZone(route, refresh),
    h("div.settings", {}, field("Show", status)),
    files,
  ]);
}

function totals({ file_counts: { total, in_progress, failed }, usage_bytes, pending, status }, unread) {
  const parts = [
    in_progress && `${in_progress} indexing`,
    pending && `${count(pending, "passage")} still to embed`,
    failed && `${failed} failed`,
    unread && `${unread} not synced`,
  ];
  if (status === "expired") parts.push(status);
  return [count(total, "file"), ...parts, total && `${size(usage_bytes)} indexed`]
    .filter(Boolean)
    .join(" · ");
}

function unreadRow({ filename, message }) {
  const about = h("div.grow", {}, h("bdi", {}, filename), h("p.reason", {}, message));
  return h("li", {}, about, tag("Not synced", ".bad"));
}

function fileRow(file, changed) {
  const { id, vector_store_id: store, filename, status, last_error: error } = file;
  const [isIndexed, name] = [status === "completed", h("bdi", {}, filename)];
  const retry = () =>
    api.post(path`vector_stores/${store}/files`, { file_id: id }).then(changed, (e) => toast(e.message));
  return h("li", {}, [
    h("div.grow", {}, [
      isIndexed ? h("a", { href: address("files", { store, file: id }) }, name) : name,
      error && h("p.reason", {}, error.message),
      file.warnings.map((warning) => h("p.quiet", {}, warning)),
    ]),
    h("span.quiet", {}, date(1000 * file.created_at)),
    isIndexed && error ? tag("In part", ".warn") : tag(...STATUSES[status]),
    (error?.code === "server_error" || status === "cancelled") &&
      !isIndexed &&
      button(".plain", "Retry", retry),
    button(".plain", "Remove", () => removeFile(file, changed), { "aria-label": `Remove ${filename}` }),
  ]);
}

function removeFile({ id, vector_store_id: store, filename }, changed) {
  const after = () => void setTimeout(changed); // once the dialog has given the focus back
  const advice =
    "An upload stays in the library unless it is deleted. A synced file stays on disk, and no sync of its folder brings it back.";
  confirm("Remove this file?", [h("bdi.name", {}, filename), advice], {
    "Remove from this store": () => api.remove(path`vector_stores/${store}/files/${id}`).then(after),
    "Delete from all stores": () => api.remove(path`files/${id}`).then(after),
  });
}

function deleteStore(store) {
  async function Delete() {
    await api.remove(path`vector_stores/${store.id}`);
    location.hash = address("files", { deleted: store.id }); // a new address, so that it is shown anew
  }
  const advice = `Its ${count(store.file_counts.total, "file")} can then no longer be searched. Uploads stay in the library.`;
  confirm("Delete this store?", [h("bdi.name", {}, storeName(store)), advice], { Delete });
}
