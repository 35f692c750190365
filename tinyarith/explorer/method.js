// A method on squared paper. The browser version of methods/pen.py and format.py. The method itself is data from
// method.py. Its rules only mark and explain what a model has written: the model never sees them.

/** Puts each token of a line on its square. It goes by marks and counts, and runs no rule. */
class Pen {
  constructor(method, { a, b }) {
    const given = (name, place = ANY) => ({ field: method.fields.findIndex((x) => x.name === name), row: ANY, place });
    const operand = (name) => range(this.lengths[name]).map((i) => given(name, this.lengths[name] - 1 - i));
    Object.assign(this, { method, lengths: { a: lengthOf(a), b: lengthOf(b) }, tokens: [], squares: [], turns: {} });
    this.given = [...operand("a"), given("operator"), ...operand("b"), given("equals")];
    this.indexOn = new Map(); // a square -> the index in the line of the token that stands there
  }

  /** The token's square. It is null if the token has none, as the end token has not, and the working is then over. */
  write(token) {
    const square = this.given[this.tokens.length] ?? this.next(this.squares.at(-1), token);
    if (square) this.indexOn.set(`${square.field} ${square.row} ${square.place}`, this.tokens.length);
    this.tokens.push(token);
    this.squares.push(square);
    return square;
  }

  next({ field, row, place }, token) {
    const { fields, marks } = this.method;
    const [{ move }, mark] = [fields[field], marks[token]];
    if (move && /\d/.test(token)) return this.square(move.field, row, move.keep * place + move.add);
    if (!mark) return null;
    const way = `${mark.under} ${mark.fromTheTop}`;
    const turn = (this.turns[way] = (this.turns[way] ?? -1) + 1);
    const under = mark.fromTheTop ? this.lengths[mark.under] - 1 - turn : turn;
    return this.square(mark.field, row === ANY ? 0 : row + 1, under);
  }

  square(field, row, place) {
    const { isGiven, hasPlace } = this.method.fields[field];
    return { field, row: isGiven ? ANY : row, place: hasPlace ? place : ANY };
  }

  /** What the token at `from` finds on these squares near it. A blank one has no `index`. */
  look(from, squares) {
    const here = this.squares[from];
    const across = here.place === ANY ? this.method.margin : here.place;
    return squares.map(({ name, field, up, left }) => {
      const { row, place } = this.square(field, here.row - up, across + left);
      const index = this.indexOn.get(`${field} ${row} ${place}`);
      return { name, field, up, left, ...(index <= from && { index, token: this.tokens[index] }) };
    });
  }
}

class MethodPaper extends SquaredPaper {
  mostTokensInLine = 20000; // time grows only in step with the length, so this is what the page can draw

  constructor(method) {
    super();
    Object.assign(this, { method, vocabulary: [...method.vocabulary], end: method.end });
    const tableOf = (cases) => new Map(cases.split(" ").map((word) => [word.slice(0, -1), word.at(-1)]));
    this.tables = method.fields.map(({ rule }) => rule && tableOf(rule.cases));
  }

  locator(problem) {
    const pen = new Pen(this.method, problem);
    return Object.assign((token) => pen.write(token), { pen });
  }

  squares(problem) {
    return this.locator(problem);
  }

  /** What the rule reads after the token at `index`, and what it writes. That is undefined for a case not listed. */
  ruleAt(pen, index) {
    const { field } = pen.squares[index];
    const reads = pen.look(index, this.method.fields[field].rule.squares);
    return { reads, writes: this.tables[field].get(reads.map(({ token }) => token ?? this.method.blank).join("")) };
  }

  /** The rules' working, which goes on from `given`. The last one is kept, since every redrawing asks for it. */
  workOut(problem, given = "") {
    const line = this.prompt(problem) + given;
    if (this.last?.line !== line) {
      const [pen, start] = [new Pen(this.method, problem), line.length - given.length];
      for (const token of line) pen.write(token);
      for (let left = this.mostTokens(problem) - given.length; left > 0 && pen.squares.at(-1); left--) {
        pen.write(this.ruleAt(pen, pen.tokens.length - 1).writes ?? "?");
      }
      const text = pen.tokens.slice(start).join("");
      const steps = [...text.matchAll(ROW)].map(({ 0: row, index }, count) => {
        return { name: row.endsWith(this.end) ? "the end" : `row ${count + 1}`, start: index, text: row };
      });
      this.last = { line, text, steps, isSound: text.endsWith(this.end) };
    }
    return this.last;
  }

  /** For each row, the offsets of its tokens in each field, in everyday order. None if the working is out of shape. */
  rowsOf(written) {
    const { fields, marks } = this.method;
    const rows = [...written.matchAll(/\D\d*|\d+/g)];
    if (rows.pop()?.[0] !== this.end || !rows.every(([text]) => marks[text[0]])) return [];
    return rows.map(({ 0: text, index }) => {
      const [{ field, notes, cells }, offsets] = [marks[text[0]], range(text.length).map((at) => index + at)];
      const inCell = (turn) => offsets.slice(1 + notes.length).filter((_, at) => at % cells.length === turn);
      return Object.fromEntries([
        ...[field, ...notes].map((each, at) => [fields[each].name, [offsets[at]]]),
        ...cells.map((cell, turn) => [fields[cell].name, inCell(turn).reverse()]),
      ]);
    });
  }

  kindOf(field) {
    const mark = Object.values(this.method.marks).find(({ notes, cells }) => [...notes, ...cells].includes(field));
    return mark?.notes.includes(field) ? "second" : mark && field !== mark.cells.at(-1) ? "carry" : "digit";
  }

  writesCarries() {
    return true;
  }

  scratchpadDigits(problem, written) {
    return digitOffsets(written);
  }
}

/** Decoding in linear time, as in methods/decoding.py: the network is shown only the squares that its mask opens. */
class CaseDecoding extends Decoding {
  /** `pen` is the one that `locate` writes with. */
  constructor(network, prompt, { pen, ...options }) {
    super(network, prompt, options);
    const { fields, near } = pen.method;
    this.pen = pen;
    this.replies = new Map(); // the network's output for each case that it has been shown
    // For each field, the squares that a token in it reads: first its own, whatever the mask says.
    this.sight = fields.map(({ name }, field) => {
      const mask = rowOf(network.weight("blocks.0.attn.mask"), field, fields.length * LOCAL_OFFSETS);
      return [{ name, field, up: 0, left: 0 }, ...near.filter((x) => mask[x.slot] > 0 && x.name !== name)];
    });
  }

  read(index) {
    const reads = this.pen.look(index, this.sight[this.places[index].field]);
    const shown = reads.flatMap((square) => square.index ?? []).reverse(); // a short text, with its own token last
    const key = reads.map(({ name, token }) => name + (token ?? "")).join();
    if (!this.replies.has(key)) {
      const [caches, places] = [this.network.newCaches(), shown.map((at) => this.places[at])];
      const outputs = shown.map((at, i) => this.network.forward({ token: this.tokens[at], index: i, places }, caches));
      this.replies.set(key, outputs.at(-1));
    }
    const { logits, probs } = this.replies.get(key);
    const alongLine = (weights) => Float64Array.from({ length: index + 1 }, (_, at) => weights[shown.indexOf(at)] ?? 0);
    return {
      logits,
      reads,
      // Only the inspector asks for this, which costs as much as the line is long.
      get probs() {
        return probs.map((heads) => heads.map(alongLine));
      },
    };
  }
}
