// Classifies one row, typed into a form.

import { call } from "./api.js";
import { curl } from "./curl.js";
import { fill, h } from "./dom.js";
import { cell, decimal, percent } from "./format.js";
import { bar, card, field, hint, notes, show, submit, table } from "./widgets.js";

const TOP = 8;

export function tryRow(model, examples) {
  const columns = model.columns.filter(({ used }) => used);
  if (columns.some(({ type }) => type === "matrix")) {
    return card("Row", "This model reads a matrix of numbers, which a form cannot hold. Score a file instead.");
  }
  const inputs = columns.map(({ name, type }) =>
    h(type === "text" ? "textarea" : "input", { placeholder: type, autocomplete: "off" }));
  inputs.forEach((input, index) => (input.value = cell(examples[0]?.[columns[index].name])));
  const request = () => ({
    path: "/predict",
    json: {
      model: model.id,
      // Cells go as typed: the server reads them as it read the training file.
      rows: [Object.fromEntries(columns.map(({ name }, index) => [name, inputs[index].value || null]))],
      top_k: Math.min(TOP, model.classes.length),
      explain: model.spec.privacy ? undefined : 5,
    },
  });
  const command = h("div", {}, curl(request()));
  const outcome = h("div", { "aria-live": "polite" }, hint("Fill in the row and press Predict."));
  const onsubmit = (event) => {
    event.preventDefault();
    show(outcome, "Predicting…", async () => answer(await call(request())));
  };
  return h("div", { class: "cards" },
    card("Row", "An empty field is a missing value.",
      h("form", { onsubmit, oninput: () => fill(command, curl(request())) },
        h("div", { class: "fields" }, columns.map(({ name }, index) => field(name, inputs[index]))),
        h("div", { class: "actions" }, submit("Predict"))),
      command),
    card("Answer", null, outcome));
}

function answer(reply) {
  const [shares] = reply.top_probabilities;
  const rows = reply.top_labels[0].map((label, rank) => [label, bar(shares[rank], percent(shares[rank]))]);
  return [
    h("p", { class: "answer" }, reply.labels[0]),
    notes(reply.warnings),
    table(["Class", "Probability"], rows),
    reply.explanations?.map(explanation),
  ];
}

function explanation({ versus, reasons }) {
  const most = Math.max(...reasons.map(({ contribution }) => Math.abs(contribution))) || 1;
  const rows = reasons.map(({ column, word, value, contribution }) => [
    column,
    word ?? cell(value),
    bar(Math.abs(contribution) / most, decimal(contribution), contribution < 0 ? "warm" : ""),
  ]);
  return [h("h3", {}, `Why not ${versus}`), table(["Column", "Value", "Contribution"], rows)];
}
