// The tokens on squared paper. A row runs from right to left: its number, its mark, and then a digit for each place.
// The page indents the rows as at school, and gathers the answer on a last line. The model sees neither.

class SquaredView extends TokenView {
  constructor(root, attempt, onPick) {
    super(root, attempt, onPick);
    const { format, problem } = attempt;
    const [n, m] = [lengthOf(problem.a), lengthOf(problem.b)];
    this.squareOf = format.squares(problem);
    this.operands = [squaredRow("the problem", "a"), squaredRow("the problem", "b")];
    this.carries = problem.op === "+" && !format.writesCarries("+") ? squaredRow("carries", "") : null;
    this.rows = [];
    this.gathered = element("div.group.gathered");
    this.sheet = element("div.squares", element("div.operands", this.carries ?? "", ...this.operands), this.gathered);

    root.className = "tokens squared";
    root.classList.toggle("carrying", format.writesCarries(problem.op));
    root.style.setProperty("--places", "+-".includes(problem.op) ? Math.max(n, m) + 1 : n + m);
    root.style.setProperty("--rows", format.steps(problem).length + 3 + Boolean(this.carries));
    root.replaceChildren(this.sheet);
  }

  place(offset) {
    const [token, text] = [emptyToken(), this.attempt.tokenAt(offset)];
    const square = this.squareOf(text);
    const isMark = !/\d/.test(text);
    if (offset < 0) {
      // The prompt has its units last, so each token goes in ahead of the one before it.
      this.operands[Number(offset - this.first > lengthOf(this.attempt.problem.a))].firstChild.after(token);
    } else {
      const endsRow = text === this.attempt.format.end && offset > 0 && /\D/.test(this.attempt.tokenAt(offset - 1));
      if (!this.rows.length || (isMark && !endsRow)) this.beginRow(text);
      this.rows.at(-1).append(token);
    }
    token.classList.add(isMark ? "mark" : this.attempt.format.kindOf(square?.field));
    if (offset >= 0) fadeZeros(token, text);
    return token;
  }

  beginRow(mark) {
    const [above, number] = [this.rows.at(-1), this.rows.length + 1];
    const row = this.sheet.insertBefore(squaredRow(`row ${number}`, number), this.gathered);
    row.dataset.mark = mark;
    this.rows.push(row);
    const marks = this.rows.map(({ dataset }) => dataset.mark);
    row.style.setProperty("--indent", this.attempt.format.indent(this.attempt.problem, marks));
    if (mark === "v" && above?.dataset.mark === "/") above.classList.add("unfitting");
  }

  show(picked) {
    super.show(picked);
    const { format, problem, written, isFinished } = this.attempt;
    if (isFinished)
      for (const at of format.answerOffsets(problem.op, written)) this.buttonAt(at).classList.add("answering");
    const answer = isFinished ? String(this.attempt.answer ?? "?").replace("-", "−") : "";
    this.gathered.replaceChildren(
      element("span.name", "answer"),
      element("span.figures", ...[...answer].map((digit) => element("span", digit))),
    );
    if (!this.carries) return;
    const total = reversed(written.match(/\d+/)?.[0] ?? "");
    const carries = reversed(impliedCarries(problem.a, problem.b, total));
    this.carries.replaceChildren(element("span.name"), ...[...carries].map((carry) => element("span.implied", carry)));
  }

  /** The nearest token in that direction. */
  neighbour(offset, right, down) {
    const from = this.buttonAt(offset).getBoundingClientRect();
    const nearness = this.buttons.map((token) => {
      const to = token.getBoundingClientRect();
      const [x, y] = [(to.left + to.right - from.left - from.right) / 2, to.bottom - from.bottom];
      const isThatWay = down ? y * down > 1 : Math.abs(y) < 1 && x * right > 0;
      return isThatWay ? 1 / (Math.abs(x) + 1000 * Math.abs(y)) : 0;
    });
    return nearness.some(Boolean) ? this.first + argmax(nearness) : offset;
  }
}

/** A carry of 0 and a zero in front of a number would not be written at school. */
function fadeZeros(token, text) {
  const digits = token.parentElement.querySelectorAll(".digit");
  if (token.matches(".carry") || (token.matches(".digit") && digits.length > 1)) token.classList.toggle("faded", text === "0");
  if (token.matches(".digit") && text !== "0") for (const digit of digits) digit.classList.remove("faded");
}

function squaredRow(name, label) {
  const row = element("div.group", element("span.name", label));
  row.dataset.name = name;
  return row;
}
