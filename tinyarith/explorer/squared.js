// The any-length task's workings on squared paper. The browser version of tasks/any_length/, which explains them.

const { fields: FIELD, plainRows: PLAIN_ROWS } = TABLES.anyLength;
const EVERYWHERE = { field: FIELD.SIGN, row: ANY, place: ANY };
const ROW = /\D\.|\D\d*|\d+/g;
const SQUARED_LEGENDS = {
  "+": "It writes no carries: those on top are read off its answer.",
  "-": "A 9 at the left end means that b is larger, so the row ~ takes a from b.",
  "*": "A row multiplies a by one digit of b, and adds the row above.",
  "/": "v brings down a digit of a. Each / takes b away, and counts, until a 9 at the left end shows that b did not fit.",
};

const carriedIn = (op) => ("+*".includes(op) ? "carry" : "borrow");

/** The square of each token of a line. It goes by marks and counts, and never by the value of a digit. */
function* squaresOf(n, m) {
  const operand = (field, length) => range(length).map((i) => ({ field, row: ANY, place: length - 1 - i }));
  let token = yield;
  for (const square of [...operand(FIELD.A, n), EVERYWHERE, ...operand(FIELD.B, m), EVERYWHERE]) token = yield square;

  let [mark, row, column, turn] = ["=", -1, 0, -1];
  const square = (field, place) => ({ field, row, place });
  const current = () => {
    if (mark in PLAIN_ROWS) return square(PLAIN_ROWS[mark], column - 1);
    if (mark === "*" && column < 2) return column ? square(FIELD.MULTIPLIER, ANY) : square(FIELD.NEXT_OF_B, turn);
    if (mark === "*") return square(column % 2 ? FIELD.PRODUCT : FIELD.CARRY, Math.floor(column / 2) - 1);
    if (mark === "v") return column ? square(FIELD.IN_HAND, column - 1) : square(FIELD.NEXT_OF_A, n - 1 - turn);
    if (mark === "/")
      return column > 1 ? square(FIELD.TRIAL, column - 2) : square(column ? FIELD.COUNT : FIELD.TRY, -1);
    return EVERYWHERE;
  };
  for (;;) {
    if (/\d/.test(token)) column++;
    else [mark, row, column, turn] = [token, row + 1, 0, turn + "*v".includes(token)];
    token = yield current();
  }
}

function beginRow(pad, mark) {
  return pad.begin(`row ${pad.steps.length + 1}`).mark(mark);
}

/** A negative number comes out as it does when one borrows past the left end: -11 is 989. */
function writeWrapped(pad, value, width) {
  const limit = powerOfTen(width);
  return pad.number(((value % limit) + limit) % limit, width);
}

function sumRows(pad, { a, op, b }) {
  const width = Math.max(lengthOf(a), lengthOf(b)) + 1;
  writeWrapped(beginRow(pad, op), op === "+" ? a + b : a - b, width);
  if (op === "-" && a < b) beginRow(pad, "~").number(b - a, width);
  pad.begin("the end");
}

function productRows(pad, { a, b }) {
  const digits = [...unitsFirst(a, lengthOf(a) + 1)].map(Number);
  let above = [];
  for (const digitOfB of reversed(String(b))) {
    const multiplier = beginRow(pad, "*").digit(digitOfB);
    let carry = 0;
    above = digits.map((digit, place) => {
      const total = digit * multiplier + (above[place + 1] ?? 0) + pad.digit(carry);
      carry = Math.floor(total / 10);
      return pad.digit(total % 10);
    });
  }
  pad.begin("the end").mark("*");
}

function divisionRows(pad, { a, b }) {
  const width = lengthOf(b) + 1;
  const failed = 9n * powerOfTen(width - 1);
  let inHand = 0n;
  for (const digit of String(a)) {
    inHand = writeWrapped(beginRow(pad, "v"), 10n * inHand + BigInt(digit), width);
    for (let count = 0; pad.isSound; count++) {
      count = beginRow(pad, "/").digit(count);
      const trial = writeWrapped(pad, inHand - b, width);
      if (trial >= failed) break;
      inHand = trial;
    }
  }
  pad.begin("the end").mark("v");
}

class SquaredPaper extends Format {
  vocabulary = [...TABLES.anyLength.vocabulary];
  end = TABLES.anyLength.end;
  advice = "Rows fill from right to left.";
  legends = SQUARED_LEGENDS;

  /** `placeRows` is the length of the `place` table, or 0 for grid attention, which reads whole squares. */
  constructor(placeRows = 0) {
    super();
    this.placeRows = placeRows;
  }

  prompt({ a, op, b }) {
    return `${a}${op[0]}${b}=`;
  }

  write(pad, problem) {
    const writeRows = problem.op === "*" ? productRows : isDivision(problem.op) ? divisionRows : sumRows;
    writeRows(pad, problem);
    pad.mark(this.end);
  }

  /** Rows are counted by the model's own marks, since a wrong working may not have them where a right one does. */
  stepAt(problem, written, offset) {
    if (written[offset] === this.end || /^\D\./.test(written.slice(offset))) return "the end";
    return `row ${written.slice(0, offset + 1).match(ROW).length}`;
  }

  mostTokens({ a, op, b }) {
    const [n, m] = [lengthOf(a), lengthOf(b)];
    if (op === "*") return m * (2 * n + 4) + 2;
    if (isDivision(op)) return n * (m + 2) + (n + 9 * Math.max(0, n - m + 1)) * (m + 3) + 2;
    return (Math.max(n, m) + 2) * (op === "+" ? 1 : 2) + 1;
  }

  squares({ a, b }) {
    const squares = squaresOf(lengthOf(a), lengthOf(b));
    squares.next();
    return (token) => squares.next(token).value;
  }

  locator(problem) {
    const squareOf = this.squares(problem);
    // A model that has gone astray may write past either end of the table.
    const rowOfTable = ({ place }) => (place === ANY ? 0 : Math.max(1, Math.min(place + 2, this.placeRows - 1)));
    return this.placeRows ? (token) => rowOfTable(squareOf(token)) : squareOf;
  }

  /** Where the answer's digits stand, in everyday order. There are none if the working is out of shape. */
  answerOffsets(op, written) {
    if (!written.match(TABLES.anyLength.shapes[op])) return [];
    const rows = [...written.matchAll(ROW)].slice(0, -1).map(({ 0: row, index }) => {
      const after = range(row.length).slice("*/".includes(row[0]) ? 2 : 1); // the mark, and a multiplier or count
      return after.filter((at) => row[0] !== "*" || at % 2).map((at) => index + at);
    });
    if (op === "//") return [...written.matchAll(/\/\d\d+v/g)].map(({ index }) => index + 1);
    if (op === "*") return [...rows.slice(0, -1).map(([units]) => units), ...rows.at(-1)].reverse();
    return rows.at(op === "%" ? -2 : -1).reverse();
  }

  /** Digits are picked and put in order, never computed. */
  read(op, written) {
    const digits = this.answerOffsets(op, written).map((offset) => written[offset]);
    return readNumber(digits.join(""), this.isNegative(op, written) ? "-" : "+");
  }

  isNegative(op, written) {
    return written.includes("~");
  }

  /** How a digit in this field is drawn: second in the margin, as a small carry, or as a digit of the row's number. */
  kindOf(field) {
    return [FIELD.MULTIPLIER, FIELD.COUNT].includes(field) ? "second" : field === FIELD.CARRY ? "carry" : "digit";
  }

  writesCarries(op) {
    return op === "*";
  }

  /** What the rows mean, since the paper does not say. */
  legend({ op }) {
    const carries = this.writesCarries(op) && `A small raised digit is the ${carriedIn(op)} into its column.`;
    return sentences(this.legends[isDivision(op) ? "/" : op], carries, "The underlined digits make the answer.");
  }

  /** How many places the last of the rows with these marks stands to the left, as it would at school. */
  indent({ a, op, b }, marks) {
    const count = (mark) => marks.filter((each) => each === mark).length;
    const places = op === "*" ? Math.min(count("*"), lengthOf(b)) - 1 : isDivision(op) ? lengthOf(a) - count("v") : 0;
    return Math.max(0, places);
  }

  describeWritten(problem, written, offset, square) {
    const [token, step] = [written[offset], this.stepAt(problem, written, offset)];
    const kinds = { digit: "digit", carry: carriedIn(problem.op), second: problem.op === "*" ? "multiplier" : "count" };
    if (/\d/.test(token)) return `the ${kinds[this.kindOf(square?.field)]} ${token} in ${step}`;
    return `the sign ${token} that starts ${step === "the end" ? "the last row" : step}`;
  }

  /** A sum or a difference has no working apart from its answer. */
  scratchpadDigits({ op }, written) {
    return op === "+" || op === "-" ? [] : digitOffsets(written);
  }

  /** A changed digit affects the rest of its own row, so only the tokens up to it are trusted. */
  leadsTo(problem, written, offset) {
    return this.answerAfter(problem, written.slice(0, offset + 1));
  }
}
