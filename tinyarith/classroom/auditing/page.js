"use strict";
// Draws the recorded tensors. Text from the trace is only ever set as text, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const $ = (selector, within = document) => within.querySelector(selector);
const NOTES = ["arithmetic", "formula", "source"];
const BLUE = [33, 102, 172], RED = [178, 24, 43], MASKED = "#c9ced4", NOT_A_NUMBER = "#000";
const state = { op: null, tensors: [], B: 0, H: 0, note: NOTES[0], reading: false };

const decoded = new Map();
function numbers(tensor) {
  if (!decoded.has(tensor.array)) {
    const bytes = Uint8Array.from(atob(data.arrays[tensor.array]), (character) => character.charCodeAt(0));
    decoded.set(tensor.array, new Float32Array(bytes.buffer));
  }
  return decoded.get(tensor.array);
}

const valueAt = (tensor, index) => numbers(tensor)[index.reduce((at, i, axis) => at * tensor.kept[axis] + i, 0)];
function written(x, digits) {
  const rounded = Number(x.toPrecision(digits));
  return x && Math.abs(x) < 1e-4 ? rounded.toExponential() : String(rounded).replace("Infinity", "inf");
}
const cellName = (tensor, index) => tensor.name + (index.length ? `[${index}]` : "");

function button(label, pressed, onClick, className = "") {
  const element = Object.assign(document.createElement("button"), { textContent: label, onclick: onClick, className });
  element.setAttribute("aria-pressed", pressed);
  return element;
}

// The problem and the head are fixed by the buttons at the top. What is left is drawn as rows and columns.
function sliceOf(tensor) {
  const fixed = tensor.axes.filter((axis) => axis === "B" || axis === "H").map((axis) => state[axis]);
  const free = tensor.axes.slice(fixed.length).map((name, i) => {
    const place = fixed.length + i;
    const tokens = { T: data.problems[state.B].tokens, Q: data.problems[state.B].tokens, V: data.vocabulary }[name];
    return { name, tokens, count: tensor.kept[place], whole: tensor.shape[place] };
  });
  const none = { name: "", count: 1, whole: 1 };
  const [rows, columns] = [none, none, ...free].slice(-2);
  return { fixed, rows, columns, index: (row, column) => [...fixed, ...[row, column].slice(2 - free.length)] };
}

const worked = (tensor) => tensor.worked.find(({ cell }) => sliceOf(tensor).fixed.every((i, axis) => i === cell[axis]));

function colour(x, largest) {
  if (!Number.isFinite(x)) return Number.isNaN(x) ? NOT_A_NUMBER : MASKED;
  const strength = (Math.abs(x) / (largest || 1)) ** 0.6; // or a projector would wash the small values out
  return `rgb(${(x < 0 ? BLUE : RED).map((channel) => 255 + (channel - 255) * strength)})`;
}

function axisTitle(axis) {
  const meaning = data.axes[axis.name] ? `: ${data.axes[axis.name]}` : "";
  return axis.name + meaning + (axis.count < axis.whole ? ` (first ${axis.count} of ${axis.whole})` : "");
}

function drawAxis(pen, axis, step, em, put) {
  const size = axis.tokens ? Math.max(9, Math.min(em, step * 1.15)) : em * 0.8;
  const widest = axis.tokens ? size * 0.7 : size * 2.2;
  const every = [1, 2, 4, 8, 16, 32, 64, 128].find((n) => n * step >= widest) ?? 256;
  pen.font = `${axis.tokens ? "bold " : ""}${size}px ${getComputedStyle($("pre")).fontFamily}`;
  for (let i = 0; axis.name && i < axis.count; i += every) put(axis.tokens ? axis.tokens[i].replace(/^<(..)>$/, "$1") : i, (i + 0.5) * step);
}

function drawHeatmap(section, tensor) {
  const canvas = $("canvas", section), pen = canvas.getContext("2d"), slice = sliceOf(tensor), { rows, columns } = slice;
  const em = parseFloat(getComputedStyle(document.body).fontSize), left = 3 * em, top = 2.2 * em;
  [canvas.width, canvas.height] = [canvas.clientWidth, canvas.clientHeight].map((size) => size * devicePixelRatio);
  pen.scale(devicePixelRatio, devicePixelRatio);
  const width = Math.min((canvas.clientWidth - left - 2) / columns.count, 8 * em);
  const height = Math.min((canvas.clientHeight - top - 2) / rows.count, 4 * em);

  const cells = [];
  for (let row = 0; row < rows.count; row++)
    for (let column = 0; column < columns.count; column++) cells.push([row, column, valueAt(tensor, slice.index(row, column))]);
  const largest = cells.reduce((most, [, , x]) => Number.isFinite(x) ? Math.max(most, Math.abs(x)) : most, 0);
  const box = (row, column) => {
    const [x, y] = [Math.round(left + column * width), Math.round(top + row * height)];
    return [x, y, Math.round(left + (column + 1) * width) - x, Math.round(top + (row + 1) * height) - y];
  };
  for (const [row, column, x] of cells) {
    pen.fillStyle = colour(x, largest);
    pen.fillRect(...box(row, column));
  }
  pen.strokeStyle = "#9aa6b2";
  pen.strokeRect(left, top, width * columns.count, height * rows.count);

  Object.assign(pen, { fillStyle: "#16202c", textBaseline: "middle", textAlign: "center" });
  drawAxis(pen, columns, width, em, (label, x) => {
    const upright = columns.tokens && label.length > 1; // a byte's two digits would not fit across one column
    pen.save();
    pen.translate(left + x, top - 0.6 * em);
    pen.rotate(upright ? -Math.PI / 2 : 0);
    pen.fillText(label, 0, 0);
    pen.restore();
  });
  drawAxis(pen, rows, height, em, (label, y) => pen.fillText(label, left - 0.9 * em, top + y));
  Object.assign(pen, { fillStyle: "#55626f", font: `${0.82 * em}px system-ui, sans-serif` });
  pen.fillText(axisTitle(columns), left + (width * columns.count) / 2, 0.5 * em);
  pen.save();
  pen.rotate(-Math.PI / 2);
  pen.fillText(axisTitle(rows), -top - (height * rows.count) / 2, 0.5 * em);
  pen.restore();

  const [row, column] = [0, 0, ...worked(tensor).cell.slice(slice.fixed.length)].slice(-2);
  Object.assign(pen, { strokeStyle: "#000", lineWidth: 2 });
  if (row < rows.count && column < columns.count) pen.strokeRect(...box(row, column));

  const read = (row, column) => {
    if (row >= rows.count || column >= columns.count) return;
    const index = slice.index(row, column);
    const tokens = [[rows, row], [columns, column]].map(([axis, i]) => axis.tokens ? `  ${axis.name} "${axis.tokens[i]}"` : "");
    $("output", section).textContent = `${cellName(tensor, index)} = ${written(valueAt(tensor, index), 6)}${tokens.join("")}`;
  };
  const under = (event) => [(event.offsetY - top) / height, (event.offsetX - left) / width].map((i) => Math.max(0, Math.floor(i)));
  canvas.onpointermove = (event) => read(...under(event));
  canvas.onpointerleave = () => read(row, column);
  canvas.setAttribute("aria-label", `A heatmap of ${tensor.name}`);
  read(row, column);
  const [low, high] = section.querySelectorAll(".scale span");
  [low.textContent, high.textContent] = [written(-largest, 2), written(largest, 2)];
  $(".scale i", section).style.background = `linear-gradient(90deg, ${[-3, -2, -1, 0, 1, 2, 3].map((x) => colour(x, 3))})`;
}

// Choosing a tensor on one side brings up its gradient, or what it is the gradient of, on the other.
function choose(side, tensor) {
  state.tensors[side] = tensor;
  const wanted = side ? tensor.name.slice(1) : `d${tensor.name.replace("masked", "scores")}`;
  const partner = state.op.rows[1 - side]?.tensors.find((each) => each.name === wanted);
  if (partner) state.tensors[1 - side] = partner;
  draw();
}

function noteOf(row, tensor, side) {
  if (state.note === "source") return row.source;
  if (state.note === "formula") return side ? row.source : [state.op.formula, row.settings].join("\n\n");
  const { cell, working } = worked(tensor);
  const other = `For any number: audit --op ${state.op.name} --at "${cellName(tensor, cell)}"`;
  return [row.note, working, other].filter(Boolean).join("\n\n");
}

function drawPass(row, side) {
  const section = $("template").content.firstElementChild.cloneNode(true), tensor = state.tensors[side];
  $("h2", section).textContent = row.pass;
  const shape = tensor.axes.map((axis, i) => `${axis}=${tensor.shape[i]}`).join(" ");
  $(".code", section).textContent = [shape, `${row.flops} FLOPs`, row.code.replace("tinyarith/", "")].filter(Boolean).join(" \u00b7 ");
  $(".tabs", section).append(...row.tensors.map((each) => button(each.name, each === tensor, () => choose(side, each), each.role)));
  $("pre", section).textContent = noteOf(row, tensor, side);
  return section;
}

function drawChoices() {
  const choices = [], set = (change) => () => { Object.assign(state, change); draw(); };
  const group = (label, items) => {
    const tabs = Object.assign(document.createElement("span"), { className: "tabs" });
    tabs.append(...items);
    choices.push(label, tabs);
  };
  if (data.problems.length > 1) group("problem", data.problems.map((each, B) => button(each.text, B === state.B, set({ B }))));
  const heads = state.tensors.find((tensor) => tensor.axes.includes("H"))?.kept[1] ?? 0;
  if (heads) group("head", Array.from({ length: heads }, (_, H) => button(H, H === state.H, set({ H }))));
  $("#choices").replaceChildren(...choices);
  $("#notes").replaceChildren(
    ...NOTES.map((note) => button(note, note === state.note, set({ note }))),
    button("enlarge text", state.reading, set({ reading: !state.reading })),
  );
}

function draw() {
  const stage = (op) => op.name.match(/^blocks\.\d+/)?.[0] ?? op.rows[0].pass;
  $("nav").replaceChildren(...data.ops.map((op, i) =>
    button(op.name, op === state.op, () => open(op), i && stage(op) !== stage(data.ops[i - 1]) ? "apart" : "")));
  $("nav [aria-pressed=true]").scrollIntoView({ block: "nearest" });
  $("h1").textContent = state.op.name;
  $("#summary").textContent = state.op.formula.split("\n")[0];
  document.body.classList.toggle("reading", state.reading);
  drawChoices();
  const sections = state.op.rows.map(drawPass);
  $("#passes").replaceChildren(...sections);
  if (!state.reading) sections.forEach((section, side) => drawHeatmap(section, state.tensors[side]));
}

function open(op, name) {
  state.op = op;
  const telling = (row) => row.tensors.find((each) => ["probs", "dscores"].includes(each.name))
    ?? row.tensors.find((each) => each.role === "output" && each.axes.length);
  state.tensors = op.rows.map(telling);
  const side = op.rows.findIndex((row) => row.tensors.some((each) => each.name === name));
  if (side < 0) return draw();
  const tensor = op.rows[side].tensors.find((each) => each.name === name);
  for (const axis of ["B", "H"]) if (data.first.focus[axis] < tensor.kept[tensor.axes.indexOf(axis)]) state[axis] = data.first.focus[axis];
  choose(side, tensor);
}

addEventListener("resize", draw);
addEventListener("keydown", (event) => {
  const move = { ArrowRight: 1, PageDown: 1, ArrowLeft: -1, PageUp: -1 }[event.key];
  const next = move && event.target.tagName !== "PRE" && data.ops[data.ops.indexOf(state.op) + move];
  if (next) {
    event.preventDefault();
    open(next);
  }
});

const more = data.problemCount - data.problems.length;
const problems = data.problems.map((each) => each.text).join(", ") + (more ? ` and ${more} more` : "");
document.title = `${problems}: tinyarith audit`;
$("#about").textContent = `${problems} \u00b7 loss ${data.loss} \u00b7 ${data.model}`;
document.body.classList.toggle("alone", data.ops.length === 1);
open(data.ops.find((op) => op.name === data.first.op), data.first.tensor);
