// One model at work on one problem: what it has written so far, and how that is marked.
// An offset counts tokens from the start of the working, so the prompt's offsets are negative.

class Attempt {
  /** `edits` maps an offset to the tokens of a digit that stands there, in place of the model's own. */
  constructor(model, problem, probes = NO_PROBES, edits = new Map()) {
    const { format, task } = model;
    Object.assign(this, { model, format, probes, edits, problem: task.accept(problem) });
    this.prompt = [...START.repeat(probes.extraTokens), ...format.prompt(this.problem)];
    this.mostTokens = format.mostTokens(this.problem);
    this.check();

    this.forced = new Map([...edits].flatMap(([start, text]) => model.encode(text).map((id, i) => [start + i, id])));
    this.replaced = new Map(); // offset -> the token that the model chose, where it was overruled
    const placeOf = format.locator(this.problem);
    let extra = probes.extraTokens;
    this.decoding = new (format.method ? CaseDecoding : Decoding)(model.network, model.encode(this.prompt.join("")), {
      pen: placeOf.pen,
      locate: (id) => (extra-- > 0 ? 0 : placeOf(model.vocabulary[id])),
      overrule: (index, id) => this.overrule(index - this.prompt.length, id),
      shift: probes.shift,
    });
  }

  check() {
    const [length, most] = [this.prompt.length + this.mostTokens, this.format.mostTokensInLine];
    if (length > most) {
      throw new Refusal(`This could take ${counted(length)} tokens, and the page stops at ${counted(most)}.`);
    }
    if (this.probes.shift + this.probes.extraTokens > this.model.sparePositions(this.problem)) {
      throw new Refusal(`It has learned only ${this.model.mostPositions} positions, and this would run past the last.`);
    }
  }

  /** If the model lays out its own working, an edit may replace only a digit, and never a mark. */
  overrule(offset, id) {
    const own = this.model.vocabulary[id];
    if (!this.forced.has(offset) || (this.format.end && !/\d/.test(own))) return id;
    this.replaced.set(offset, own);
    return this.forced.get(offset);
  }

  /** The same problem with other edits. What comes before the first difference is not worked out again. */
  withEdits(edits) {
    const differing = [...edits.keys(), ...this.edits.keys()].filter((at) => edits.get(at) !== this.edits.get(at));
    const kept = Math.min(this.count, ...differing);
    const next = new Attempt(this.model, this.problem, this.probes, edits);
    next.decoding.copy(this.decoding, this.prompt.length + kept);
    next.replaced = new Map([...this.replaced].filter(([offset]) => offset < kept));
    return next;
  }

  /** Go on until `count` tokens follow the prompt. Yields after each forward pass, so that a caller can pause. */
  *writeUpTo(count = Infinity) {
    while (!this.isFinished && (this.count < count || this.decoding.tokensRead < this.prompt.length - 1)) {
      this.decoding.advance();
      yield;
    }
  }

  get count() {
    return this.decoding.tokens.length - this.prompt.length;
  }

  tokenAt(offset) {
    return this.model.vocabulary[this.decoding.tokens[this.prompt.length + offset]];
  }

  get written() {
    return this.decoding.tokens.slice(this.prompt.length).reduce((text, id) => text + this.model.vocabulary[id], "");
  }

  get isFinished() {
    const isOffPaper = this.decoding.places.at(-1) === null;
    return isOffPaper || this.count === this.mostTokens || this.tokenAt(this.count - 1) === this.format.end;
  }

  get parts() {
    return this.format.split(this.problem, this.written);
  }

  /** The first wrong step, with the offset of its first wrong token. Undefined if all is right so far. */
  get slip() {
    const step = this.parts.find(({ text, written }) => !text.startsWith(written));
    const isWrong = (token, at) => token !== step.text[at];
    return step && { ...step, offset: step.start + [...step.written].findIndex(isWrong) };
  }

  get answer() {
    return this.format.read(this.problem.op, this.written);
  }

  /** Null if the page holds no answer to compare it with. */
  get isRight() {
    return this.model.task.mark(this.problem, this.answer);
  }

  get paper() {
    const { format, problem, written } = this;
    return format.layOut(problem, written + format.unwritten(format.working(problem).slice(written.length)));
  }

  /** The edits that the working has reached, in order. `was` is what the model would have written. */
  get changes() {
    const reached = [...this.edits].filter(([start]) => this.replaced.has(start)).sort(([x], [y]) => x - y);
    const was = (start, { length }) =>
      range(length).reduce((text, i) => text + (this.replaced.get(start + i) ?? ""), "");
    return reached.map(([start, text]) => ({ start, text, was: was(start, text), step: this.stepAt(start) }));
  }

  stepAt(offset) {
    return offset < 0 ? "the problem" : this.format.stepAt(this.problem, this.written, offset);
  }

  /** The token at this offset, in words. */
  describe(offset) {
    const { format, prompt, problem, written } = this;
    if (offset < 0) return format.describeGiven(prompt, prompt.length + offset);
    if (this.tokenAt(offset) === format.end) return "the end token";
    return format.describeWritten(problem, written, offset, this.decoding.places[prompt.length + offset]);
  }

  /**
   * The logits and the attention behind a written token, which was chosen at the position before its own. For a token
   * of the prompt, those at its own position. Null if the model has not read that far.
   */
  choiceAt(offset) {
    const index = this.prompt.length + offset - (offset >= 0);
    return index <= this.decoding.tokensRead ? this.decoding.read(index) : null;
  }
}
