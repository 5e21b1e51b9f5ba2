// The curl command that matches a request.

import { address } from "./api.js";
import { h } from "./dom.js";
import { storedKey } from "./key.js";
import { button } from "./widgets.js";

const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function command({ path, json, file, accept, output }) {
  const lines = [`curl ${quote(address(path))}`];
  if (storedKey()) lines.push('-H "Authorization: Bearer $MANYWAY_API_KEY"');
  if (accept) lines.push(`-H ${quote(`Accept: ${accept}`)}`);
  if (json) lines.push(`--json ${quote(JSON.stringify(json))}`);
  // curl splits a form value at commas and semicolons unless the name has quotes of its own.
  if (file) lines.push(`-F ${quote(`file=@"${file.name.replace(/["\\]/g, "\\$&")}"`)}`);
  if (output) lines.push(`-o ${quote(`./${output}`)}`);
  return lines.join(" \\\n  ");
}

export function curl(request) {
  const text = h("pre", {}, command(request));
  const copy = button("Copy curl", async () => {
    getSelection().selectAllChildren(text);
    // Plain HTTP has no clipboard API, except on localhost.
    const copied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
    copy.textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
    setTimeout(() => (copy.textContent = "Copy curl"), 2000);
  });
  return h("div", { class: "curl" }, text, copy);
}
