// The two functions of each operation in methods/school.py that cannot come as tables, `read` and `most_tokens`, and
// the words in which the page explains that method.

const ANSWER_IN_ROWS = {
  "+": (rows) => rows.at(-1)?.sum,
  "-": (rows) => rows.at(-1)?.negated ?? rows.at(-1)?.difference,
  "*": (rows) => {
    const [last = [], ...earlier] = rows.flatMap((row) => (row.add ? [row.total] : [])).reverse();
    return [...last, ...earlier.map((total) => total.at(-1))];
  },
  "//": (rows) => rows.flatMap((row, i) => (rows[i + 1]?.bring ? row.count : [])),
  "%": (rows) => rows.at(-3)?.trial ?? rows.at(-3)?.in_hand,
};

const SCHOOL_LEGENDS = {
  ...SQUARED_LEGENDS,
  "+": "",
  "-": "A 9 at the left end means that b is larger, so the row ~ takes that result from 0.",
  "*": "A * row multiplies a by one digit of b, and the & row under it is the total so far.",
};
const SQUARE_WORDS = {
  ...{ a: "digit of a", b: "digit of b", in_hand: "digit in hand" },
  ...{ tens: "carry", extra: "carry", owed: "borrow", short: "borrow" },
};

class SchoolPaper extends MethodPaper {
  legends = SCHOOL_LEGENDS;

  /** What a square that was read holds, and where it is from the token that read it. */
  describeSquare({ field, up, left, token }, op) {
    if (/\D/.test(token ?? "")) return `the sign ${token}`;
    const { fields, marks } = this.method;
    const sign = Object.keys(marks).find((symbol) => marks[symbol].field === field);
    const name = sign ? `sign ${sign}` : (SQUARE_WORDS[fields[field].name] ?? fields[field].name);
    const isLevel = !up || "+-".includes(op); // between indented rows, a count of places would not match the paper
    const across = left && isLevel && `${Math.abs(left)} ${left > 0 ? "left" : "right"}`;
    const where = [up && `${up} up`, across].filter(Boolean);
    const what = where.length ? `${name} (${where.join(", ")})` : name;
    return token ? `${what} is ${token}` : `no ${what}`;
  }

  answerOffsets(op, written) {
    const offsets = ANSWER_IN_ROWS[op](this.rowsOf(written)) ?? [];
    return offsets.includes(undefined) ? [] : offsets;
  }

  isNegative(op, written) {
    return op === "-" && this.rowsOf(written).at(-1)?.negate;
  }

  mostTokens({ a, op, b }) {
    const [n, m] = [lengthOf(a), lengthOf(b)];
    if (isDivision(op)) return n * (m + 2) + (n + 9 * Math.max(0, n - m + 1)) * (2 * m + 4) + 2;
    return { "+": 2 * Math.max(n, m) + 4, "-": 4 * Math.max(n, m) + 7, "*": m * (4 * n + 7) + 2 }[op];
  }
}
