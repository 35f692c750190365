// Ties the controls to the panels, and starts the page. The box always holds the problem that the panels work on:
// while it is being retyped they wait, and any control takes the new text first.

const OPENING_LONG = "31415926535897932384 * 27182818284590452353";
const OPENING_NARROW = "31415 * 2718"; // which fits a phone
const OPENING_SHORT = "905 % 37"; // long division has the most working to watch
const EDITS_LOST = "The digits that you overwrote are gone: they belonged to another problem or model.";

class App {
  constructor(models) {
    this.models = [];
    this.asked = ""; // the text that the panels have
    this.offered = ""; // the last text that the page chose. Any other is the reader's own.
    this.player = new Player({
      takeTyped: () => this.takeTyped(),
      restart: () => this.load(),
      onChange: () => this.showState(),
    });
    this.scores = new Scores((text) => this.watch(text));
    // A slider shows its effect at once, with no wait for the tokens.
    this.probes = new Probes(() => {
      this.load();
      this.player.finish();
    });

    for (const model of models) this.add(model);
    for (const id of ["first", "second"]) byId(id).onchange = () => this.switchTo(this.chosen);
    byId("problem").oninput = () => this.showState();
    byId("ask").onsubmit = (event) => {
      event.preventDefault();
      this.load();
      this.player.play();
      showPanels();
    };
    byId("random").onclick = () => this.offer(randomProblem(this.chosen));
    byId("try").onclick = () => this.scores.toggle(this.chosen, this.probes.values);
    byId("open").before(...toursOf(this).map(([label, start]) => button("button.chip.tour", label, start)));
    acceptFiles((file) => this.open(file));

    const [first] = models;
    const product = innerWidth < 600 ? OPENING_NARROW : OPENING_LONG;
    const opening = takesLongProducts(first) ? product : OPENING_SHORT;
    this.write(suits(opening, [first], first.network.onPaper) ? opening : randomProblem([first]));
    this.load([first]);
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) this.player.finish();
    else this.player.play();
  }

  get chosen() {
    return [byId("first"), byId("second")].filter(({ value }) => value !== "").map(({ value }) => this.models[value]);
  }

  get isRetyped() {
    return byId("problem").value !== this.asked;
  }

  get isReadersOwn() {
    return ![this.offered, ""].includes(byId("problem").value);
  }

  add(model) {
    const [label, index] = [`${model.name}: ${model.task.takes}`, this.models.push(model) - 1];
    for (const id of ["first", "second"]) byId(id).append(new Option(label, index));
    byId("second").parentElement.hidden = this.models.length < 2;
  }

  write(text) {
    byId("problem").value = text;
    this.offered = byId("problem").value;
  }

  offer(text) {
    this.write(text);
    this.load();
    this.player.play();
    showPanels();
  }

  /** Offer a problem, for a button that is far from the panels or about to go. */
  watch(text) {
    this.offer(text);
    byId("play").focus({ preventScroll: true });
  }

  /** Write on from an overwritten digit. It is now old news that earlier ones were lost. */
  followEdit() {
    setText(byId("notice"), byId("notice").textContent.replace(EDITS_LOST, "").trim());
    this.player.finish();
  }

  takeTyped() {
    const { isRetyped } = this;
    if (isRetyped) this.load();
    return isRetyped;
  }

  /** What the reader typed stays, even if a model refuses it. Only a problem that the page chose is replaced. */
  switchTo(models, news = "") {
    const before = byId("problem").value;
    const isReplaced = !this.isReadersOwn && !suits(before, models);
    if (isReplaced) this.write(randomProblem(models));
    const isOffered = isReplaced && before && this.offered;
    this.load(
      models,
      this.probes.values,
      sentences(news, isOffered && "The last example did not suit, so here is a new one."),
    );
    this.player.resume();
  }

  /** Set up an experiment, on a problem that the models would get right if they were left alone. */
  tour(models, probes = NO_PROBES, text = null) {
    const [before, wasOwn] = [byId("problem").value, this.isReadersOwn];
    if (text || !suits(before, models, false)) {
      const problem = text ?? randomProblem(models);
      if (problem || !wasOwn) this.write(problem);
    }
    const isReplaced = wasOwn && byId("problem").value !== before;
    for (const panel of this.player.panels) panel.problem = null; // which starts it afresh
    this.load(
      models,
      probes,
      isReplaced && `This experiment needs a different problem, so it has replaced yours, ${folded(before)}.`,
    );
    if (probes === NO_PROBES) this.player.play();
    else this.player.finish();
    showPanels();
  }

  async open(file) {
    try {
      const model = await modelInFile(file, (recipe, step) => freeName(file, recipe, step, this.models));
      this.add(model);
      this.switchTo([model], `Opened “${model.name}”.`);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      setText(byId("notice"), `“${file.name}” was not opened. ${error.message}`);
    }
    byId("notice").scrollIntoView({ block: "nearest" });
  }

  /** Put every panel at the start of the problem in the box. A model that stays keeps its panel, and so its edits. */
  load(models = this.chosen, probes = this.probes.values, news = "") {
    const { player } = this;
    const edited = player.panels.filter(({ edits }) => edits.size);
    if (this.isRetyped && player.target < Infinity) player.target = 0;
    this.asked = byId("problem").value;
    this.showModels(models);

    for (const panel of player.panels) panel.take(this.asked);
    this.probes.fit(player.panels, probes);
    for (const panel of player.panels) panel.begin(this.probes.values);
    this.scores.keepIfFor(models, this.probes.values);

    const isLost = edited.some((panel) => !panel.edits.size || !player.panels.includes(panel));
    setText(byId("notice"), sentences(news, isLost && EDITS_LOST));
  }

  showModels(models) {
    const left = [...this.player.panels];
    const handlers = {
      onEdit: () => this.followEdit(),
      onRandom: (model) => this.watch(randomProblem([...new Set([model, ...this.chosen])])),
      onUnprobe: () => {
        this.load(this.chosen, NO_PROBES);
        this.player.resume();
        byId("play").focus({ preventScroll: true });
      },
    };
    const panels = models.map((model) => {
      const index = left.findIndex((panel) => panel.model === model);
      return index < 0 ? new Panel(model, handlers) : left.splice(index, 1)[0];
    });
    this.player.panels = panels;
    byId("panels").replaceChildren(...panels.map(({ root }) => root));
    byId("first").value = this.models.indexOf(models[0]);
    byId("second").value = models[1] ? this.models.indexOf(models[1]) : "";
    byId("random").hidden = !models.some(({ hasProblems }) => hasProblems);
    const areAlike = models.length > 1 && models[0].task.takes === models[1].task.takes;
    setText(
      byId("takes"),
      areAlike ? `Both take ${models[0].task.takes}.` : sentences(...models.map(({ takes }) => takes)),
    );
  }

  showState() {
    const { isRetyped, player } = this;
    byId("panels").inert = isRetyped;
    byId("retyped").hidden = !isRetyped;
    player.showButtons(isRetyped);
    this.probes.showResult(isRetyped ? [] : player.panels);
  }
}

/** Whether each model takes this problem, at a size that it was trained on unless it is made for `longer` ones. */
function suits(text, models, longer = true) {
  const suitsOne = ({ task, network }) => task.isFamiliar(task.read(text)) || (longer && network.onPaper);
  return unlessRefused(
    () => models.every(suitsOne),
    () => false,
  );
}

/** A problem that is held out for all the models, or failing that for the first. Empty if no model has problems. */
function randomProblem(models) {
  const tasks = models.filter(({ hasProblems }) => hasProblems).map(({ task }) => task);
  const [first] = tasks;
  return first?.text(drawHeldOut(tasks, 1)[0] ?? drawHeldOut([first], 1)[0] ?? first.draw()) ?? "";
}

/** Scroll to the panels, or on a small screen the work would go on out of sight. */
function showPanels() {
  const { top } = byId("panels").getBoundingClientRect();
  const { bottom } = document.querySelector(".inside").getBoundingClientRect();
  if (top < 0 || top > 0.5 * innerHeight || bottom > innerHeight) byId("work").scrollIntoView();
}

const app = new App(modelsOnPage());
