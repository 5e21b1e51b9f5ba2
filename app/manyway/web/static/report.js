// The validation report as pictures.

import { get } from "./api.js";
import { curl } from "./curl.js";
import { h } from "./dom.js";
import { count, decimal, members, percent, plural, seconds, strategyName } from "./format.js";
import { heatmap } from "./heatmap.js";
import { reliabilityCurve } from "./reliability.js";
import { bar, button, card, hint, notes, show, table } from "./widgets.js";

const SOURCES = {
  cross_validation: "by cross-validation",
  holdout: "held out of training",
  test_dataset: "of the test dataset",
  training: "seen in training, so too good",
};
const MANY_CLASSES = 12;
// The codebook comes with the weights, which can be megabytes.
const CELLS_LOADED_UNASKED = 400;
const CELLS_DRAWN = 2_000_000;

export function reportView(model, report) {
  const isLarge = report.classes.length > MANY_CLASSES;
  const wide = (section) => (section.classList.toggle("wide", isLarge), section);
  return h("div", { class: "stack" },
    headline(report),
    notes(report.warnings.filter((warning) => warning !== report.privacy?.summary)),
    h("div", { class: "cards" },
      report.privacy && audit(report.privacy, model.spec.privacy.private),
      wide(confusion(report)),
      card("Reliability", "On the diagonal, a stated confidence is right that often. Larger dots hold more rows.",
        reliabilityCurve(report.reliability)),
      importance(report.important_columns),
      wide(perClass(report)),
      blend(model.spec.strategy),
      report.leaderboard && leaderboard(report),
      report.most_confused.length > 0 && wide(mistakes(report.most_confused)),
      report.codebook && wide(codebook(model, report))),
    curl({ path: `/models/${model.id}/metrics` }));
}

function headline(report) {
  const figure = (name, value, note) => h("div", { class: "card" }, hint(name), h("strong", {}, value), hint(note));
  return h("div", { class: "figures" },
    figure("Accuracy", percent(report.accuracy), `95% interval ${report.accuracy_interval.map(percent).join(" to ")}`),
    figure("Baseline", percent(report.baseline_accuracy), "always the commonest class"),
    figure("Macro F1", decimal(report.macro_f1), `balanced accuracy ${percent(report.balanced_accuracy)}`),
    figure("Log loss", decimal(report.log_loss), `calibration error ${decimal(report.calibration_error)}`),
    figure("Rows scored", count(report.rows), SOURCES[report.source]));
}

function confusion({ classes, confusion_matrix: counts }) {
  const totals = counts.map((row) => row.reduce((sum, rows) => sum + rows, 0));
  const share = (row, column) => counts[row][column] / (totals[row] || 1);
  return card("Confusion matrix", "True class by row, predicted class by column. Mistakes are orange.", heatmap({
    rows: classes,
    columns: classes,
    // The root keeps rare mistakes visible.
    shade: (row, column) => (row === column ? 1 : -1) * Math.sqrt(share(row, column)),
    text: (row, column) => count(counts[row][column]),
    describe: (row, column) =>
      `${classes[row]} predicted as ${classes[column]}: ${plural(counts[row][column], "row")}, ${percent(share(row, column))}`,
  }));
}

function perClass(report) {
  const rows = report.per_class.toSorted((a, b) => (a.f1 ?? 2) - (b.f1 ?? 2)).map((each) => [
    each.label,
    count(each.rows),
    ...[each.precision, each.recall, each.f1].map((score) => bar(score, decimal(score))),
    decimal(each.calibration_error),
  ]);
  return card("Scores by class", "The weakest first.", table(["Class", "Rows", "Precision", "Recall", "F1", "Calibration error"], rows));
}

function importance(columns) {
  const rows = columns.map((each) => [each.column, bar(each.importance / (columns[0].importance || 1), percent(each.importance))]);
  return rows.length > 0 && card("Important columns", "What the model leans on.", table(["Column", "Share"], rows));
}

function blend(strategy) {
  const rows = members(strategy);
  return rows.length > 0 && card("Blend", "A class's score is the weighted sum of the members' scores.", table(["Member", "Weight"], rows));
}

function leaderboard({ leaderboard: entries, metric }) {
  const isLoss = metric === "log_loss";
  const top = isLoss ? Math.max(...entries.map(({ score }) => score)) : 1;
  const rows = entries.map((entry) => [
    [strategyName(entry.strategy), entry.chosen && h("span", { class: "tag" }, "chosen"),
      ...members(entry.strategy).map(([name, weight]) => hint(`${weight} × ${name}`))],
    h("span", { title: `${entry.interval.map(decimal).join(" to ")} on ${plural(entry.rows, "row")}` },
      bar(entry.score / top, decimal(entry.score), entry.chosen ? "" : "quiet")),
    h("span", { class: "unbroken" }, seconds(entry.fit_seconds)),
  ]);
  return card("Leaderboard", `Candidates by ${metric.replace("_", " ")} on held-out rows; ${isLoss ? "lower" : "higher"} is better.`,
    table(["Candidate", "Score", "Fit"], rows));
}

function mistakes(confusions) {
  const rows = confusions.map((each) => [each.label, each.predicted, count(each.rows), bar(each.share, percent(each.share), "warm")]);
  return card("Commonest mistakes", null, table(["True", "Predicted", "Rows", "Share of the class"], rows));
}

function audit(privacy, column) {
  const row = (name, accuracy, tone) => [name, bar(accuracy, percent(accuracy), tone)];
  const section = card("Privacy audit", `How often an adversary guesses ${column}, on ${plural(privacy.rows, "held-out row")}.`,
    h("p", { class: privacy.leaks ? "failure" : "success" }, privacy.summary),
    table(["Adversary", "Accuracy"], [
      row("Linear, before the filter", privacy.before.linear, "warm"),
      row("Nonlinear, before the filter", privacy.before.nonlinear, "warm"),
      row("Linear, after the filter", privacy.after.linear),
      row("Nonlinear, after the filter", privacy.after.nonlinear),
      ...(privacy.stored ? [row("Best, on the stored filter's own rows", Math.max(privacy.stored.linear, privacy.stored.nonlinear))] : []),
      row("Always the commonest value", privacy.baseline_accuracy, "quiet"),
    ]));
  section.classList.add("wide");
  return section;
}

function codebook(model, { codebook: figures, fit, classes }) {
  const place = h("div");
  const load = () => show(place, "Loading…", async () => {
    const { codebook: signs } = await get(`/models/${model.id}/parameters`);
    const sign = (row, machine) => ["−1", "0", "+1"][signs[machine][row] + 1];
    return heatmap({
      rows: classes,
      columns: signs.map((_, machine) => machine + 1),
      shade: (row, machine) => 0.85 * signs[machine][row],
      text: sign,
      describe: (row, machine) =>
        `${classes[row]} is ${sign(row, machine)} for machine ${machine + 1}, whose accuracy is ${percent(figures.machine_accuracy?.[machine])}`,
    });
  });
  const cells = fit.machines * classes.length;
  if (cells <= CELLS_LOADED_UNASKED) load();
  else place.append(cells <= CELLS_DRAWN ? button("Draw the codebook", load) : hint("It is too large to draw."));
  return card("Codebook",
    `A column for each of ${plural(fit.machines, "machine")}: blue is +1, orange −1. Class codes are at least ` +
    `${figures.min_distance} apart, which corrects ${plural(figures.correctable_errors, "error")}.`, place);
}
