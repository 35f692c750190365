const all = (selector) => [...document.querySelectorAll(`article ${selector}`)];

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Predictions. A sheet covers the screen below each, as a reader might with a piece of paper. Nothing is taken out of
// the page, so a reader who only scrolls on misses no picture and no definition.

const predictions = all(".predict");
const isCovering = (prediction) => prediction.classList.contains("covering");
const sheetTop = (prediction) => prediction.getBoundingClientRect().bottom;
const coversBetween = (top, bottom) =>
  predictions.filter((each) => isCovering(each) && sheetTop(each) <= bottom && sheetTop(each) + innerHeight > top);
const uncover = (prediction) => setCover(prediction, false);

function setCover(prediction, on) {
  prediction.classList.toggle("covering", on);
  prediction.querySelector("button").textContent = on ? "Show the result" : "Cover the result";
}

function uncoverWhatHides(element) {
  const { top } = element.getBoundingClientRect();
  coversBetween(top, top).forEach(uncover);
}

function coverResults() {
  for (const prediction of predictions) {
    const toggle = () => setCover(prediction, !isCovering(prediction));
    prediction.append(make("div", { className: "tools" }, make("button", { onclick: toggle })));
    prediction.onclick = (event) => event.clientY > sheetTop(prediction) && uncover(prediction);
    setCover(prediction, true);
  }
  const uncoverAll = () => predictions.forEach(uncover);
  document.querySelector(".tools p")?.append(" ", make("button", { onclick: uncoverAll }, "Show all results"));
  addEventListener("scroll", () => coversBetween(0, 100).forEach(uncover)); // the question is leaving the screen
  addEventListener("focusin", ({ target }) => target.closest?.("article") && uncoverWhatHides(target));
  addEventListener("keydown", (event) => {
    const { key, ctrlKey, metaKey, shiftKey, target } = event;
    if (key === "f" && (ctrlKey || metaKey)) uncoverAll();
    // Or turning the page would skip what the sheet had covered.
    const turnsThePage = key === "PageDown" || (key === " " && !shiftKey && target === document.body);
    const [next] = turnsThePage ? coversBetween(0, innerHeight) : [];
    if (next) {
      uncover(next);
      event.preventDefault();
    }
  });
}

// Code and results. Each line wraps by itself, under its own indent. A result first shrinks, if that keeps its columns.

function fitListings() {
  for (const listing of all("pre")) {
    const texts = listing.textContent.trimEnd().split("\n");
    const line = (html, row) => `<span class="line" style="--indent: ${texts[row].search(/\S|$/)}ch">${html}\n</span>`;
    listing.innerHTML = listing.innerHTML.split("\n").slice(0, texts.length).map(line).join("");
    listing.style.setProperty("--columns", Math.max(...texts.map((text) => text.length)));
  }
}

// What is still wider than the screen says so.
function markWideBlocks() {
  for (const block of all(".table-wrapper")) block.classList.toggle("wide", block.scrollWidth > block.clientWidth + 1);
  for (const button of all(".unwrap")) {
    const lines = [...button.previousSibling.querySelectorAll(".line")];
    const wraps = lines.some((line) => line.offsetHeight > 1.5 * parseFloat(getComputedStyle(line).lineHeight));
    button.hidden = !wraps && button.ariaPressed !== "true";
  }
}

function offerToUnwrap() {
  for (const result of all(".cell_output .highlight:has(.line + .line)")) {
    const button = make("button", { className: "unwrap", ariaPressed: "false" }, "Line up the columns");
    button.onclick = () => {
      button.ariaPressed = result.classList.toggle("unwrapped");
      button.textContent = button.ariaPressed === "true" ? "Scroll sideways, or wrap again" : "Line up the columns";
    };
    result.after(button);
  }
}

function letPicturesGrow() {
  for (const picture of all("img:not(a img)")) {
    const enlarge = () => {
      const close = make("button", { autofocus: true }, "Close");
      const dialog = make("dialog", { className: "enlarged", ariaLabel: picture.alt }, close, picture.cloneNode());
      Object.assign(dialog, { onclick: () => dialog.close(), onclose: () => dialog.remove() });
      document.body.appendChild(dialog).showModal();
    };
    const button = make("button", { className: "picture", onclick: enlarge }, make("small", {}, "Enlarge"));
    picture.replaceWith(button);
    button.prepend(picture);
  }
}

// The reader's place. Typesetting moves everything, so the browser's own idea of it comes too early.

const folds = all("details");

function keepPlace() {
  const place = { y: scrollY, covers: predictions.map(isCovering), folds: folds.map((fold) => fold.open) };
  sessionStorage.setItem(location.pathname, JSON.stringify(place));
}

function goToPassage() {
  const passage = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (!passage) return;
  if (passage.closest("details")) passage.closest("details").open = true;
  passage.scrollIntoView();
  uncoverWhatHides(passage);
}

async function findPlace() {
  const isReturn = performance.getEntriesByType("navigation")[0].type !== "navigate";
  const place = isReturn && JSON.parse(sessionStorage.getItem(location.pathname));
  if (place) folds.forEach((fold, index) => (fold.open = place.folds[index]));
  await window.MathJax?.startup?.promise;
  markWideBlocks();
  if (!place) return goToPassage();
  scrollTo(0, place.y);
  predictions.forEach((prediction, index) => setCover(prediction, place.covers[index]));
}

if (predictions.length) coverResults();
fitListings();
offerToUnwrap();
letPicturesGrow();
addEventListener("load", findPlace);
addEventListener("pagehide", keepPlace);
addEventListener("hashchange", () => all(":target").forEach(uncoverWhatHides));
addEventListener("resize", markWideBlocks);
