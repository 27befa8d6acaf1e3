// Modal dialogs. The browser keeps the focus inside one, and gives it back afterwards.

import { button, field, form, h, notice } from "./dom.js";

export function dialog(kind, title, ...content) {
  const element = h(`dialog${kind}`, { "aria-label": title, onclose: () => element.remove() }, content);
  document.body.append(element);
  element.showModal();
  return element;
}

/** `actions` maps the labels of buttons to what they do. The dialog stays open if that fails. */
export function prompt(title, content, actions, kind = ".primary") {
  async function act({ submitter }) {
    await actions[submitter.value]();
    element.close();
  }
  const buttons = Object.keys(actions).map((label) => h(`button${kind}`, { value: label }, label));
  const cancel = button("", "Cancel", () => element.close());
  const body = form("form.stack", act, h("h2", {}, title), content, h("div.actions", {}, cancel, buttons));
  const element = dialog("", title, body);
}

export const confirm = (title, text, actions) =>
  prompt(
    title,
    text.map((line) => h("p", {}, line)),
    actions,
    ".danger",
  );

export function drawer(title, subtitle, content) {
  const heading = h("div", {}, h("h2", {}, h("bdi", {}, title)), h("p.quiet", {}, subtitle));
  const close = button("", "Close", () => element.close());
  const element = dialog(".drawer", title, h("header", {}, heading, close), content);
  element.setAttribute("closedby", "any");
}

export function askForKey(wasRefused) {
  return new Promise((resolve) => {
    const input = h("input", {
      type: "password",
      required: true,
      pattern: "[ -~]+",
      autocomplete: "current-password",
    });
    function submit() {
      resolve(input.value.trim());
      element.remove();
    }
    const command = h("code", {}, "bookwheel keys create NAME --admin");
    const body = form("form.stack", submit, [
      h("h2", {}, "This server needs a key"),
      h(
        "p.quiet",
        {},
        "Give its BOOKWHEEL_API_KEY, or make a key with ",
        command,
        ". Only this tab keeps it.",
      ),
      wasRefused && notice("That key is wrong, or has been revoked."),
      field("Key", input),
      h("div.actions", {}, h("button.primary", {}, "Continue")),
    ]);
    const element = dialog("", "Key", body);
    element.setAttribute("closedby", "none");
    element.addEventListener("close", () => resolve(askForKey(wasRefused))); // nothing works without one
  });
}
