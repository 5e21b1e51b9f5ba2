// The list of stored models, and of the jobs that will add to it.

import { get } from "./api.js";
import { h } from "./dom.js";
import { modelName, percent } from "./format.js";
import { bar, button, card, hint, show, table } from "./widgets.js";

export async function modelsPage() {
  const [page, ...pending] = await Promise.all(["/models", "/jobs?status=running", "/jobs?status=queued"].map(get));
  const jobs = pending.flatMap(({ items }) => items).map((job) => [
    h("a", { href: `#/jobs/${job.job_id}` }, job.name ?? job.job_id),
    job.status,
  ]);
  const stored = h("div");
  const more = (models, cursor) => show(stored, "Loading…", async () => {
    const { items, next } = await get(`/models?cursor=${encodeURIComponent(cursor)}`);
    return listing([...models, ...items], next, more);
  });
  stored.append(listing(page.items, page.next, more));
  return [
    h("h1", {}, "Models"),
    jobs.length > 0 && card("In training", null, table(["Job", "Status"], jobs)),
    card("Stored models", null, stored),
  ];
}

function listing(models, next, more) {
  if (!models.length) return hint("There are none yet. ", h("a", { href: "#/" }, "Train the first."));
  const rows = models.map((model) => [
    [h("a", { href: `#/models/${model.id}` }, modelName(model)), model.aliases.map((alias) => h("span", { class: "tag" }, alias))],
    model.strategy,
    bar(model.accuracy, percent(model.accuracy)),
    new Date(model.created_at).toLocaleString(),
  ]);
  return h("div", {}, table(["Model", "Strategy", "Accuracy", "Trained"], rows),
    next && h("div", { class: "actions" }, button("Show older", () => more(models, next))));
}
