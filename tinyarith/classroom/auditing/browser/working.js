// The words beside the pictures: a cell's arithmetic and its inputs, or its op's formula or source.

const MOST_INPUTS = 4;
const SIGNS = { " * ": " \u00d7 ", " - ": " \u2212 ", "^2": "\u00b2", "^3": "\u00b3", "sum over": "\u03a3 over" };
const typeset = (text) => text.replace(/ [*-] |\^[23]\b|sum over/g, (sign) => SIGNS[sign]);
// A docstring's words, with its `names` in the type of code.
const prose = (text) => text.split("`").map((part, i) => i % 2 ? element("code", {}, part) : part);
const note = (text) => element("span", { className: "note" }, ...(text ? prose(text) : []));

// An op's input is an earlier op's output, so following it leads there.
function follow(cell) {
  go(originOf(cell) ?? cell, { isJump: true });
  scrollTo(0, 0);
}

function linkTo(cell, text) {
  if (!cell) return element("span", { className: "number" }, text);
  return element("button", { className: "number", title: `Follow ${fullName(cell)}`, onclick: () => follow(cell) }, text);
}

// `unfolded` is how many terms of a sum to show.
function numbersIn(parts, unfolded) {
  return parts.flatMap((part) => {
    if (typeof part === "string") return typeset(part);
    if (part.kind === "sum") return part.alone ? foldedSum(part.terms, unfolded) : ["(", foldedSum(part.terms, unfolded), ")"];
    const text = written(part.value), cell = part.cell ?? part.terms?.find(({ value }) => value === part.value)?.numbers[0].cell;
    return linkTo(cell, part.value < 0 && !part.alone ? `(${text})` : text);
  });
}

// Its largest terms, in their order, and a button for the rest.
function foldedSum(terms, unfolded) {
  const sum = element("span"), bySize = [...terms].sort((a, b) => sizeOf(b) - sizeOf(a));
  const largest = new Set(bySize.slice(0, unfolded)), rest = terms.length - largest.size;
  const fill = (isOpen) => {
    const shown = terms.filter((term) => isOpen || largest.has(term));
    const className = isOpen ? "numbers" : ""; // in a long list, a term stays on one line
    sum.replaceChildren(...shown.flatMap((term, i) => [element("span", { className }, i ? "+ " : "", ...numbersIn(term.numbers)), " "]));
    sum.lastChild?.remove();
    if (!terms.length) sum.append("0, with no terms");
    if (rest < 2) return;
    const fold = element("button", { className: "fold", ariaExpanded: isOpen }, isOpen ? "fold" : `${rest} ${unfolded ? "smaller" : "terms"}`);
    fold.onclick = () => {
      fill(!isOpen);
      $(".fold", sum).focus();
    };
    if (isOpen) sum.prepend(fold, " ");
    else sum.append(unfolded ? " + " : "", fold);
  };
  fill(rest < 2);
  return sum;
}

// The last step's value stands below, as the result.
function stepLine({ name, formula, numbers, value, note: remark }, isLast, unfolded) {
  const line = element("div", { className: "step" }, element("b", {}, name), " = "), rest = element("span", { className: "numbers" });
  line.append(...formula.map((part) => typeof part === "string" ? typeset(part) : linkTo(part.cell, typeset(part.text))));
  const isOneNumber = numbers.length === 1 && numbers[0].kind !== "sum";
  if (!isOneNumber) rest.append("= ", ...numbersIn(numbers, unfolded), " ");
  if (!isLast && line.textContent !== `${name} = ${written(value)}`)
    rest.append(element("b", { className: "number" }, "= ", numbers[0].kind === "max" ? numbersIn(numbers)[0] : written(value)));
  line.append(" ", rest, " ", note(remark));
  return line;
}

function sourceOfInput(cell) {
  const { origin, joined, source } = cell.tensor, line = (...parts) => element("div", { className: "step" }, ...parts);
  const named = (link) => [linkTo(linked(cell, link), indexed(link[1], cell.at)), ` of ${link[0]}`];
  if (origin) return line("An input. It is ", ...named(origin), ".");
  if (!joined) return line(source);
  const [own, ...terms] = joined.parts, ops = terms.map(([op]) => op).join(" and ");
  const added = joined.is_sum ? terms.flatMap((term) => [", plus ", ...named(term)]) : [`, plus what comes through that op from ${ops}`];
  return line("An input. It is ", ...named(own), ...added, ".");
}

// The cells of earlier ops that an input was made of.
function makersOf(cell) {
  const { origin, joined } = cell.tensor, links = origin ? [origin] : joined?.parts.slice(0, joined.is_sum ? Infinity : 1) ?? [];
  return links.map((link) => linked(cell, link)).filter((each) => each && isKept(each));
}

// Why the arithmetic and the op differ in more than the last digits, if rounding can account for it.
function roundingNote(cell, worked) {
  const { least_relative: least, most_absolute: most, why } = data.rounding, gap = Math.abs(worked - valueAt(cell));
  return !cell.tensor.row.note && least * Math.abs(valueAt(cell)) < gap && gap < most ? note(`${why}.`) : "";
}

// Returns the cells that were read, by tensor.
function drawWorking(cell) {
  const { tensor } = cell, given = isKept(cell) ? written(valueAt(cell)) : null, box = $("#steps");
  let steps = [], instead = tensor.role === "input" ? sourceOfInput(cell) : `${tensor.row.kind} has no worked arithmetic: see its formula.`;
  try {
    steps = stepsTo(cell);
  } catch (error) {
    if (!(error instanceof NotKept)) throw error;
    const isFirst = tensor.row.op === data.first.op && fullName(cell) === data.first.cell;
    instead = isFirst ? element("pre", {}, data.first.lines.join("\n")) : "This step is too large for a page to hold all that this number needs. The command below works it out.";
  }
  const value = steps.length ? written(steps.at(-1).value) : given;
  const verdict = given === value ? "the op gave the same" : tensor.row.note ? `your op gave ${given}` : `the op gave ${given} in float32`;
  $("#result").hidden = value === null;
  $("#result").replaceChildren(
    element("span", {}, `${shortName(cell)} = `, element("b", { className: "value number" }, value)),
    steps.length && given ? element("span", { className: "note number" }, verdict) : "",
    steps.length && given ? roundingNote(cell, steps.at(-1).value) : "",
  );
  $("#where").replaceChildren(...whereIs(cell));

  // Sums are folded further, and then the type is made a little smaller, until every step is in view.
  for (const [unfolded, fontSize] of [[2, ""], [1, ""], [0, ""], [0, ".95rem"]].slice(box.clientWidth < 400 ? 1 : 0)) {
    const lines = steps.map((step) => stepLine(step, step === steps.at(-1), unfolded));
    box.replaceChildren(...(lines.length ? lines : [instead]), tensor.role === "input" ? "" : note(tensor.row.note));
    Object.assign(box.style, { fontSize });
    if (box.scrollHeight <= box.clientHeight + 1) break;
  }
  box.scrollTop = box.scrollHeight;
  return steps.length ? inputsOf(steps) : makersOf(cell).map((each) => [each]);
}

function whereIs({ tensor, at }) {
  if (!at.length) return [];
  return tensor.axes.flatMap((axis, i) => {
    const label = labelsOf(axis, tensor.shape[i], place.problem)?.[at[i]];
    const token = label === undefined ? [] : label === data.padding ? [" is padding"] : [" is ", element("b", {}, `\u201c${label}\u201d`)];
    const named = { B: "problem", H: "head", Q: "query", T: roleOf(tensor, axis), V: "id" }[axis];
    const plain = at.length === 1 ? "entry" : ["column", "row"][at.length - 1 - i] ?? axis;
    return [i ? ", " : "", `${named ?? plain} ${at[i]}`, ...token];
  });
}

function drawInputs(inputs) {
  const shown = inputs.slice(0, MOST_INPUTS), figures = shown.map((cells, i) => {
    const { tensor, at, isWhole } = cells[0], op = (originOf(cells[0]) ?? cells[0]).tensor.row.op;
    const name = isWhole ? `all of ${tensor.name}` : cells.length > 1 ? `${tensor.part}, ${cells.length} cells` : shortName(cells[0]);
    const from = isWhole || op === place.cell.tensor.row.op ? "" : ` from ${op}`;
    const words = ` ${name}${from}`.split(/(?<=\.)/).flatMap((word) => [word, element("wbr")]);
    const button = element("button", { onclick: () => follow(cells[0]) }, element("kbd", {}, i + 1), ...words);
    return element("figure", {}, button, at.length ? element("canvas") : element("b", { className: "number" }, written(valueAt(cells[0]))));
  });
  $("#inputs").replaceChildren(...figures);
  figures.forEach((figure, i) => $("canvas", figure) && drawInput($("canvas", figure), shown[i], follow));
}

function drawReading(row, view) {
  const lines = (text) => element("div", { className: "lines" }, ...text.split("\n").map((line) => element("div", {}, line)));
  const paragraph = ({ text, isFormula }) => isFormula ? lines(text) : element("p", {}, ...prose(text));
  const body = view === "source" ? [lines(row.source)] : row.formula.map(paragraph), box = $("#reading");
  box.replaceChildren(note(view === "source" ? row.code : row.settings), ...body);
  // The largest type at which all is in view.
  for (const size of box.clientWidth < 700 ? [0.9] : view === "source" ? [1, 0.9] : [1.3, 1.15, 1, 0.9]) {
    box.style.fontSize = `${size}rem`;
    if (box.scrollHeight <= box.clientHeight + 1) break;
  }
}
