// One model's part of the page: its tokens, its paper, the verdict, and the look inside.

class Panel {
  /** `onEdit` follows an overwritten digit. `onRandom` asks for a problem that suits, and `onUnprobe` for no probes. */
  constructor(model, { onEdit, onRandom, onUnprobe }) {
    Object.assign(this, { model, problem: null, attempt: null, edits: new Map(), picked: null });
    this.root = byId("panel").content.firstElementChild.cloneNode(true);
    this.inspector = new Inspector(this.root, model.recipe, (...seen) => this.tokens.showAttention(...seen));
    this.overwrite = new OverwriteControls(this.root, (edits) => {
      if (!edits.size) this.part(".picked").focus({ preventScroll: true }); // the undo button is about to go
      this.edit(edits, this.shownOffset);
      onEdit();
    });
    this.part(".suitable").onclick = () => onRandom(model);
    this.part(".probed button").onclick = onUnprobe;
    this.part(".suitable").hidden = !model.hasProblems;
    this.part(".earlier").onclick = () => this.pick(this.shownOffset - 1);
    this.part(".later").onclick = () => this.pick(this.shownOffset + 1);
    this.part(".close").onclick = () => this.close();
    this.part(".views").addEventListener("keydown", ({ key }) => key === "Escape" && this.close());
    // While the model writes, the digit that these keys overwrite must hold still.
    this.part(".digits").addEventListener("focusin", () => (this.picked ??= this.shownOffset));

    const { layers, heads, positions } = model.recipe;
    const size = `${counted(model.parameters)} parameters · layers: ${layers} · heads: ${heads}`;
    this.say(".title", model.name);
    this.say(".facts", `${size} · positions: ${positions}`);
  }

  get isFinished() {
    return !this.attempt || (this.attempt.isFinished && this.original.isFinished);
  }

  /** Read the typed problem. Overwritten digits are dropped if it is a different one. */
  take(text) {
    const { task } = this.model;
    const before = this.problem && task.text(this.problem);
    this.problem = unlessRefused(
      () => task.read(text),
      (reason) => this.refuse(reason),
    );
    if (!this.problem || task.text(this.problem) !== before) this.edits = new Map();
  }

  begin(probes) {
    const { model, problem } = this;
    if (!problem) return;
    this.original = unlessRefused(
      () => new Attempt(model, problem, probes),
      (reason) => this.refuse(reason),
    );
    if (!this.original) return;
    const { format } = model;
    const isFamiliar = format.method || model.task.isFamiliar(problem); // a method is trained on the cases of every length
    this.say(".new-ground", isFamiliar ? "" : `New ground: trained only on ${model.task.description}.`);
    this.say(".advice", sentences(format.advice, format.legend?.(problem), "Pick any token to look inside."));
    const probed = probesText({ ...probes, shift: model.readsPositionNumbers && probes.shift });
    this.say(".probed span", `${probed} It was not trained that way.`);
    this.part(".probed").hidden = !probed;
    this.attempt = this.original;
    this.edit(this.edits, null);
  }

  refuse(reason) {
    this.say(".message", `${reason} ${this.model.takes}`);
    this.say(".new-ground", "");
    return (this.attempt = null);
  }

  /** The unedited attempt is kept, since its answer is what the new one is compared with. */
  edit(edits, picked) {
    Object.assign(this, { edits, picked, attempt: edits.size ? this.attempt.withEdits(edits) : this.original });
    this.isOutcomeAwaited = picked !== null;
    const View = this.model.format instanceof SquaredPaper ? SquaredView : LineView;
    this.tokens = new View(this.part(".tokens"), this.attempt, (offset) => {
      this.pick(offset);
      this.tokens.buttonAt(this.picked).focus({ preventScroll: true });
    });
  }

  *writeUpTo(count) {
    if (this.attempt) yield* this.attempt.writeUpTo(count);
    if (this.attempt?.isFinished) yield* this.original.writeUpTo();
  }

  /** Look inside the token at this offset. With null, follow the newest token. */
  pick(offset) {
    const { prompt, count } = this.attempt;
    this.picked = offset === null ? null : Math.max(-prompt.length, Math.min(offset, count - 1));
    this.show();
    if (offset !== null) this.uncoverPicked();
  }

  /** The button that closes the inspector is about to go, so the focus returns to the tokens. */
  close() {
    this.pick(null);
    this.tokens.buttonAt(this.shownOffset).focus();
  }

  /** Scroll the picked token into view. In a narrow panel, the inspector covers the foot of the screen. */
  uncoverPicked() {
    const [token, inside] = [this.tokens.buttonAt(this.shownOffset), this.part(".inside")];
    const isOver = getComputedStyle(inside).position === "sticky";
    const hidden = token.getBoundingClientRect().bottom + 24 - (innerHeight - (isOver ? inside.offsetHeight : 0));
    if (hidden > 0) scrollBy(0, hidden);
  }

  get shownOffset() {
    return Math.min(this.picked ?? Infinity, this.attempt.count - 1);
  }

  show() {
    const { attempt } = this;
    this.part(".work").hidden = !attempt;
    this.part(".refusal").hidden = Boolean(attempt);
    if (!attempt) return;
    const offset = this.shownOffset;

    this.root.classList.toggle("has-pick", this.picked !== null);
    this.part(".verdict").dataset.state = verdictState(attempt);
    this.say(".answer", verdictText(attempt));
    this.say(".slip-note", slipText(attempt));
    showPaper(this.part(".sheet"), attempt, attempt.stepAt(offset));
    this.tokens.show(offset);
    this.part(".wider").hidden = this.tokens.root.scrollWidth <= this.tokens.root.clientWidth + 4;
    this.say(".picked", capitalised(attempt.describe(offset)));
    this.inspector.show(attempt, offset);
    this.overwrite.show(attempt, offset);
    this.say(".outcome", editOutcome(this.original, attempt));
    if (this.isOutcomeAwaited && this.isFinished) {
      this.isOutcomeAwaited = false;
      this.uncoverPicked();
      this.part(".outcome").scrollIntoView({ block: "nearest" });
    }
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  say(selector, text) {
    setText(this.part(selector), text);
  }
}
