// A labelled grid, read with the pointer or the arrow keys. A canvas, since there can be a million cells.

import { h } from "./dom.js";

const [BLUE, ORANGE, INK, EMPTY] = ["#3d55d4", "#c2500a", "#1b2033", "#f3f5fa"];
const [MARGIN, LONGEST_SIDE, MOST_PIXELS] = [150, 15000, 16e6]; // Browsers refuse much larger canvases.
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const FONT = "11px system-ui, sans-serif";
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** `shade(row, column)` runs from −1, orange, to 1, blue. */
export function heatmap(grid) {
  const { rows, columns, describe } = grid;
  const most = Math.max(rows.length, columns.length);
  const size = Math.min(clamp(Math.floor((most > 12 ? 940 : 380) / most), 12, 76), LONGEST_SIDE / most);
  const canvas = h("canvas");
  const [left, top] = paint(canvas, grid, size);
  const cursor = h("div", { class: "cursor", hidden: true });
  const reading = h("p", { class: "hint", "aria-live": "polite" }, "Point at a cell, or use the arrow keys.");
  let at = [0, 0];
  const point = (row, column) => {
    at = [clamp(row, 0, rows.length - 1), clamp(column, 0, columns.length - 1)];
    const box = { left: left + at[1] * size, top: top + at[0] * size, width: size, height: size };
    for (const [name, pixels] of Object.entries(box)) cursor.style[name] = `${pixels}px`;
    cursor.hidden = false;
    reading.textContent = canvas.title = describe(...at);
  };
  canvas.onpointermove = ({ offsetX, offsetY }) => point(Math.floor((offsetY - top) / size), Math.floor((offsetX - left) / size));
  const onkeydown = (event) => {
    const move = MOVES[event.key];
    if (!move) return;
    event.preventDefault();
    point(at[0] + move[0], at[1] + move[1]);
    cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
  };
  const attributes = { class: "heatmap", tabindex: 0, role: "application", "aria-label": "Cells; use the arrow keys" };
  return h("div", {}, reading, h("div", { ...attributes, onkeydown, onfocus: () => point(...at) }, h("div", {}, canvas, cursor)));
}

/** Returns where the cells begin. */
function paint(canvas, { rows, columns, shade, text }, size) {
  const pen = canvas.getContext("2d");
  pen.font = FONT;
  const width = (label) => pen.measureText(label).width;
  const shorten = (label) => {
    const letters = [...String(label)];
    return letters.length > 25 ? `${letters.slice(0, 11).join("")}…${letters.slice(-13).join("")}` : letters.join("");
  };
  const [rowLabels, columnLabels] = [rows.map(shorten), columns.map(shorten)];
  const room = (labels) => Math.ceil(Math.min(MARGIN, Math.max(...labels.map(width)))) + 8;
  const isLevel = room(columnLabels) <= size + 4;
  const [left, top] = [room(rowLabels), isLevel ? 20 : room(columnLabels)];
  const [wide, high] = [left + columns.length * size, top + rows.length * size];
  const scale = Math.min(2, 16000 / Math.max(wide, high), Math.sqrt(MOST_PIXELS / (wide * high)));
  Object.assign(canvas, { width: wide * scale, height: high * scale });
  Object.assign(canvas.style, { width: `${wide}px`, height: `${high}px` });
  pen.scale(scale, scale);

  Object.assign(pen, { font: FONT, textBaseline: "middle", textAlign: "right", fillStyle: INK });
  const step = Math.ceil(11 / size); // Labels that would overlap are passed over.
  rowLabels.forEach((label, row) => row % step || pen.fillText(label, left - 6, top + (row + 0.5) * size, MARGIN));
  pen.textAlign = isLevel ? "center" : "left";
  columnLabels.forEach((label, column) => {
    if (column % step) return;
    pen.save();
    pen.translate(left + (column + 0.5) * size, top - (isLevel ? 10 : 6));
    if (!isLevel) pen.rotate(-Math.PI / 2);
    pen.fillText(label, 0, 0, MARGIN);
    pen.restore();
  });

  Object.assign(pen, { font: `600 ${size > 50 ? 15 : 11}px system-ui, sans-serif`, textAlign: "center" });
  const side = size - (size > 30 ? 2 : size > 4 ? 1 : 0);
  for (let row = 0; row < rows.length; row++) {
    for (let column = 0; column < columns.length; column++) {
      const [value, x, y] = [shade(row, column), left + column * size, top + row * size];
      pen.globalAlpha = value ? Math.max(0.15, Math.abs(value)) : 1;
      pen.fillStyle = value > 0 ? BLUE : value < 0 ? ORANGE : EMPTY;
      pen.fillRect(x, y, side, side);
      if (size < 24) continue;
      pen.globalAlpha = value ? 1 : 0.45;
      pen.fillStyle = Math.abs(value) > 0.7 ? "#fff" : INK;
      pen.fillText(text(row, column), x + side / 2, y + side / 2, side - 2);
    }
  }
  return [left, top];
}
