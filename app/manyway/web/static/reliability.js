// The reliability curve: accuracy against stated confidence.

import { svg } from "./dom.js";
import { percent, plural } from "./format.js";

const x = (share) => 56 + 430 * share;
const y = (share) => 244 - 230 * share;

export function reliabilityCurve(bins) {
  const most = Math.max(...bins.map(({ rows }) => rows));
  const describe = (bin) => `${plural(bin.rows, "row")} at ${percent(bin.confidence)} confidence: ${percent(bin.accuracy)} right`;
  return svg("svg", { class: "curve", viewBox: "0 0 510 284", role: "img", "aria-label": bins.map(describe).join("; ") },
    [0, 0.25, 0.5, 0.75, 1].map((tick) => [
      svg("path", { class: "rule", d: `M${x(0)} ${y(tick)}H${x(1)}M${x(tick)} ${y(0)}V${y(1)}` }),
      svg("text", { x: x(0) - 20, y: y(tick) + 4 }, `${100 * tick}%`),
      svg("text", { x: x(tick), y: y(0) + 18 }, `${100 * tick}%`),
    ]),
    svg("text", { x: x(0.5), y: 280 }, "Confidence"),
    svg("text", { transform: `translate(10 ${y(0.5)}) rotate(-90)` }, "Accuracy"),
    svg("path", { class: "ideal", d: `M${x(0)} ${y(0)}L${x(1)} ${y(1)}` }),
    svg("polyline", { points: bins.map((bin) => `${x(bin.confidence)},${y(bin.accuracy)}`).join(" ") }),
    bins.map((bin) => svg("circle", { cx: x(bin.confidence), cy: y(bin.accuracy), r: 3 + 7 * Math.sqrt(bin.rows / most) },
      svg("title", {}, describe(bin)))));
}
