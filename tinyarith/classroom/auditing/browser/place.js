// Where the reader is: one cell, and one view of it. The address holds all of it, so Reload and a link return there.

const VIEWS = ["arithmetic", "formula", "source", "enlarge"];
const place = { cell: null, view: VIEWS[0], problem: 0, head: 0 };
// What the reader has picked along each axis, to be kept on the way from op to op.
let picked = {}, pickedWeight = "";

// Where a tensor has queries, its T is a key. Elsewhere, T and Q are both the token in hand.
const roleOf = (tensor, axis) => !isTokenAxis(axis) ? axis : axis === "T" && tensor.axes.includes("Q") ? "key" : "token";

function cellIn(tensor) {
  const wanted = { ...picked, B: place.problem, H: place.head };
  const at = tensor.axes.map((axis, i) => {
    const last = isTokenAxis(axis) && !(roleOf(tensor, axis) in picked) ? data.problems[place.problem].length : Infinity;
    return Math.min(wanted[roleOf(tensor, axis)] ?? tensor.telling[i], last - 1, tensor.kept[i] - 1);
  });
  const query = tensor.axes.indexOf("Q"), key = tensor.axes.indexOf("T");
  if (query >= 0 && key >= 0) at[key] = Math.min(at[key], at[query]); // a masked cell would show little
  return { tensor, at };
}

function firstCellOf(row) {
  const first = tensorOf(row.op, row.first);
  return cellIn(tensorOf(row.op, `${first.part}.${pickedWeight}`) ?? first);
}

// The weight in hand. The clip's norm belongs to none, and leaves it as it was.
function weightInHand() {
  const { weight, row } = place.cell.tensor;
  return weight || (row.weights.includes(pickedWeight) ? pickedWeight : row.weights.at(-1));
}

function settle(cell, isPicked) {
  const { tensor, at } = cell;
  place.cell = { tensor, at };
  tensor.axes.forEach((axis, i) => {
    if (axis === "B") place.problem = at[i];
    else if (axis === "H") place.head = at[i];
    else if (isPicked && axis !== "V" && axis !== "L") picked[roleOf(tensor, axis)] = at[i];
  });
  pickedWeight = tensor.weight || pickedWeight;
}

// Indices left out at the front, such as the problem and the head, stay as they are.
function cellNamed(op, text) {
  const [, name, indices] = text.match(/^\s*([\w.]+)\s*(?:[[:]([\d,\s]*)\]?)?\s*$/) ?? [];
  const tensor = tensorOf(op, name) ?? tensorOf(op, `${name}.${pickedWeight}`), given = indices?.match(/\d+/g)?.map(Number);
  if (!name) throw new RangeError(`"${text}" is not a cell: write a tensor and its indices, as y[0,8,3].`);
  if (!tensor) throw new RangeError(`${op} has no tensor ${name}.`);
  if (!given) return cellIn(tensor);
  const at = [...cellIn(tensor).at.slice(0, -given.length), ...given];
  if (!at.every((index, axis) => index < tensor.shape[axis])) throw new RangeError(`${text} is outside ${name}, whose shape is (${tensor.shape.join(", ")}).`);
  return { tensor, at };
}

function address() {
  const { cell, problem, head, view } = place;
  const parts = { op: cell.tensor.row.op, problem, head, cell: fullName(cell), ...(view === VIEWS[0] ? {} : { view }) };
  return "#" + String(new URLSearchParams(parts)).replace(/%5B|%5D|%2C/g, decodeURIComponent);
}

// Only a jump to an input is a step for the browser's Back, which otherwise leaves the page.
function writeAddress(isJump) {
  try {
    if (location.hash !== address()) history[isJump ? "pushState" : "replaceState"](null, "", address());
  } catch (error) {
    if (error.name !== "SecurityError") throw error; // a notebook's frame has no address of its own
  }
}

// Returns a complaint, if the address names something that is not on this page.
function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1)), whole = (name) => Math.max(0, parseInt(parts.get(name)) || 0);
  const [op, cell] = parts.has("op") ? [parts.get("op"), parts.get("cell")] : [data.first.op, parts.get("cell") ?? data.first.cell];
  const row = data.rows.find((each) => each.op === op);
  place.view = VIEWS.find((view) => view === parts.get("view")) ?? VIEWS[0];
  Object.assign(place, { problem: Math.min(whole("problem"), data.problems.length - 1), head: whole("head") });
  picked = {};
  settle(firstCellOf(row ?? data.rows.find((each) => each.op === data.first.op)), false);
  if (!row) return `This step has no op ${op}.`;
  try {
    if (cell) settle(cellNamed(op, cell), true);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return error.message;
  }
}
