// What the page knows of a format. The browser version of data/format.py. Each format supplies:
//
//   vocabulary           its tokens, in the order of their ids
//   prompt(problem)      the text that the model is given
//   write(pad, problem)  writes a right working on a Pad, step by step
//   read(op, written)    the answer picked out of the model's text, or null. It never sees the operands.
//
// It may also supply `legend(problem)` and `numberOnPaper(text, length)`, which help to explain its working.

const UNWRITTEN = "·"; // stands on paper for a token that is still to come
const OPERAND_NAMES = ["the first number, a", "the second number, b"];
const SIGN_NAMES = {
  ...{ "+": "the plus sign", "-": "the minus sign", "*": "the times sign", "/": "the division sign" },
  ...{ "%": "the remainder sign", "=": "the equals sign", "^": "the start token", " ": "the space" },
};

/** `steps` names the steps that the line shows, or that its note mentions. */
function paperLine(figures, note = "", steps = []) {
  return { figures, note, steps };
}

class Format {
  advice = "It writes each number backwards, units first, as carries travel."; // on how to read the tokens
  mostTokensInLine = 5000; // time grows with the square of a line's length
  end = null; // the token that ends a working, if the model decides how long that is

  /** The tokens of the digits 0 to 9. */
  digits(problem) {
    return DIGITS[problem.script ?? "ascii"];
  }

  /** A pad with a working on it that goes on from `given`. Where several workings are right, `variant` picks one. */
  workOut(problem, given = "", variant = undefined) {
    const pad = new Pad(this.digits(problem), given);
    this.write(pad, problem, variant);
    return pad;
  }

  working(problem) {
    return this.workOut(problem).text;
  }

  /** The steps of a right working. Where several are right, it is the one that `written` began. */
  steps(problem, written) {
    return this.workOut(problem).steps;
  }

  /** Each step of a right working, with what the model has written in its place. */
  split(problem, written) {
    const inPlaceOf = ({ start, text }) => written.slice(start, start + text.length);
    return this.steps(problem, written).map((step) => ({ ...step, written: inPlaceOf(step) }));
  }

  /** The name of the step that holds this offset of the working. */
  stepAt(problem, written, offset) {
    return this.steps(problem, written).findLast(({ start }) => start <= offset).name;
  }

  /** The answer that follows if `written` is trusted to the end of the step at `offset`, or null if none does. */
  leadsTo(problem, written, offset) {
    const nextStep = this.steps(problem, written).find(({ start }) => start > offset);
    return this.answerAfter(problem, written.slice(0, nextStep?.start));
  }

  answerAfter(problem, given, variant) {
    const { isSound, text } = this.workOut(problem, given, variant);
    return isSound ? this.read(problem.op, text) : null;
  }

  /** The offsets of the digits that belong to the working and not to the answer. */
  scratchpadDigits(problem, written) {
    const digits = this.digits(problem);
    return this.steps(problem, "").flatMap(({ text, start, answerLength }) =>
      range(text.length)
        .filter((at) => at >= answerLength && digits.includes(text.slice(at, at + digits[0].length)))
        .map((at) => start + at),
    );
  }

  /** The most tokens that the model may write. */
  mostTokens(problem) {
    return this.working(problem).length;
  }

  /** A function that is given each token of the line in turn, and says where it stands. */
  locator() {
    return () => 0;
  }

  /** The text as lines on paper. Some formats have none. */
  layOut(problem, written) {
    return [];
  }

  /** How one token is shown. */
  face(token) {
    return token === " " ? "␣" : token;
  }

  /** A token of the prompt, in words. */
  describeGiven(prompt, index) {
    const token = prompt[index];
    if (token in SIGN_NAMES) return SIGN_NAMES[token];
    const isSecond = prompt.slice(0, index).some((each) => "+-*/%".includes(each));
    return `the ${this.face(token)} in ${OPERAND_NAMES[Number(isSecond)]}`;
  }

  describeWritten(problem, written, offset) {
    const [token, step] = [written[offset], this.stepAt(problem, written, offset)];
    if (token === "$") return "the end token";
    return `${SIGN_NAMES[token] ?? `the ${this.face(token)}`} in the step “${step}”`;
  }

  /** What stands on paper for text that is still to come. */
  unwritten(text) {
    return UNWRITTEN.repeat(text.length);
  }
}

/** A format of the five-operation task. Python lists its steps for each operator, with their names and lengths. */
class FiveOpsFormat extends Format {
  vocabulary = [...TABLES.fiveOps.vocabulary];

  constructor(name) {
    super();
    this.stepsFor = TABLES.fiveOps.steps[name];
  }

  /** Start the next of the listed steps on the pad, and return its entry in the list. */
  beginNext(pad, op) {
    const step = this.stepsFor[op][pad.steps.length];
    pad.begin(step.name, step.answerPowers.length);
    return step;
  }

  read(op, written) {
    const digits = []; // units first
    let [sign, start] = ["+", 0];
    for (const { name, length, answerPowers } of this.stepsFor[op]) {
      if (name === "sign") sign = written[start];
      answerPowers.forEach((power, at) => (digits[power] = written[start + at]));
      start += length;
    }
    return written.length === start ? readNumber(digits.reverse().join(""), sign) : null;
  }
}
