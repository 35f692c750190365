// Why the picked token was written: how likely each token was, and where each layer and head looked.

const TOKENS_LISTED = 5;
const SQUARES_LISTED = 12; // of more than this, the blank ones are left out

class Inspector {
  /** `onAttention` gets each earlier token's attention, as the mean of the chosen heads, and the case's squares. */
  constructor(root, { layers, heads }, onAttention) {
    this.onAttention = onAttention;
    this.odds = root.querySelector(".odds");
    this.caption = root.querySelector(".looked");
    this.squares = root.querySelector(".reads");
    this.case = root.querySelector(".case");

    // `select` picks the chosen heads' weights out of `probs[layer][head]`.
    const offer = (control, name, select) => {
      control.onclick = () => this.choose({ control, select });
      control.setAttribute("aria-label", name);
      return control;
    };
    const headButton = (layer, head) =>
      offer(element("button.head", `Head ${head + 1}`), `Layer ${layer + 1}, head ${head + 1}`, (probs) => [
        probs[layer][head],
      ]);
    for (const layer of range(layers)) {
      const buttons = range(heads).map((head) => headButton(layer, head));
      root.querySelector(".heads").append(element("div.layer", element("span", `Layer ${layer + 1}`), ...buttons));
    }
    this.controls = root.querySelectorAll(".head");
    offer(root.querySelector(".all-heads"), "All heads together", (probs) => probs.flat()).click();
  }

  show(attempt, offset) {
    const choice = attempt.choiceAt(offset);
    Object.assign(this, { attempt, offset, probs: choice?.probs, reads: choice?.reads });
    setText(this.case, this.reads && offset >= 0 ? caseText(attempt, offset) : "");
    if (offset >= 0) this.showOdds(softmax(choice.logits), attempt, attempt.tokenAt(offset));
    else this.odds.replaceChildren(element("li.hint", "The model did not choose this token: it was given."));
    this.choose(this.chosen);
  }

  /** The likeliest tokens, and the one on the line even if the reader put it there. */
  showOdds(odds, { model: { vocabulary }, format }, written) {
    const ranked = range(odds.length).sort((one, other) => odds[other] - odds[one]);
    const listed = ranked.filter((id, rank) => rank < TOKENS_LISTED || vocabulary[id] === written);
    this.odds.replaceChildren(
      ...listed.map((id) => {
        const bar = element("span.bar");
        bar.style.setProperty("--level", odds[id].toFixed(3));
        const share = odds[id] < 1e-3 ? "<0.1%" : percent(odds[id], 1);
        const row = element("li", element("span.face", format.face(vocabulary[id])), bar, element("span.share", share));
        row.classList.toggle("chosen", vocabulary[id] === written);
        return row;
      }),
    );
  }

  choose(chosen) {
    this.chosen = chosen;
    for (const control of this.controls) control.setAttribute("aria-pressed", control === chosen.control);
    this.squares.replaceChildren();
    if (!this.probs) return setText(this.caption, "The model is still reading the problem.");
    const heads = chosen.select(this.probs);
    const weights = heads.reduce(add).map((sum) => sum / heads.length);
    this.onAttention(weights, this.reads);
    if (this.reads) return this.showSquares(weights);
    const most = argmax(weights);
    const where = `${this.attempt.describe(most - this.attempt.prompt.length)} (${percent(weights[most])})`;
    const when = this.offset < 0 ? ", while reading it" : "";
    setText(this.caption, `It looked most at ${where}${when}. More yellow is more attention.`);
  }

  showSquares(weights) {
    const { format, problem } = this.attempt;
    setText(this.caption, "It could read only the boxed squares:");
    for (const square of this.reads.filter(({ token }) => token || this.reads.length <= SQUARES_LISTED)) {
      const weight = weights[square.index] ?? 0;
      const item = element("li", format.describeSquare(square, problem.op), square.token ? ` (${percent(weight)})` : "");
      item.style.setProperty("--level", weight.toFixed(2));
      this.squares.append(item);
    }
  }
}

/** The case behind a written token, and what the method's rule makes of it. */
function caseText({ format, problem, decoding, prompt }, offset) {
  const { reads, writes } = format.ruleAt(decoding.pen, prompt.length + offset - 1);
  const verdict = writes ? `writes ${writes === format.end ? "the end token" : writes}` : "lists no such case";
  if (!reads.length) return `Here the rule always ${verdict}.`;
  const found = capitalised(reads.map((square) => format.describeSquare(square, problem.op)).join(", "));
  return `${found}: the rule ${verdict}${writes ? "" : ", since no right working has it"}.`;
}
