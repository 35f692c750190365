// The controls and the keys. Each changes the place, and then the whole page is drawn again.

let inputs = []; // of the chosen cell, by tensor

function go(cell, { isPicked = true, isJump = false, view = place.view } = {}) {
  settle(cell, isPicked);
  place.view = view;
  writeAddress(isJump);
  draw();
}

const openRow = (row) => row && go(firstCellOf(row), { isPicked: false });
const walk = (by) => openRow(data.rows[data.rows.indexOf(place.cell.tensor.row) + by]);
const tensorsInHand = () => place.cell.tensor.row.tensors.filter(({ weight }) => !weight || weight === weightInHand());

function openTensor(tensor) {
  const isAlike = String(tensor.axes) === String(place.cell.tensor.axes);
  go(isAlike ? { tensor, at: place.cell.at } : cellIn(tensor), { isPicked: false });
}

function setIndex(axis, index, options) {
  const { tensor, at } = place.cell;
  go({ tensor, at: at.map((old, i) => i === axis ? Math.max(0, Math.min(index, tensor.kept[i] - 1)) : old) }, options);
}

function setProblem(problem) {
  place.problem = problem;
  const { tensor, at } = place.cell;
  go({ tensor, at: tensor.axes[0] === "B" ? [problem, ...at.slice(1)] : at }, { isPicked: false });
}

function moveCell(down, right) {
  const axis = fixedAxes(place.cell.tensor) + (right ? 1 : 0);
  if (axis < place.cell.at.length) setIndex(axis, place.cell.at[axis] + down + right);
}

const button = (label, ariaPressed, onclick, more) => element("button", { onclick, ariaPressed, ...more }, label);

// Buttons if they are few and short, and otherwise a list.
function picker(name, labels, chosen, onPick) {
  const group = element("div", { className: "tabs", role: "group", ariaLabel: name }, name);
  if (labels.join("").length + 2 * labels.length <= 24) {
    group.append(...labels.map((label, i) => button(label, i === chosen, () => onPick(i))));
  } else {
    const options = labels.map((label, i) => new Option(label, i, false, i === chosen));
    group.append(element("select", { ariaLabel: name, onchange: ({ target }) => onPick(target.selectedIndex) }, ...options));
  }
  return group;
}

function drawPickers({ tensor, at }) {
  const { row } = tensor, pickers = [], problems = data.problems.slice(0, data.problemsKept);
  pickers.push(problems.length > 1 ? picker("problem", problems.map(({ text }) => text), place.problem, setProblem) : element("code", {}, problems[0].text));
  tensor.axes.slice(0, fixedAxes(tensor)).forEach((axis, i) => {
    const labels = Array.from({ length: tensor.kept[i] }, (_, index) => String(index));
    if (axis !== "B") pickers.push(picker(axis === "H" ? "head" : axis, labels, at[i], (index) => setIndex(i, index, { isPicked: false })));
  });
  const openWeight = (i) => go(cellIn(tensorOf(row.op, `${tensor.weight ? tensor.part : "clipped"}.${row.weights[i]}`)), { isPicked: false });
  if (row.weights.length) pickers.push(picker("weight", row.weights, row.weights.indexOf(weightInHand()), openWeight));
  $("#pickers").replaceChildren(...pickers);
}

// The whole text, however long. A click moves the cell to that token.
function drawTokens({ tensor, at }) {
  const axis = tensor.axes.findIndex(isTokenAxis), key = tensor.axes.findIndex((each) => roleOf(tensor, each) === "key");
  const { labels, prompt, length } = data.problems[place.problem];
  const isWord = (label) => [...label].length > 1, inWords = data.vocabulary.filter(isWord).length > data.vocabulary.length / 2;
  $("#tokens").replaceChildren(...labels.map((label, i) => {
    const kinds = { key: i === at[key], prompt: i < prompt, padding: i >= length, word: inWords || isWord(label) };
    const className = Object.keys(kinds).filter((kind) => kinds[kind]).join(" ");
    return button(label, i === at[axis], () => axis >= 0 && setIndex(axis, i), { className, tabIndex: -1, title: `token ${i}` });
  }));
  $("#tokens").scrollTop = $("#tokens [aria-pressed=true]")?.offsetTop ?? 0;
}

function drawFigure(figure, cell, isGradient) {
  const isDrawn = Boolean(cell) && cell.at.length > 0 && isKept(cell), { tensor } = place.cell;
  figure.id = isGradient === tensor.isGradient ? "chosen" : "partner";
  $(".what", figure).textContent = isGradient ? "gradient" : "value";
  $(".name", figure).textContent = cell ? shortName(cell) : "";
  $("output", figure).textContent = !cell ? "none" : isKept(cell) ? written(valueAt(cell)) : "not kept";
  $(".map", figure).hidden = $(".scale", figure).hidden = !isDrawn;
  $(".map", figure).setAttribute("aria-label", `A heatmap of ${cell?.tensor.name}. The arrow keys move the chosen cell`);
  $(".instead", figure).hidden = isDrawn;
  $(".instead", figure).textContent = cell ? (cell.at.length ? "This step is too large for a page to hold this part of the tensor." : "A single number, so it has no heatmap.")
    : tensor.partner ? `It is in ${tensor.partner[0]}, which is not on this page.`
    : tensor.role === "input" ? `${tensor.part} is fixed by the text, so it has no gradient.`
    : `The backward pass does not work out a gradient for ${tensor.part}.`;
  const heatmap = heatmaps.get(figure);
  heatmap.slice = null;
  if (!isDrawn) return;
  const { largest } = new Slice(cell), [low, high] = figure.querySelectorAll(".scale span");
  [low.textContent, high.textContent] = [written(-largest, 2), written(largest, 2)];
  $(".scale i", figure).style.background = `linear-gradient(90deg, ${[-3, -2, -1, 0, 1, 2, 3].map((x) => `rgb(${colourOf(x, 3)})`)})`;
}

function drawKey(cells) {
  const slices = cells.map((cell) => new Slice(cell)), some = (test) => slices.some(({ values }) => values.some(test));
  const { labels, length } = data.problems[place.problem];
  const entry = (text, cssText) => element("span", {}, cssText ? Object.assign(element("i"), { style: cssText }) : "", text);
  $("#key").replaceChildren(
    entry("chosen", "border: 2px solid #000"),
    entry("its inputs", "border: 2px solid var(--lit)"),
    some((x) => Math.abs(x) === Infinity) ? entry(some((x) => x === Infinity) ? "infinite" : "masked", `background: rgb(${MASKED})`) : "",
    some(Number.isNaN) ? entry("not a number", `background: rgb(${NOT_A_NUMBER})`) : "",
    length < labels.length ? entry(`padding (${data.padding}), which the loss ignores`, "background: repeating-linear-gradient(135deg, #8793a0 0 1px, #fff 1px 4px)") : "",
    labels.includes(data.space) ? entry(`${data.space} is a space`) : "",
  );
}

// The value is always on the left and the gradient on the right, whichever of them is chosen.
function drawPictures(cell) {
  const cells = cell.tensor.isGradient ? [partnerOf(cell), cell] : [cell, partnerOf(cell)];
  const figures = [...heatmaps.keys()].map((figure, i) => [figure, cells[i]]);
  figures.forEach(([figure, each], i) => drawFigure(figure, each, i === 1));
  const drawn = figures.filter(([figure]) => !$(".map", figure).hidden);
  drawKey([...drawn.map(([, each]) => each), ...inputs.slice(0, MOST_INPUTS).map(([first]) => first)]);
  for (const [figure, each] of drawn) heatmaps.get(figure).show(each, inputs.flat(), place.view === "enlarge");
}

function drawCommand(cell) {
  const [start, middle, end] = data.command;
  $("#command code").textContent = start + cell.tensor.row.op + middle + fullName(cell) + end;
  $("#command button").textContent = "copy";
}

function drawKeys() {
  const inMap = document.activeElement.matches(".map");
  const keys = [
    ...(inMap ? [["Arrows", "cell"], ["Esc, then \u2190 \u2192", "op"]] : [["\u2190 \u2192", "op"], ["Shift + arrows", "cell"]]),
    ["T", "tensor"], ["G", "value or gradient"], [`1\u2013${MOST_INPUTS}`, "follow an input"], ["H", "head"], ["P", "problem"], ["V", "view"], ["E", "enlarge"],
  ];
  $("#keys").replaceChildren(...keys.map(([key, what]) => element("span", {}, element("kbd", {}, key), ` ${what}`)));
}

function draw(notice = "") {
  const { cell, view } = place, { row } = cell.tensor, number = data.rows.indexOf(row), isWorking = view === VIEWS[0];
  const hasPictures = isWorking || view === "enlarge";
  const controls = () => [...document.querySelectorAll("#pickers :is(button, select), #tensors button, #views button")];
  const focused = controls().indexOf(document.activeElement);
  document.title = `${row.op} ${row.pass}, ${data.problems[place.problem].text}: tinyarith audit`;
  document.body.dataset.view = view;
  document.body.dataset.pass = $("#pass").textContent = row.pass;
  $("h1").textContent = row.op;
  $("#summary").replaceChildren(...prose(row.summary));
  $("#all-ops").textContent = `${number + 1} of ${data.rows.length} \u25be`;
  $("#previous").ariaDisabled = number === 0; // a button that is really disabled would swallow the keys
  $("#next").ariaDisabled = number === data.rows.length - 1;
  Object.assign($("#notice"), { textContent: notice, hidden: !notice });
  drawPickers(cell);
  drawTokens(cell);
  $("#tensors").replaceChildren(...tensorsInHand().map((tensor) => {
    const title = `${tensor.role}: (${tensor.axes.join(", ")}) = (${tensor.shape.join(", ")})`;
    return button(tensor.part, tensor === cell.tensor, () => openTensor(tensor), { title, className: tensor.role });
  }));
  $("#views").replaceChildren(...VIEWS.map((each) => button(each, each === view, () => go(cell, { isPicked: false, view: each }))));
  $("#tools input").value = shortName(cell);
  drawCommand(cell);
  drawKeys();
  [$("#pictures").hidden, $("#working").hidden, $("#reading").hidden] = [!hasPictures, !isWorking, hasPictures];
  inputs = hasPictures ? drawWorking(cell) : [];
  if (isWorking) drawInputs(inputs);
  if (hasPictures) drawPictures(cell);
  else drawReading(row, view);
  controls()[focused]?.focus({ preventScroll: true });
}

// The whole step, with a line for each block.
function showAllOps() {
  const sections = [...new Set(data.rows.map((row) => row.pass))].map((pass) => {
    const section = element("div", {}, element("h2", {}, pass));
    section.dataset.pass = pass;
    data.rows.filter((row) => row.pass === pass).forEach((row, i, rows) => {
      if (!i || row.block !== rows[i - 1].block) section.append(element("div", { className: "tabs" }, element("span", {}, row.block)));
      const open = () => {
        $("dialog").close();
        openRow(row);
      };
      const label = row.block ? row.op.slice(`${row.block}.`.length) : row.op;
      section.lastChild.append(button(label, row === place.cell.tensor.row, open, { ariaLabel: `${row.op} ${pass}` }));
    });
    return section;
  });
  $("#about").textContent = `${data.problems.map(({ text }) => text).join(", ")} \u00b7 loss ${data.loss} \u00b7 ${data.model}`;
  $("#passes").replaceChildren(...sections);
  $("dialog").showModal();
  $("dialog [aria-pressed=true]").focus();
}

function actionOf({ key, shiftKey, target }) {
  const { tensor, at } = place.cell, by = shiftKey ? -1 : 1, next = (i, count) => (i + by + count) % count;
  const after = (list, item) => list[next(list.indexOf(item), list.length)], head = tensor.axes.indexOf("H");
  const arrow = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[key];
  if (arrow && (shiftKey || target.matches(".map"))) return () => moveCell(...arrow);
  if (arrow) return arrow[1] && (() => walk(arrow[1]));
  if (/^[1-9]$/.test(key)) return key <= MOST_INPUTS && inputs[key - 1] && (() => follow(inputs[key - 1][0]));
  return {
    pagedown: () => walk(1), // which is what a presenter's clicker sends
    pageup: () => walk(-1),
    escape: () => target.blur(),
    t: () => openTensor(after(tensorsInHand(), tensor)),
    g: () => partnerOf(place.cell) && go(partnerOf(place.cell), { isPicked: false }),
    h: () => head >= 0 && setIndex(head, next(at[head], tensor.kept[head]), { isPicked: false }),
    p: () => setProblem(next(place.problem, data.problemsKept)),
    v: () => go(place.cell, { isPicked: false, view: after(VIEWS, place.view) }),
    e: () => go(place.cell, { isPicked: false, view: place.view === "enlarge" ? VIEWS[0] : "enlarge" }),
  }[key.toLowerCase()];
}

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input") && event.key !== "Escape";
  if (event.altKey || event.ctrlKey || event.metaKey || isTyping || $("dialog").open) return; // Alt+Left is the browser's Back
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});

$("#tools input").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  const typed = event.target.value;
  try {
    go(cellNamed(place.cell.tensor.row.op, typed));
    event.target.blur();
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    draw(error.message);
    event.target.value = typed;
  }
});

$("#command button").onclick = ({ target }) => {
  getSelection().selectAllChildren($("#command code"));
  target.textContent = document.execCommand("copy") ? "copied" : "selected"; // navigator.clipboard needs https
};

function scrollTogether({ scrollLeft, scrollTop }) {
  for (const { box } of heatmaps.values()) box.scrollTo(scrollLeft, scrollTop);
}

const heatmaps = new Map([$("#chosen"), $("#partner")].map((figure) => {
  figure.append($("template").content.cloneNode(true));
  return [figure, new Heatmap($(".map", figure), go, scrollTogether)];
}));
[$("#previous").onclick, $("#next").onclick, $("#all-ops").onclick] = [() => walk(-1), () => walk(1), showAllOps];
if (data.book) Object.assign($("#book"), { href: data.book, hidden: false });
$("dialog button").onclick = () => $("dialog").close();
for (const type of ["focusin", "focusout"]) addEventListener(type, drawKeys);
addEventListener("resize", () => document.activeElement.matches("input") || draw()); // a phone's keyboard resizes the page
addEventListener("hashchange", () => draw(readAddress()));
draw(readAddress());
writeAddress(false);
