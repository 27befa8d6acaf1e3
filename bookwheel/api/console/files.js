// Stores, and the files of one of them as they are indexed.

import * as api from "./api.js";
import { path } from "./api.js";
import { confirm, prompt } from "./dialogs.js";
import { documentView } from "./document.js";
import { button, empty, failure, field, fill, h, select, tag, toast } from "./dom.js";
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
  const create = (kind) => button(kind, "New store", newStore);
  if (!stores.length) {
    return empty("No stores yet", "A store is a set of files that are searched together.", create(".primary"));
  }
  const store = options.store ? await api.get(path`vector_stores/${options.store}`).catch(() => null) : stores[0];
  const links = stores.map((each) => {
    const attributes = { href: address("files", { store: each.id }), "aria-current": each.id === store?.id && "page" };
    return h("a", attributes, h("bdi", {}, storeName(each)));
  });
  const side = h("nav.side", { "aria-label": "Stores" }, h("h2", {}, "Stores"), links, create(".plain"));
  if (!store) return h("div.split", {}, side, empty("No such store", "It may have been deleted. Choose another."));
  return h("div.split", {}, side, await (options.file ? documentView(store, options.file) : storeView(store)));
}

function newStore() {
  const name = h("input", { required: true, placeholder: "handbook" });
  async function Create() {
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
  let [cursors, page, rows, timer, round] = [[], null, new Map(), null, 0];

  function turn(to) {
    cursors = to;
    refresh();
  }

  async function refresh() {
    const own = ++round;
    const query = { limit: PAGE, ...(status.value && { filter: status.value }), after: cursors.at(-1) ?? "" };
    try {
      const fetched = await Promise.all([api.get(route), api.get(`${route}/files?${new URLSearchParams(query)}`)]);
      if (own !== round) return;
      [store, page] = fetched;
      draw();
    } catch (error) {
      fill(trouble, failure(error));
    }
    clearTimeout(timer);
    timer = setTimeout(() => list.isConnected && refresh(), store.file_counts.in_progress ? 700 : 5000);
  }

  /** Rows that have not changed stay in place, and so keep the focus. */
  function draw() {
    const keys = page.data.map((file) => JSON.stringify(file));
    rows = new Map(keys.map((key, n) => [key, rows.get(key) ?? fileRow(page.data[n], refresh)]));
    const wanted = [...rows.values()];
    for (const row of [...list.children]) if (!wanted.includes(row)) row.remove();
    wanted.forEach((row, n) => list.children[n] !== row && list.insertBefore(row, list.children[n]));
    if (summary.textContent !== totals(store)) summary.textContent = totals(store);
    fill(trouble, !wanted.length && h("p.quiet", {}, status.value ? "No file has that status." : "No files yet."));
    [newer.hidden, older.hidden] = [!cursors.length, !page.has_more];
  }

  await refresh();
  const search = h("a.button", { href: address("search", { store: store.id }) }, "Search it");
  const heading = h("div", {}, h("h1", {}, h("bdi", {}, storeName(store))), summary);
  return h("section.stack", {}, [
    h("header.title", {}, heading, search, button("", "Delete store", () => deleteStore(store))),
    dropZone(route, refresh),
    h("div.settings", {}, field("Show", status)),
    trouble,
    list,
    h("div.actions", {}, newer, older),
  ]);
}

function totals({ file_counts: { total, in_progress, failed }, usage_bytes, status }) {
  const parts = [in_progress && `${in_progress} indexing`, failed && `${failed} failed`, status === "expired" && status];
  return [count(total, "file"), ...parts, total && `${size(usage_bytes)} indexed`].filter(Boolean).join(" · ");
}

function fileRow(file, changed) {
  const { id, vector_store_id: store, filename, status, last_error: error } = file;
  const [isIndexed, name] = [status === "completed", h("bdi", {}, filename)];
  const retry = () => api.post(path`vector_stores/${store}/files`, { file_id: id }).then(changed, (e) => toast(e.message));
  return h("li", {}, [
    h("div.grow", {}, [
      isIndexed ? h("a", { href: address("files", { store, file: id }) }, name) : name,
      error && h("p.reason", {}, error.message),
      file.warnings.map((warning) => h("p.quiet", {}, warning)),
    ]),
    h("span.quiet", {}, date(1000 * file.created_at)),
    isIndexed && error ? tag("In part", ".warn") : tag(...STATUSES[status]),
    (error?.code === "server_error" || status === "cancelled") && !isIndexed && button(".plain", "Retry", retry),
    button(".plain", "Remove", () => removeFile(file, changed), { "aria-label": `Remove ${filename}` }),
  ]);
}

function removeFile({ id, vector_store_id: store, filename }, changed) {
  const advice = "An upload stays in the library unless it is deleted. A synced file stays on disk, and its next sync brings it back.";
  confirm("Remove this file?", [h("bdi.name", {}, filename), advice], {
    "Remove from this store": () => api.remove(path`vector_stores/${store}/files/${id}`).then(changed),
    "Delete from all stores": () => api.remove(path`files/${id}`).then(changed),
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
