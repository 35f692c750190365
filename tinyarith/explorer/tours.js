// "Things to try": buttons that set the page up for an experiment, with whichever models it holds.

const LONG_DIGITS = 20;

/** The experiments that these models allow, each as a label and a function. */
function toursOf(app) {
  const { models } = app;
  const pairs = models.flatMap((first, i) => models.slice(i + 1).map((second) => [first, second]));
  const pair = pairs.find(([first, second]) => first.task.description === second.task.description);
  const able = (can) => (pair?.every(can) ? pair : models.filter(can).slice(0, 1));
  const [shifted, started] = [able((model) => model.readsPositionNumbers), able((model) => model.hasStartToken)];
  const long = models.find(takesLongProducts);
  const writer = models.find(tamperProblem);

  const longProduct = () => [0, 1].map(() => randomIn(numbersOfLength(LONG_DIGITS))).join(" * ");
  return [
    long && [`Two ${LONG_DIGITS}-digit numbers`, () => app.tour([long], NO_PROBES, longProduct())],
    pair && ["Compare two models", () => app.tour(pair)],
    shifted.length && ["Shift the positions", () => app.tour(shifted, { ...NO_PROBES, shift: 1 })],
    started.length && ["Add a start token", () => app.tour(started, { ...NO_PROBES, extraTokens: 1 })],
    writer && ["Tamper with the working", () => tamper(app, writer)],
  ].filter(Boolean);
}

function takesLongProducts({ task, network }) {
  return network.onPaper && task.room["*"]?.[0] === Infinity;
}

/** A product that the model works out in steps, if it has any. */
function tamperProblem({ task, format }) {
  const suits = (problem) =>
    problem?.op === "*" && problem.b > 9 && !String(problem.b).includes("0") && task.isFamiliar(problem);
  const problem = range(200)
    .map(() => task.draw())
    .find(suits);
  return problem && format.scratchpadDigits(problem, format.working(problem)).length ? problem : null;
}

/** Changes the digit in the middle of a scratchpad. The edit is there from the start, so no button can lose it. */
function tamper(app, model) {
  const { format, task } = model;
  const problem = tamperProblem(model);
  app.tour([model], NO_PROBES, task.text(problem));
  const [panel] = app.player.panels;
  const [working, spellings] = [format.working(panel.problem), format.digits(panel.problem)];
  const starts = format.scratchpadDigits(panel.problem, working);
  const start = starts[Math.floor(starts.length / 2)];
  const old = spellings.findIndex((spelling) => working.startsWith(spelling, start));
  panel.edit(new Map([[start, spellings[old > 0 ? old - 1 : 1]]]), start);
  app.followEdit();
}
