// Choosing or dropping files and folders, and sending them to a store.

import { path, post, remove } from "./api.js";
import { button, failure, h, toast } from "./dom.js";

const AT_ONCE = 3;
let underWay = 0;
// They outlast a view, as the uploads do.
const [progress, trouble] = [h("p.quiet", { role: "status" }), h("div.trouble.stack")];

addEventListener("beforeunload", (event) => underWay && event.preventDefault());

export function dropZone(store, changed) {
  const input = h("input", { type: "file", multiple: true, hidden: true, onchange: chosen });

  function chosen() {
    send([...input.files].map((file) => [file.name, async () => file]));
    input.value = "";
  }

  async function dropped({ dataTransfer }) {
    zone.classList.remove("over");
    const items = [...dataTransfer.items].filter((item) => item.kind === "file");
    const listed = items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]); // possible only right now
    const found = listed.map(([entry, file]) => (entry ? walk(entry) : [[file.name, async () => file]]));
    await Promise.all(found).then(
      (files) => send(files.flat()),
      (error) => complain(error.message),
    );
  }

  async function send(files) {
    trouble.replaceChildren();
    const tell = (more) => (progress.textContent = (underWay += more) ? `Uploading: ${underWay} to go` : "");
    tell(files.length);
    async function work() {
      for (let next; (next = files.shift()); tell(-1)) {
        const [name] = next;
        await upload(store, ...next).catch((error) => complain(`${name}: ${error.message}`));
        if (files.length % 20 === 0) changed();
      }
    }
    await Promise.all(Array.from({ length: AT_ONCE }, work));
  }

  const hover = (isOver) => () => zone.classList.toggle("over", isOver);
  const zone = h("div.drop", { ondragover: hover(true), ondragleave: hover(false), ondrop: dropped }, [
    h(
      "p",
      {},
      "Drop files or folders here, or ",
      button(".link", "choose files", () => input.click()),
    ),
    h("p.quiet", {}, "PDF, Word, PowerPoint, Excel, HTML, email, CSV, Markdown, text, code and more"),
    progress,
    input,
  ]);
  return [zone, trouble];
}

function complain(message) {
  trouble.append(failure({ message }));
  if (!trouble.isConnected) toast(message);
}

async function upload(store, name, open) {
  const body = new FormData();
  body.append("purpose", "assistants");
  body.append("file", await open(), name);
  const { id } = await post("files", body);
  try {
    await post(`${store}/files`, { file_id: id });
  } catch (error) {
    await remove(path`files/${id}`).catch(() => {}); // or it would stay, unseen, in the library
    throw error;
  }
}

/** Names, each with a call that gives the file. As in an ingest, what is hidden in a folder is left out. */
async function walk(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), () => new Promise((...ends) => entry.file(...ends))]];
  const [reader, found] = [entry.createReader(), []];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
    for (const child of some.filter(({ name }) => !name.startsWith("."))) found.push(await walk(child));
  }
  return found.flat();
}
