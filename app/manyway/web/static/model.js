// A model's page: its report, and the two ways to use it.

import { get } from "./api.js";
import { h } from "./dom.js";
import { count, modelName, strategyName } from "./format.js";
import { reportView } from "./report.js";
import { scoreFile } from "./score.js";
import { tryRow } from "./try.js";
import { hint } from "./widgets.js";

export async function modelPage(reference) {
  const model = await get(`/models/${reference}`);
  const { spec } = model;
  const [report, dataset] = await Promise.all([
    get(`/models/${model.id}/metrics`),
    // It only supplies example values, and may have been deleted.
    spec.dataset && get(`/datasets/${spec.dataset}`).catch(() => null),
  ]);
  const views = {
    Report: reportView(model, report),
    "Try a row": tryRow(model, dataset?.preview ?? []),
    "Score a file": scoreFile(model),
  };
  const choose = (chosen) => Object.values(views).forEach((view, index) => {
    view.hidden = index !== chosen;
    tabs[index].ariaPressed = index === chosen;
  });
  const tabs = Object.keys(views).map((name, index) => h("button", { onclick: () => choose(index) }, name));
  choose(0);
  return [
    h("div", { class: "title" },
      h("div", {}, h("h1", {}, modelName(model)),
        hint(`Predicts ${spec.target} · ${count(model.classes.length)} classes · ${strategyName(spec.strategy)}`)),
      h("div", { class: "tabs", role: "group", "aria-label": "Views" }, tabs)),
    Object.values(views),
  ];
}
