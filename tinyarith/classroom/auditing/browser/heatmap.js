// Pictures of a tensor: the large ones, and the small ones of a cell's inputs.

const BLUE = [33, 102, 172], RED = [178, 24, 43], MASKED = [190, 196, 204], NOT_A_NUMBER = [0, 0, 0];
const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

function colourOf(x, largest) {
  if (!Number.isFinite(x)) return Number.isNaN(x) ? NOT_A_NUMBER : MASKED;
  const strength = (Math.abs(x) / (largest || 1)) ** 0.6; // or a projector would wash the small values out
  return (x < 0 ? BLUE : RED).map((channel) => Math.round(255 + (channel - 255) * strength));
}

// The problem, the head and any other axes before the last two are fixed. One axis that is left over runs down.
const fixedAxes = ({ axes }) => Math.max(axes.filter((axis) => axis === "B" || axis === "H").length, axes.length - 2);

// The rows and columns in which a cell lies.
class Slice {
  constructor({ tensor, at }) {
    const count = fixedAxes(tensor), problem = tensor.axes[0] === "B" ? at[0] : place.problem;
    const [rows, columns] = [count, count + 1].map((i) => {
      const name = tensor.axes[i] ?? "", size = tensor.kept[i] ?? 1;
      const real = isTokenAxis(name) && tensor.axes[0] === "B" ? data.problems[problem].length : size;
      return { name, size, real, whole: tensor.shape[i] ?? 1, labels: labelsOf(name, size, problem) };
    });
    Object.assign(this, { tensor, rows, columns, fixed: at.slice(0, count) });
    const start = offsetOf(tensor, this.fixed);
    this.values = numbersOf(tensor).subarray(start, start + rows.size * columns.size);
    this.largest = this.values.reduce((most, x) => Number.isFinite(x) ? Math.max(most, Math.abs(x)) : most, 0);
  }

  cell = (row, column) => ({ tensor: this.tensor, at: [...this.fixed, row, column].slice(0, this.tensor.axes.length) });
  position = ({ at }) => [...at.slice(this.fixed.length), 0, 0].slice(0, 2);
  holds = ({ tensor, at }) => tensor === this.tensor && this.fixed.every((index, axis) => index === at[axis]);

  // One pixel for each cell.
  image() {
    const image = new ImageData(this.columns.size, this.rows.size), canvas = element("canvas", { width: image.width, height: image.height });
    image.data.fill(255);
    this.values.forEach((x, i) => image.data.set(colourOf(x, this.largest), 4 * i));
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }

  // Those of the cells that lie here, joined into rectangles: [row, column, rows, columns].
  rectangles(cells) {
    const here = cells.filter(this.holds), runs = [], joined = new Map();
    if (here.some((cell) => cell.isWhole)) return [[0, 0, this.rows.size, this.columns.size]];
    for (const [row, column] of here.map(this.position).sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
      const last = runs.at(-1);
      if (last?.[0] === row && last[1] + last[3] === column) last[3]++;
      else runs.push([row, column, 1, 1]);
    }
    return runs.filter((run) => {
      const above = joined.get(String([run[0] - 1, run[1], run[3]]));
      if (above) above[2]++;
      joined.set(String([run[0], run[1], run[3]]), above ?? run);
      return !above;
    });
  }
}

function penFor(canvas, width, height) {
  [canvas.width, canvas.height] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { imageSmoothingEnabled: false, textBaseline: "middle", textAlign: "center" });
}

// Just outside the rectangle, so that even a thin cell keeps its colour.
function outline(pen, [x, y, width, height], colour) {
  for (const [strokeStyle, lineWidth] of [["#fff", 4.5], [colour, 2.5]]) {
    Object.assign(pen, { strokeStyle, lineWidth });
    pen.strokeRect(x - 2, y - 2, width + 4, height + 4);
  }
}

function hatch(pen, [x, y, width, height]) {
  if (width <= 0 || height <= 0) return;
  const tile = element("canvas", { width: 7, height: 7 }), ink = tile.getContext("2d");
  ink.fillStyle = "#fff8";
  ink.fillRect(0, 0, 7, 7);
  ink.fillStyle = "#6b7785";
  for (let i = 0; i < 7; i++) ink.fillRect(i, 6 - i, 1, 1);
  pen.fillStyle = pen.createPattern(tile, "repeat");
  pen.fillRect(x, y, width, height);
}

const MOST_LANES = 3; // of labels, which zigzag where the rows are lower than the type

// The whole of a slice is in view. Once enlarged, each cell has room for its label, and the slice scrolls under them.
class Heatmap {
  constructor(box, onPick, onScroll) {
    Object.assign(this, { box, canvas: $("canvas", box), slice: null });
    box.onscroll = () => {
      if (!this.slice) return;
      this.paint();
      onScroll(box);
    };
    // The first click of a double click may open the other pass, whose heading moves the map.
    this.canvas.onclick = (event) => event.detail < 2 && this.cellUnder(event) && onPick(this.cellUnder(event));
    this.canvas.onpointermove = (event) => {
      const cell = this.cellUnder(event);
      this.canvas.title = cell ? `${shortName(cell)} = ${written(valueAt(cell))}` : "";
    };
  }

  show(cell, lit, isEnlarged) {
    const slice = this.slice = new Slice(cell), em = parseFloat(style("font-size"));
    Object.assign(this, { chosen: slice.position(cell), lit: slice.rectangles(lit) });
    const [left, top] = [this.box.scrollLeft, this.box.scrollTop], extent = this.canvas.parentNode.style;
    Object.assign(this.canvas.style, { width: 0, height: 0 });
    Object.assign(extent, { width: 0, height: 0 });
    for (let pass = 0; pass < (isEnlarged ? 2 : 1); pass++) { // a scroll bar takes some of the room
      this.layOut(em, isEnlarged);
      Object.assign(extent, { width: `${this.extent[0]}px`, height: `${this.extent[1]}px` });
    }
    // Cells that share a pixel are blended here, or some would be skipped.
    const [across, down] = [[slice.columns, this.width], [slice.rows, this.height]].map(([{ size }, step]) => Math.ceil(size * Math.min(1, step * devicePixelRatio)));
    this.picture = element("canvas", { width: across, height: down });
    this.picture.getContext("2d").drawImage(slice.image(), 0, 0, across, down);
    this.box.scrollTo(left, top);
    const [x, y, width, height] = this.rectangle([...this.chosen, 1, 1]);
    if (x < this.left || x + width > this.box.clientWidth) this.box.scrollLeft += x - (this.left + this.box.clientWidth) / 2;
    if (y < this.top || y + height > this.box.clientHeight) this.box.scrollTop += y - (this.top + this.box.clientHeight) / 2;
    this.paint();
  }

  // Sizes the margins and the cells. An axis whose tokens do not fit in their lanes is labelled by index.
  layOut(em, isEnlarged) {
    const { rows, columns } = this.slice, { clientWidth, clientHeight } = this.box, edge = 5;
    const font = this.font = isEnlarged ? 1.1 * em : Math.max(14, 0.85 * em);
    const longest = (axis) => Math.max(...(axis.labels ?? [""]).map((label) => [...label].length));
    this.upright = longest(columns) > 1;
    // What a label takes along its axis, and across it.
    const along = [0.95 * font, font * (this.upright ? 0.95 : isEnlarged ? 0.62 : 0.36)]; // a single character can be condensed
    const across = [0.62 * font * longest(rows) + 2, this.upright ? 0.62 * font * longest(columns) : 0.9 * font];
    const lanesOf = (axis, i, room) => {
      const lanes = isEnlarged ? 1 : Math.ceil(along[i] * axis.size / Math.max(1, room));
      const most = axis === rows && across[i] < 2 * font ? MOST_LANES : 1; // two lines of text would be read across
      return axis.labels && lanes <= most ? lanes : 0;
    };
    [this.left, this.top] = [2 * font, columns.name ? 2.5 * font : edge];
    for (let pass = 0; pass < 2; pass++) { // each margin takes room from the other axis
      rows.lanes = lanesOf(rows, 0, clientHeight - this.top - edge);
      this.left = 1.5 * font + (rows.lanes * across[0] || 0.62 * font * String(rows.size - 1).length);
      columns.lanes = lanesOf(columns, 1, clientWidth - this.left - edge);
      if (columns.name) this.top = 1.6 * font + (columns.lanes * across[1] || font);
    }
    rows.lane = across[0];
    const [leastWidth, leastHeight] = isEnlarged ? [columns.labels ? along[1] : 0.5 * em, rows.labels || !columns.name ? 1.1 * font : 0.5 * em] : [0.01, 0.01];
    this.width = Math.max(leastWidth, Math.min((clientWidth - this.left - edge) / columns.size, columns.name ? 3 * em : 7 * em));
    this.height = Math.max(leastHeight, Math.min((clientHeight - this.top - edge) / rows.size, 2 * em));
    this.extent = [this.left + this.width * columns.size, this.top + this.height * rows.size].map((size) => Math.floor(size + edge - 0.5));
  }

  // In the canvas's pixels.
  rectangle([row, column, rows, columns]) {
    const x = this.left + column * this.width - this.box.scrollLeft, y = this.top + row * this.height - this.box.scrollTop;
    return [x, y, columns * this.width, rows * this.height];
  }

  cellUnder({ clientX, clientY }) {
    const frame = this.canvas.getBoundingClientRect(), [x, y] = this.rectangle([0, 0, 1, 1]), { rows, columns } = this.slice;
    const row = Math.floor((clientY - frame.top - y) / this.height), column = Math.floor((clientX - frame.left - x) / this.width);
    const inside = clientX - frame.left >= this.left && clientY - frame.top >= this.top && row < rows.size && column < columns.size;
    return inside ? this.slice.cell(row, column) : null;
  }

  paint() {
    const { slice, canvas, box } = this, { rows, columns } = slice, all = this.rectangle([0, 0, rows.size, columns.size]);
    const width = Math.min(box.clientWidth, this.extent[0]), height = Math.min(box.clientHeight, this.extent[1]);
    const pen = penFor(canvas, width, height);
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    pen.save();
    pen.rect(this.left - 4, this.top - 4, width, height);
    pen.clip();
    pen.drawImage(this.picture, ...all);
    hatch(pen, this.rectangle([rows.real, 0, rows.size - rows.real, columns.size]));
    hatch(pen, this.rectangle([0, columns.real, rows.real, columns.size - columns.real]));
    pen.strokeStyle = style("--line");
    pen.strokeRect(...all);
    if (!columns.name && this.height >= this.font) this.paintNumbers(pen);
    for (const each of this.lit) outline(pen, this.rectangle(each), style("--lit"));
    outline(pen, this.rectangle([...this.chosen, 1, 1]), "#000");
    pen.restore();
    this.paintAxes(pen, width, height);
  }

  paintNumbers(pen) {
    pen.font = `${0.9 * this.font}px ${style("--mono")}`;
    this.slice.values.forEach((value, row) => {
      const [x, y, width, height] = this.rectangle([row, 0, 1, 1]);
      pen.fillStyle = Math.abs(value) > 0.6 * this.slice.largest ? "#fff" : style("--ink");
      pen.fillText(written(value, 4), x + width / 2, y + height / 2 + 1);
    });
  }

  paintAxes(pen, width, height) {
    const { rows, columns } = this.slice, { font, left, top } = this, [x, y] = this.rectangle([0, 0, 1, 1]);
    const put = (text, x, y, upright, widest) => {
      pen.save();
      pen.translate(x, y);
      pen.rotate(upright ? -Math.PI / 2 : 0);
      pen.fillText(text, 0, 0, widest);
      pen.restore();
    };
    // Every token in view has its label, in one lane after another. Plain indices are thinned out.
    const label = (axis, step, start, [from, to], draw) => {
      const every = axis.lanes ? 1 : 2 ** Math.max(0, Math.ceil(Math.log2(2.4 * font / step)));
      Object.assign(pen, { fillStyle: style("--ink"), font: `${axis.lanes ? "bold " : ""}${font}px ${style("--mono")}` });
      for (let i = 0; i < axis.size; i += every) {
        const middle = start + (i + 0.5) * step;
        const aside = axis.lanes > 1 ? (i % axis.lanes - (axis.lanes - 1) / 2) * axis.lane : 0;
        if (middle >= from && middle <= to) draw(axis.lanes ? axis.labels[i] : i, middle, aside);
      }
      Object.assign(pen, { fillStyle: style("--faint"), font: `${font}px system-ui, sans-serif` });
      const more = axis.size < axis.whole ? ` (first ${axis.size})` : start < from - 1 || start + axis.size * step > to + 1 ? " (scrolls)" : "";
      const titles = [data.axes[axis.name] && `${axis.name}: ${data.axes[axis.name]}${more}`, axis.name + more];
      return titles.find((title) => title && pen.measureText(title).width < to - from) ?? axis.name;
    };
    put(label(rows, this.height, y, [top, height], (text, at, aside) => put(text, (left + font) / 2 + aside, at + 1)), 0.6 * font, (top + height) / 2, true);
    if (!columns.name) return;
    put(label(columns, this.width, x, [left, width], (text, at) => put(text, at, (top + font) / 2, this.upright && columns.lanes, columns.lanes && !this.upright ? this.width : undefined)), (left + width) / 2, 0.6 * font);
  }
}

// An input, whole and faint, with the cells that were read lit up. A click follows the nearest of them.
function drawInput(canvas, cells, onPick) {
  const first = cells.find(({ tensor, at }) => tensor.axes[0] !== "B" || at[0] === place.problem) ?? cells[0];
  const slice = new Slice(first), pen = penFor(canvas, canvas.clientWidth, canvas.clientHeight), margin = 4;
  const width = Math.min((canvas.clientWidth - 2 * margin) / slice.columns.size, 40), height = Math.min((canvas.clientHeight - 2 * margin) / slice.rows.size, 40);
  const inPixels = ([row, column, rows, columns]) => [margin + column * width, margin + row * height, columns * width, rows * height];
  const all = inPixels([0, 0, slice.rows.size, slice.columns.size]), image = slice.image(), lit = slice.rectangles(cells);
  Object.assign(pen, { globalAlpha: 0.45, strokeStyle: style("--faint") });
  pen.drawImage(image, ...all);
  pen.strokeRect(...all);
  pen.globalAlpha = 1;
  for (const each of lit) outline(pen, inPixels(each), style("--lit"));
  for (const [row, column, rows, columns] of lit) pen.drawImage(image, column, row, columns, rows, ...inPixels([row, column, rows, columns]));

  canvas.onclick = ({ offsetX, offsetY }) => {
    const squeezed = canvas.height / devicePixelRatio / canvas.clientHeight; // by a sum that has since been unfolded
    const distance = (cell) => {
      const [x, y] = inPixels([...slice.position(cell), 1, 1]);
      return Math.hypot(x + width / 2 - offsetX, y + height / 2 - offsetY * squeezed);
    };
    onPick(cells.filter(slice.holds).reduce((nearest, cell) => distance(cell) < distance(nearest) ? cell : nearest));
  };
}
