import { ask, element, find, findAll, percent } from "./base.js";
import { failCard, fillCard, waitingCard } from "./demo_cards.js";

const FACTS = ["subject", "place", "date", "context"];
const typed = (id) => find(`#${id}`).value.trim();

let photo = null; // As a data URL.
let retrieved = ""; // What the page last put into the entities' box. Anything else there was typed.
// A file that is being read leaves the run alone until it is known to be a picture.
let reading = null; // {name, controller}
let run = null; // {cards, done, controller}

const model = ask("model").then(async (response) => showStyles(await response.json()));
model.catch((error) => showProblem(error.message));

function showStyles(found) {
  for (const { name, description } of found.styles) {
    const box = element("input", { type: "checkbox", value: name, checked: true });
    find("#all").before(element("label", { title: description }, box, name));
    find("#welcome").append(element("div", { className: "card" }, element("h3", {}, name), element("p", {}, description)));
  }
  find("#draft-field").hidden = !found.styles.some((style) => style.rewords);
  find("#strength").closest("label").hidden = found.writer;
  return found;
}

function showProblem(message) {
  find("#problem").textContent = message;
}

function showStatus() {
  const total = run?.cards.length;
  let status = "Each style appears here as it is ready.";
  if (reading) status = `Reading ${reading.name}`;
  else if (run?.cards.some((card) => card.ariaBusy)) status = `Captioning: ${run.done} of ${total}`;
  else if (run) status = `${findAll("#captions .card:not(.failed)").length} of ${total} styles captioned`;
  else if (photo) status = "";
  find("#status").textContent = status;
  find("#progress").value = run ? run.done / total : 0;
}

function showEntities(result) {
  const names = result.entities.join(", ");
  if (typed("entities") === retrieved) find("#entities").value = names;
  retrieved = names;
  const scores = result.entities.map((name, place) => `${name} ${percent(result.entity_scores[place])}`);
  find("#scores").replaceChildren(...scores.map((score) => element("li", {}, score)));
}

// The parameters of each request that the form asks for.
function requestsOfForm({ styles, limits, writer }) {
  const ticked = findAll("#styles :checked").map((box) => box.value);
  const chosen = styles.filter((style) => ticked.includes(style.name));
  const shared = writer ? {} : { confidence: true, style_strength: Number(typed("strength")) };
  // Names left as they were found stay a hint. Edited ones are steered into the captions.
  if (typed("entities") !== retrieved) {
    shared.entities = [...new Set(typed("entities").split(/[,;]/).map((name) => name.trim()))].filter(Boolean);
    if (shared.entities.length > limits.entities) {
      throw new Error(`There are ${shared.entities.length} entities. Keep at most ${limits.entities}.`);
    }
  }
  if (FACTS.some(typed)) shared.facts = Object.fromEntries(FACTS.map((key) => [key, typed(key)]));
  if (typed("draft") && !chosen.some((style) => style.rewords)) {
    throw new Error("None of the chosen styles rewords a draft. Choose a voice, or clear the draft.");
  }

  const requests = [];
  if (typed("instruction")) requests.push({ ...shared, instruction: typed("instruction") });
  if (chosen.length) {
    const style = chosen.map(({ name, voice }) => (voice && typed("length") ? `${name}+${typed("length")}` : name));
    requests.push({ ...shared, style, draft: typed("draft") || null });
  }
  if (!requests.length) throw new Error("Choose a style, or describe one.");
  return requests;
}

async function* results(parameters, signal) {
  const body = JSON.stringify({ inputs: photo, parameters });
  const response = await ask("caption-by-style", { method: "POST", body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (true) {
    const piece = await reader.read().catch(() => {
      throw new Error("The server stopped answering. Start it, and try again.");
    });
    signal.throwIfAborted();
    if (piece.done) return;
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function stopRun() {
  run?.controller.abort();
  run = null;
  find("#captions").replaceChildren();
  find("#scores").replaceChildren();
}

async function caption() {
  let requests, styles;
  try {
    const found = await model;
    styles = found.styles;
    requests = requestsOfForm(found);
    if (!photo) throw new Error("Choose a photo first.");
  } catch (error) {
    return showProblem(error.message);
  }
  stopRun();
  showProblem("");
  const paragraphs = styles.filter((style) => style.paragraph).map((style) => style.name);
  const names = requests.flatMap((request) => request.style ?? ["instruction"]);
  const cards = names.map((name) => waitingCard(name, paragraphs.includes(name)));
  const own = { cards, done: 0, controller: new AbortController() };
  run = own;
  find("#captions").append(...cards);
  find("#results").scrollTop = 0;
  showStatus();
  try {
    for (const request of requests) {
      for await (const result of results(request, own.controller.signal)) {
        if (!request.entities && result.entities && !find("#scores li")) showEntities(result);
        fillCard(cards[own.done++], result);
        showStatus();
      }
    }
  } catch (error) {
    if (own.controller.signal.aborted) return;
    showProblem(error.message);
  }
  for (const card of cards.slice(own.done)) failCard(card, "Not captioned.");
  showStatus();
}

function showPhoto(content, preview, name) {
  stopRun();
  photo = content;
  retrieved = "";
  URL.revokeObjectURL(find("#preview").src);
  if (preview) find("#preview").src = URL.createObjectURL(preview);
  find("#preview").hidden = find("#clear").hidden = !content;
  find("#name").textContent = name;
  find("#again").textContent = content ? "Caption again" : "Caption";
}

function dataUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Error(`Cannot read ${file.name}: it is a folder, or it has been moved or locked.`));
    reader.readAsDataURL(file);
  });
}

async function choose(name, getFile) {
  reading?.controller.abort();
  const controller = new AbortController();
  const { signal } = controller;
  reading = { name, controller };
  // What was said of the present photo goes with it. What is typed from now on is about the new one.
  const said = photo ? findAll(".of-photo").map((field) => [field, field.value]) : [];
  showProblem("");
  showStatus();
  let isPicture = false;
  try {
    const [file, { limits }] = [await getFile(), await model];
    if (file.size > limits.bytes) throw new Error(`${name} is over the limit of ${limits.bytes >> 20} MB.`);
    const content = await dataUrl(file);
    const response = await ask(`preview?${new URLSearchParams({ name })}`, { method: "POST", body: file, signal });
    const preview = await response.blob();
    signal.throwIfAborted();
    if (typed("entities") === retrieved) find("#entities").value = "";
    for (const [field, value] of said) {
      if (field.value === value) field.value = "";
    }
    showPhoto(content, preview, name);
    isPicture = true;
  } catch (error) {
    if (signal.aborted) return;
    showProblem(error.message);
  }
  reading = null;
  showStatus();
  if (isPicture) await caption();
}

function take(files) {
  const [file] = files;
  if (files.length === 1) return choose(file.name, () => file);
  const names = [...files].slice(0, 3).map((one) => one.name);
  if (files.length > names.length) names.push(`and ${files.length - names.length} more`);
  showProblem(`This page takes one photo at a time, and these are ${files.length}: ${names.join(", ")}.`);
}

function dropped(event) {
  document.body.classList.remove("dragging");
  const { files, items } = event.dataTransfer;
  if (!files.length && event.target.closest?.("input, textarea")) return;
  event.preventDefault();
  const folder = [...items].map((item) => item.webkitGetAsEntry()).find((entry) => entry?.isDirectory);
  if (folder) showProblem(`${folder.name} is a folder. Drop one photo, or caption them all with: prompt-caption caption`);
  else if (files.length) take(files);
  else showProblem("That is text or a link. Save the photo, and drop its file.");
}

document.ondrop = dropped;
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
};
document.ondragleave = () => document.body.classList.remove("dragging");
document.onpaste = (event) => {
  if (!event.clipboardData.files.length) return;
  event.preventDefault();
  take(event.clipboardData.files);
};
find("#choose").onclick = () => find("#file").click();
find("#file").onchange = ({ target }) => {
  if (target.files.length) take(target.files);
  target.value = ""; // So that the same file can be chosen again.
};
for (const sample of findAll("#samples img")) {
  const name = sample.src.split("/").pop();
  sample.parentElement.onclick = () => choose(name, async () => new File([await (await ask(sample.src)).blob()], name));
}
find("#clear").onclick = () => {
  reading?.controller.abort();
  reading = null;
  showPhoto(null, null, "");
  for (const field of findAll(".of-photo")) field.value = "";
  showProblem("");
  showStatus();
  find("#choose").focus();
};
find("#styles").onchange = () => {
  find("#all").textContent = find("#styles input:not(:checked)") ? "All" : "None";
};
find("#all").onclick = () => {
  const lacksSome = Boolean(find("#styles input:not(:checked)"));
  for (const box of findAll("#styles input")) box.checked = lacksSome;
  find("#styles").onchange();
};
find("#strength").oninput = () => {
  find("#strength-value").textContent = typed("strength");
};
find("form").onsubmit = (event) => {
  event.preventDefault();
  if (!reading) caption(); // A photo that is being read is captioned as soon as it is ready.
  if (!wide.matches) find("#results").scrollIntoView();
};

const wide = matchMedia("(min-width: 800px)");
wide.onchange = () => {
  find("#options").open = wide.matches;
};
wide.onchange();
showStatus();
