// A checkpoint of the reader's own, dropped on the page or chosen with the button. It never leaves the device.

/** `onFile` gets each file in turn. */
function acceptFiles(onFile) {
  const takeAll = async (files) => {
    for (const file of files) await onFile(file);
  };
  byId("open").onclick = () => byId("file").click();
  byId("file").onchange = () => {
    takeAll([...byId("file").files]);
    byId("file").value = ""; // so that a file can be chosen again after more training
  };
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault(); // or the browser would leave the page for the file
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") takeAll([...event.dataTransfer.files]);
    });
  }
}

/**
 * The file's name without its ending. A page cannot see a run's folder, and every run has a model.safetensors, so
 * that is named from its recipe. If another model has the name, a setting in which they differ is added, or a number.
 */
function freeName(file, recipe, step, models) {
  const { task, layers, width, seed } = recipe;
  let wanted = file.name.replace(/\.safetensors$/, "");
  if (wanted === "model") wanted = `${task} ${layers}×${width}, seed ${seed}, step ${counted(step)}`;
  const twin = models.find(({ name }) => name === wanted)?.recipe ?? recipe;
  const differs = (key) => key in twin && typeof recipe[key] !== "object" && recipe[key] !== twin[key];
  const setting = Object.keys(recipe).find(differs);
  if (setting) wanted += `, ${setting.replaceAll("_", " ")} ${recipe[setting]}`;
  const names = [wanted, ...models.map((_, i) => `${wanted} (${i + 2})`)];
  return names.find((name) => models.every((model) => model.name !== name));
}
