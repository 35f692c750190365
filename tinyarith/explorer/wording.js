// Numbers, tokens and settings as the reader sees them.

/** Rounded down, so that 100% means all. */
function percent(fraction, decimals = 0) {
  return `${(Math.floor(fraction * 10 ** (2 + decimals) + 1e-9) / 10 ** decimals).toFixed(decimals)}%`;
}

function probesText({ shift, extraTokens }) {
  const shifted = shift ? `The position numbers are shifted by ${shift}.` : "";
  const added = extraTokens ? `Extra start tokens in front: ${extraTokens}.` : "";
  return `${shifted} ${added}`.trim();
}

/** Shorten a long text to its two ends. */
function folded(text, unit = "digits") {
  const characters = [...text];
  if (characters.length <= TABLES.longestUnfolded) return text;
  const [start, end] = [characters.slice(0, 15).join(""), characters.slice(-15).join("")];
  return `${start}…(${counted(characters.length - 30)} more ${unit})…${end}`;
}

function counted(number) {
  return number.toLocaleString("en");
}

/** `answer` is a number, a text task's completion, or null. */
function answerText(answer) {
  if (answer === null) return "unreadable";
  if (typeof answer === "string") return `“${folded(answer, "characters")}”`;
  return magnitude(answer) < 10n ** 12n ? counted(answer) : folded(String(answer));
}

/** Answers that are to be compared. Long ones lose the digits at each end that they all have in common. */
function contrasted(...answers) {
  const texts = answers.filter((answer) => answer !== null).map(String);
  const [first] = texts;
  const isLong = (answer) => answer === null || (typeof answer === "bigint" && lengthOf(answer) > 15);
  if (new Set(texts).size < 2 || !answers.every(isLong) || texts.some(({ length }) => length !== first.length)) {
    return answers.map(answerText);
  }
  const differing = range(first.length).filter((at) => texts.some((text) => text[at] !== first[at]));
  const [start, stop] = [Math.max(0, differing[0] - 3), differing.at(-1) + 4];
  const middle = (text) => `${start ? "…" : ""}${folded(text.slice(start, stop))}${stop < text.length ? "…" : ""}`;
  return answers.map((answer) => (answer === null ? answerText(null) : middle(String(answer))));
}

function capitalised(text) {
  return text[0].toUpperCase() + text.slice(1);
}

function sentences(...parts) {
  return parts.filter(Boolean).join(" ");
}
