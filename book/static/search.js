// Lists each page's best passage. PASSAGES comes from passages.py; Stemmer and stopwords are Sphinx's.
const SHELVES = [
  ["Lessons", /^lessons\/\d/],
  ["The rest of the course", /^lessons\/[^/]+$|^projects\//],
  ["The manual", /^(?!lessons\/|solutions$)/],
  ["Solutions", /./],
];

// "Gradients" is looked for as any word that starts with "gradient".
function rootsOf(query) {
  const words = query.toLowerCase().match(/[\p{L}\d]+/gu) ?? [];
  const telling = words.filter((word) => !stopwords.has(word));
  return (telling.length ? telling : words).map((word) => {
    const stem = new Stemmer().stemWord(word);
    return word.startsWith(stem) ? stem : stem.slice(0, -1);
  });
}

function bestPassages(roots) {
  const pattern = (text) => new RegExp(text, "iu");
  const [start, gap] = ["(?<![\\p{L}\\d])", "\\p{L}*[^\\p{L}\\d]+"];
  const words = roots.map((root) => pattern(start + root));
  const phrase = pattern(start + roots.join(gap));
  const justThePhrase = pattern(`^${roots.join(gap)}\\p{L}{0,5}$`);
  const hits = [];
  for (const [page, passages] of Object.entries(PASSAGES)) {
    const [[, , title]] = passages;
    const found = passages
      .filter(([, , , text]) => words.every((word) => word.test(text)))
      .map(([anchor, kind, heading, text, terms]) => {
        const defines = terms.some((term) => justThePhrase.test(term));
        const score = 8 * defines + 4 * phrase.test(text) + 2 * (kind === "title") + (kind !== "literal_block");
        return { page, title, anchor, heading, text, score, at: text.search(phrase.test(text) ? phrase : words[0]) };
      });
    const best = found.sort((a, b) => b.score - a.score)[0];
    if (best) hits.push({ ...best, count: found.length });
  }
  return hits.sort((a, b) => b.score - a.score || b.count - a.count);
}

function entryFor({ page, title, anchor, heading, text, at }, roots) {
  const href = `${page}.html?highlight=${encodeURIComponent(roots.join(" "))}#${anchor}`;
  const from = at < 80 ? 0 : text.lastIndexOf(" ", at - 60) + 1;
  const excerpt = (from ? "… " : "") + text.slice(from, from + 220) + (text.length > from + 220 ? " …" : "");
  const link = make("a", { href }, heading === title ? title : `${title} › ${heading}`);
  return make("li", {}, link, make("p", {}, text === heading ? "" : excerpt));
}

const query = new URLSearchParams(location.search).get("q") ?? "";
const roots = rootsOf(query);
const hits = roots.length ? bestPassages(roots) : [];
const results = document.getElementById("search-results");
document.querySelector("article [name=q]").value = query;
if (query && !hits.length) results.append(make("p", {}, `No passage has all the words of “${query}”.`));
for (const shelf of SHELVES) {
  const onIt = hits.filter((hit) => SHELVES.find(([, pages]) => pages.test(hit.page)) === shelf);
  if (onIt.length) results.append(make("h2", {}, shelf[0]), make("ul", {}, ...onIt.map((hit) => entryFor(hit, roots))));
}
