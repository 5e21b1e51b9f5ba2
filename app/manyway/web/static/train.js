// The first page: upload a table, see its columns, start a job.

import { call } from "./api.js";
import { curl } from "./curl.js";
import { fill, h } from "./dom.js";
import { cell, count, plural } from "./format.js";
import { card, dropZone, field, hint, notes, options, show, submit, table } from "./widgets.js";

const STRATEGIES = [
  ["auto", "Automatic search"],
  ["boosted_trees", "Boosted trees"],
  ["softmax", "Softmax regression"],
  ["crammer_singer", "Crammer–Singer SVM"],
  ["one_vs_rest", "One versus rest"],
  ["one_vs_one", "One versus one"],
  ["ecoc", "Error-correcting codes"],
];

export function trainPage() {
  const place = h("div", { class: "stack" });
  const upload = (file) =>
    show(place, `Reading ${file.name}…`, async () => {
      const request = { path: "/datasets", file };
      const dataset = await call(request);
      return [notes(dataset.warnings), settings(dataset, file), columns(dataset, request)];
    });
  return [
    h("div", {}, h("h1", {}, "Train a classifier"), hint("Bring a table with one column to predict.")),
    dropZone("Drop a table here, or choose a file", "CSV, Excel, Parquet, Arrow, JSON, ARFF, LIBSVM or NumPy", upload),
    place,
  ];
}

function columns(dataset, request) {
  const rows = dataset.columns.map((column) => [
    column.name,
    h("span", { class: "tag" }, column.type),
    column.distinct == null ? plural(column.width, "feature") : count(column.distinct),
    count(column.missing),
    hint(dataset.preview.slice(0, 4).map((row) => cell(row[column.name]).slice(0, 30) || "–").join(", ")),
  ]);
  const lead = `${request.file.name}: ${plural(dataset.rows, "row")}, ${plural(rows.length, "column")}.`;
  return card("Columns", lead, table(["Column", "Type", "Distinct", "Missing", "First values"], rows), curl(request));
}

function settings(dataset, file) {
  const names = dataset.columns.filter(({ type }) => type !== "matrix").map(({ name }) => [name, name]);
  const target = h("select", { required: true }, options([["", "Choose…"], ...names]));
  const strategy = h("select", {}, options(STRATEGIES));
  const secret = h("select", {}, options([["", "None"], ...names]));
  const name = h("input", { value: file.name.split(".")[0].replace(/[^\w-]+/g, "-").replace(/^[_-]+/, "") });
  const [command, outcome] = [h("div"), h("div")];
  const request = () => ({
    path: "/train",
    json: {
      dataset: dataset.id,
      target: target.value || undefined,
      strategy: strategy.value,
      privacy: secret.value ? { private: secret.value } : undefined,
      name: name.value.trim() || undefined,
    },
  });
  const oninput = () => fill(command, target.value ? curl(request()) : null);
  const start = submit("Train");
  const onsubmit = async (event) => {
    event.preventDefault();
    start.disabled = true;
    await show(outcome, "Checking…", async () => {
      location.hash = `#/jobs/${(await call(request())).job_id}`;
    });
    start.disabled = false;
  };
  return card("Settings", "A private column is hidden from the model by a filter, which the report audits.",
    h("form", { oninput, onsubmit },
      h("div", { class: "fields" },
        field("Target", target), field("Strategy", strategy), field("Private column", secret), field("Name", name)),
      h("div", { class: "actions" }, start)),
    outcome, command);
}
