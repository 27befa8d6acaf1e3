// Shows the view that the address names.

import { forgetKey, hasKey } from "./api.js";
import { fill, load } from "./dom.js";
import { filesView } from "./files.js";
import { memoryView } from "./memory.js";
import { searchView } from "./search.js";

const VIEWS = new Map([
  ["search", searchView],
  ["files", filesView],
  ["memory", memoryView],
]);
const main = document.querySelector("main");

async function show() {
  const [, wanted, options] = location.hash.match(/^#\/(\w*)\??(.*)/) ?? [];
  const name = VIEWS.has(wanted) ? wanted : "search";
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · Bookwheel`;
  }
  for (const drawer of document.querySelectorAll("dialog.drawer")) drawer.close();
  await load(fill(main), () => VIEWS.get(name)(Object.fromEntries(new URLSearchParams(options))));
  (main.querySelector("[data-first]") ?? main).focus({ preventScroll: true });
}

const signOut = document.querySelector("#sign-out");
signOut.hidden = !hasKey();
signOut.addEventListener("click", () => {
  forgetKey();
  location.replace(location.pathname);
});

addEventListener("keydown", (event) => {
  const query = main.querySelector("[type=search]");
  if (event.key === "/" && query && !event.target.closest("input, textarea, select, dialog")) {
    event.preventDefault();
    query.select();
  }
});
// A file that is dropped beside its target must not replace the page.
for (const kind of ["dragover", "drop"]) {
  addEventListener(kind, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
addEventListener("hashchange", show);
show();
