// Parts that several pages share.

import { fill, h } from "./dom.js";

export const hint = (...text) => h("p", { class: "hint" }, text);
export const card = (title, lead, ...body) =>
  h("section", { class: "card", "aria-label": title }, h("h2", {}, title), lead && hint(lead), body);
export const notes = (texts) => texts.length > 0 && h("ul", { class: "notes" }, texts.map((text) => h("li", {}, text)));
export const failure = (error) => h("p", { class: "failure", role: "alert" }, error.message);
export const button = (text, onclick) => h("button", { type: "button", onclick }, text);
export const submit = (text) => h("button", { class: "primary" }, text);
export const options = (pairs) => pairs.map(([value, text]) => h("option", { value }, text));

export function field(label, control) {
  control.setAttribute("aria-label", label);
  return h("label", { class: "field" }, h("span", {}, label), control);
}

export function table(head, rows) {
  const line = (tag, cells) => h("tr", {}, cells.map((content) => h(tag, {}, content)));
  return h("div", { class: "scroll" },
    h("table", {}, h("thead", {}, line("th", head)), h("tbody", {}, rows.map((row) => line("td", row)))));
}

export const bar = (share, text, tone = "") =>
  h("span", { class: `bar ${tone}` },
    h("span", { class: "track" }, h("span", { style: { width: `${100 * (share ?? 0)}%` } })),
    h("span", {}, text));

/** Shows in `place` what `work` gives, or its error, unless later work has taken the place. */
export async function show(place, waiting, work) {
  const marker = h("p", { class: "hint", role: "status" }, waiting);
  fill(place, marker);
  const content = await work().catch(failure);
  if (marker.parentNode === place) fill(place, content);
}

export function dropZone(title, lead, take) {
  const onchange = () => {
    if (input.files[0]) take(input.files[0]);
    input.value = ""; // So that the same file can be chosen again.
  };
  const input = h("input", { type: "file", "aria-label": title, onchange });
  const hover = (isOver) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", isOver);
    if (event.type === "drop" && event.dataTransfer.files[0]) take(event.dataTransfer.files[0]);
  };
  const zone = h("label", { class: "drop", ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) },
    input, h("strong", {}, title), h("span", { class: "hint" }, lead));
  return zone;
}
