// Models from the page's own data, and from a checkpoint file. The browser version of storage/checkpoint.py.

const HEADER_START = 8; // a safetensors file is the length of its header, the header as JSON, and the tensors
const HEADER_ROOM = 10 ** 6;
const TOO_NEW = "It needs a page from a newer tinyarith.";
const NOT_A_CHECKPOINT = "It is not a tinyarith checkpoint. Choose the model.safetensors in a run's folder.";

function modelsOnPage() {
  return MODELS_ON_PAGE.map(({ name, recipe, weights, listed }) => {
    const tensors = Object.entries(weights).map(([tensor, base64]) => [tensor, floatsOf(base64)]);
    return new Model(name, recipe, Object.fromEntries(tensors), listed);
  });
}

function floatsOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Float32Array(bytes.buffer);
}

/** The model in a File, or a Refusal. `nameOf` is given its recipe and its step. */
async function modelInFile(file, nameOf) {
  const { mostParameters } = RULES;
  if (file.size > 4 * mostParameters + HEADER_ROOM) {
    throw new Refusal(`It is too large: the page runs models of up to ${counted(mostParameters)} parameters.`);
  }
  const buffer = await file.arrayBuffer().catch(() => new ArrayBuffer(0)); // a folder cannot be read
  const { metadata, entries, data } = splitTensorFile(buffer);
  if (metadata?.format !== "tinyarith" || !metadata.recipe) throw new Refusal(NOT_A_CHECKPOINT);
  if (metadata.format_version !== String(RULES.version)) throw new Refusal(TOO_NEW);
  if (!crypto.subtle) throw new Refusal("A browser checks a file only on a page opened from disk or over https.");

  const names = Object.keys(entries).sort();
  const tensors = names.map((tensor) => data.slice(...entries[tensor].data_offsets));
  const layout = Object.fromEntries(names.map((tensor) => [tensor, ["float32", entries[tensor].shape]]));
  if (!("token_embedding" in entries)) throw new Refusal(NOT_A_CHECKPOINT); // such as resume.safetensors
  const { sha256, ...described } = metadata;
  if (sha256 !== (await checksum([pythonJson([described, layout]), ...tensors]))) {
    throw new Refusal("It is cut short or damaged: its checksum does not match its contents.");
  }
  const weights = Object.fromEntries(names.map((tensor, i) => [tensor, new Float32Array(tensors[i])]));
  if (!Object.values(weights).every((tensor) => tensor.every(Number.isFinite))) {
    throw new Refusal("It holds weights that are not finite numbers.");
  }
  const recipe = runnable({ ...RULES.defaults, ...JSON.parse(metadata.recipe) });
  return new Model(nameOf(recipe, Number(metadata.step)), recipe, weights);
}

function splitTensorFile(buffer) {
  try {
    const length = Number(new DataView(buffer).getBigUint64(0, true));
    const header = new TextDecoder().decode(new Uint8Array(buffer, HEADER_START, length));
    const { __metadata__: metadata, ...entries } = JSON.parse(header);
    return { metadata, entries, data: buffer.slice(HEADER_START + length) };
  } catch {
    throw new Refusal(NOT_A_CHECKPOINT);
  }
}

/** JSON as `json.dumps` writes it with sorted keys, since that text is what the checksum covers. */
function pythonJson(value) {
  if (Array.isArray(value)) return `[${value.map(pythonJson).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}: ${pythonJson(value[key])}`).join(", ")}}`;
}

async function checksum(parts) {
  const digest = await crypto.subtle.digest("SHA-256", await new Blob(parts).arrayBuffer());
  return [...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** The recipe, or a Refusal where models.py would refuse it. */
function runnable(recipe) {
  const { defaults, runs, fixed } = RULES;
  const unchecked = recipe.own_ops.some((op) => op.startsWith("block.")) ? ["block"] : [];
  const ownOps = recipe.changed_ops ? Object.keys(recipe.changed_ops) : unchecked;
  const own = recipe.task === "method" ? "method" : recipe.format.endsWith(".py") ? "format" : ownOps[0];
  if (own) throw new Refusal(`It was trained with a ${own} of your own, which is Python code that a page cannot run.`);
  for (const [setting, known] of Object.entries(runs)) {
    const values = setting === "positions" ? recipe.positions.split("+") : [recipe[setting]];
    const unknown = values.find((value) => !known.includes(value));
    if (unknown) throw new Refusal(`It uses --${setting} ${unknown}, which has no browser version.`);
  }
  for (const [setting, value] of Object.entries(recipe)) {
    if (!Object.hasOwn(defaults, setting)) {
      throw new Refusal(`It has the setting ${setting}, and needs a page from a newer tinyarith.`);
    }
    if (Object.hasOwn(fixed, setting) && JSON.stringify(value) !== JSON.stringify(fixed[setting])) {
      throw new Refusal(`It sets ${setting} to ${value}, which has no browser version.`);
    }
  }
  if (recipe.format_version !== defaults.format_version) throw new Refusal(TOO_NEW);
  return recipe;
}
