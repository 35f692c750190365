// The formats that have no steps. The browser version of data/text/format.py, and of tasks/modadd/task.py's.

const { separator: TEXT_SEPARATOR, end: TEXT_END } = TABLES.text;
const TEXT_FACES = { [TEXT_SEPARATOR]: "→", [TEXT_END]: "∎", "\n": "↵", "\t": "⇥" };
const FIRST_RESIDUE = 0x100; // a token is one character, so the residue r stands as the character of this number + r

/** A problem is {prompt, completions}. There are no completions for a prompt that the page does not list. */
class TextFormat extends Format {
  end = TEXT_END;
  advice = "→ ends the prompt, and ∎ the completion.";

  constructor({ characters, longest_completion }) {
    super();
    this.vocabulary = [TEXT_SEPARATOR, TEXT_END, ...characters];
    this.mostWritten = longest_completion + 1;
  }

  prompt({ prompt }) {
    return prompt + TEXT_SEPARATOR;
  }

  /** The page knows no right working for a task of one's own. */
  write() {}

  stepAt() {
    return "the completion";
  }

  mostTokens() {
    return this.mostWritten;
  }

  face(token) {
    return TEXT_FACES[token] ?? super.face(token);
  }

  describeGiven(prompt, index) {
    return index === prompt.length - 1 ? "the token that ends the prompt" : `the “${this.face(prompt[index])}” in the prompt`;
  }

  describeWritten(problem, written, offset) {
    return `the “${this.face([...written][offset])}” in the completion`;
  }

  read(op, written) {
    return written.includes(TEXT_END) ? written.split(TEXT_END)[0] : null;
  }

  scratchpadDigits(problem, written) {
    return digitOffsets(written);
  }

  leadsTo() {
    return null;
  }
}

/** Four tokens: a, b, = and their sum. */
class Residues extends Format {
  advice = "Each number is one token.";

  constructor(modulus) {
    super();
    this.vocabulary = [...range(modulus).map((residue) => String.fromCharCode(FIRST_RESIDUE + residue)), "="];
    this.modulus = BigInt(modulus);
  }

  prompt({ a, b }) {
    return `${this.vocabulary[a]}${this.vocabulary[b]}=`;
  }

  write(pad, { a, b }) {
    pad.begin("answer", 1).write(this.vocabulary[(a + b) % this.modulus]);
  }

  face(token) {
    return token === "=" ? token : String(token.charCodeAt(0) - FIRST_RESIDUE);
  }

  describeGiven(prompt, index) {
    return OPERAND_NAMES[index] ?? SIGN_NAMES["="];
  }

  read(op, written) {
    return readNumber(this.face(written));
  }
}
