// Classifies a whole file, and offers the answers as CSV.

import { send } from "./api.js";
import { curl } from "./curl.js";
import { fill, h } from "./dom.js";
import { card, dropZone, field, notes, show } from "./widgets.js";

export function scoreFile(model) {
  const keep = h("input", { placeholder: "such as an id" });
  const [outcome, command] = [h("div"), h("div")];
  let download;
  const score = (file) => show(outcome, `Scoring ${file.name}…`, async () => {
    const query = new URLSearchParams({ model: model.id, ...(keep.value && { keep: keep.value }) });
    const output = `${file.name.replace(/\.[^.]*$/, "")}-scored.csv`;
    const request = { path: `/predict?${query}`, file, accept: "text/csv", output };
    fill(command, curl(request));
    const reply = await send(request);
    const answers = await reply.blob();
    if (download) URL.revokeObjectURL(download);
    download = URL.createObjectURL(answers);
    const start = await answers.slice(0, 20000).text();
    return [
      notes(JSON.parse(reply.headers.get("Manyway-Warnings") ?? "[]")),
      h("div", { class: "actions" }, h("a", { class: "primary", href: download, download: output }, `Download ${output}`)),
      h("pre", { class: "sample" }, start.split("\n").slice(0, 8).join("\n")),
    ];
  });
  return card("Score a file", "Each row gets its label, confidence and class probabilities.",
    h("div", { class: "fields" }, field("Column to keep (optional)", keep)),
    dropZone("Drop a file to score, or choose one", "It needs the columns that the model uses.", score),
    outcome, command);
}
