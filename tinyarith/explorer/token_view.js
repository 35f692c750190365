// The tokens of an attempt as buttons, with the picked token's attention drawn on those before it.
// A subclass lays them out: `place(offset)` gives a token's button, and `neighbour` an arrow key's target.

const LABELLED_SHARE = 0.05; // a token with less attention than this gets no number
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

class TokenView {
  /** `onPick` gets an offset, which may lie past either end. */
  constructor(root, attempt, onPick) {
    Object.assign(this, { root, attempt, first: -attempt.prompt.length, buttons: [], picked: null });
    root.onclick = ({ target }) => this.buttons.includes(target) && onPick(this.first + this.buttons.indexOf(target));
    root.onkeydown = (event) => {
      // While the model writes, the tab stop runs ahead of the focus, and Tab would chase it for ever.
      if (event.key === "Tab" && this.buttons.includes(event.target)) this.moveTabStop(event.target);
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      const ends = { Home: -Infinity, End: Infinity };
      const offset = event.key in ARROWS ? this.neighbour(this.picked, ...ARROWS[event.key]) : ends[event.key];
      if (offset === undefined) return;
      event.preventDefault();
      onPick(offset);
    };
  }

  buttonAt(offset) {
    return this.buttons[offset - this.first];
  }

  /** Only what is new is drawn, since a long working has thousands of tokens. */
  show(picked) {
    const { attempt } = this;
    for (let offset = this.first + this.buttons.length; offset < attempt.count; offset++) {
      const [token, face] = [this.place(offset), attempt.format.face(attempt.tokenAt(offset))];
      const isEdited = attempt.replaced.has(offset);
      Object.assign(token, { textContent: face, disabled: false, tabIndex: -1 });
      token.classList.add(offset < 0 ? "given" : "written");
      token.classList.toggle("edited", isEdited);
      token.setAttribute(
        "aria-label",
        `${face}, in ${token.parentElement.dataset.name}${isEdited ? ", overwritten" : ""}`,
      );
      this.buttons.push(token);
    }
    const slipped = this.buttonAt(attempt.slip?.offset);
    slipped?.classList.add("slip");
    slipped?.closest(".group").classList.add("wrong");

    if (picked === this.picked) return;
    for (const offset of this.picked === null ? [picked] : [this.picked, picked]) {
      this.buttonAt(offset).setAttribute("aria-pressed", offset === picked);
    }
    this.picked = picked;
    this.moveTabStop(this.buttonAt(picked));
    this.scrollTo(this.buttonAt(picked));
  }

  moveTabStop(token) {
    if (this.tabStop) this.tabStop.tabIndex = -1;
    this.tabStop = Object.assign(token, { tabIndex: 0 });
  }

  /** Scroll only the view's own box, so that the page never moves under the reader. */
  scrollTo(token) {
    const [box, { left, right, top, bottom }] = [this.root.getBoundingClientRect(), token.getBoundingClientRect()];
    const covered = (part) => (token.closest(part) ? 0 : (this.root.querySelector(part)?.offsetHeight ?? 0));
    const past = (low, high, from, to) => Math.min(0, low - from) + Math.max(0, high - to);
    this.root.scrollBy(
      past(left, right, box.left + 24, box.right - 24),
      past(top, bottom, box.top + covered(".operands"), box.bottom - 6 - covered(".gathered")),
    );
  }

  /** `weights[t]` is the attention weight of token t of the line. `reads` lists the only squares in sight, if any. */
  showAttention(weights, reads = []) {
    for (const token of this.root.querySelectorAll(".read")) token.classList.remove("read");
    for (const { index } of reads) this.buttons[index]?.classList.add("read");
    const most = weights[argmax(weights)];
    this.buttons.forEach((token, index) => {
      const weight = weights[index] ?? 0;
      const [level, share] = [weight && (weight / most).toFixed(2), weight >= LABELLED_SHARE ? percent(weight) : ""];
      if (Number(token.style.getPropertyValue("--level")) !== Number(level)) token.style.setProperty("--level", level);
      if (token.dataset.share !== share) token.dataset.share = share;
    });
  }
}

function emptyToken() {
  return Object.assign(element("button.token"), { type: "button", disabled: true, ariaLabel: "not written yet" });
}
