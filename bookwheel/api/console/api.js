// The public HTTP API. Paths are relative, so that a proxy may serve the console under a prefix.

import { askForKey } from "./dialogs.js";

const KEY = "bookwheel key";
let asking = null;

export const hasKey = () => KEY in sessionStorage;

export const scopeAdvice = () => hasKey() && "Only what your key may read is shown.";

export const forgetKey = () => sessionStorage.removeItem(KEY);

/** A tag for template strings, which keeps each value within its part of the path. */
export const path = (fixed, ...values) => String.raw({ raw: fixed }, ...values.map(encodeURIComponent));

export const get = async (route, signal) => (await send("GET", route, undefined, signal)).json();

export const post = async (route, body, signal) => (await send("POST", route, body, signal)).json();

export const remove = (route) => send("DELETE", route);

/** Oldest first, and at most a thousand. */
export async function stores() {
  const found = [];
  for (let after = ""; found.length < 1000;) {
    const page = await get(`vector_stores?limit=100&order=asc${after}`);
    found.push(...page.data);
    if (!page.has_more) break;
    after = path`&after=${page.last_id}`;
  }
  return found;
}

export async function* events(route, body, signal) {
  const reader = (await send("POST", route, body, signal)).body
    .pipeThrough(new TextDecoderStream())
    .getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done;) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield* lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice(6)));
  }
}

async function send(method, route, body, signal) {
  for (let refusals = 0; ;) {
    const key = sessionStorage.getItem(KEY);
    const response = await attempt(method, route, body, signal, key);
    if (response.ok) return response;
    if (response.status === 401) {
      if (key === sessionStorage.getItem(KEY)) await (asking ??= renewKey(Boolean(key)));
    } else if (response.status === 429 && refusals++ < 3) {
      await new Promise((resume) => setTimeout(resume, 1000 * (response.headers.get("Retry-After") ?? 1)));
    } else {
      const refusal = await response.json().catch(() => null);
      throw new Error(refusal?.error?.message ?? `The server answered with status ${response.status}.`);
    }
  }
}

async function attempt(method, route, body, signal, key) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  if (body && !(body instanceof FormData)) {
    [headers["Content-Type"], body] = ["application/json", JSON.stringify(body)];
  }
  try {
    return await fetch(`v1/${route}`, { method, headers, body, signal });
  } catch {
    throw new Error("The server did not answer. Check that bookwheel serve is still running.");
  }
}

async function renewKey(wasRefused) {
  sessionStorage.setItem(KEY, await askForKey(wasRefused));
  document.querySelector("#sign-out").hidden = false;
  asking = null;
}
