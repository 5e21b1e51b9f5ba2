// Asks for the API key, and keeps it until the tab closes.

import { h } from "./dom.js";
import { button, failure, field, hint, submit } from "./widgets.js";

const ITEM = "manyway.key";
let asking = null; // Requests that are refused together share one dialog.

export const storedKey = () => sessionStorage.getItem(ITEM);

/** Resolves to whether a key was given. */
export function askForKey() {
  asking ??= new Promise((resolve) => {
    const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~]+" });
    const onclose = () => {
      const given = dialog.returnValue === "given";
      if (given) sessionStorage.setItem(ITEM, input.value.trim());
      dialog.remove();
      asking = null;
      resolve(given);
    };
    const accept = Object.assign(submit("Continue"), { value: "given" });
    const dialog = h("dialog", { "aria-label": "Sign in", onclose },
      h("form", { method: "dialog" },
        h("h2", {}, "This server needs its key"),
        hint("It is the value of MANYWAY_API_KEY, and is kept until you close this tab."),
        storedKey() && failure(new Error("That key was refused.")),
        field("API key", input),
        h("div", { class: "actions" }, accept, button("Cancel", () => dialog.close()))));
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}
