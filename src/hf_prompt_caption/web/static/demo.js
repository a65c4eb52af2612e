const find = (selector) => document.querySelector(selector);
const entities = find("#entities input");
// These are lengths already, or have one of their own.
const NOT_VOICES = ["factual", "short", "medium", "long", "alt", "detailed", "tags", "text"];

let photo = null; // As a data URL.
let retrieved = ""; // What the page last put into the entities' box. Anything else there was typed.
let running = new AbortController();

const model = fetch("model").then(async (response) => {
  const found = await response.json();
  for (const { name, description } of found.styles) {
    const label = Object.assign(document.createElement("label"), { title: description });
    label.append(Object.assign(document.createElement("input"), { type: "checkbox", value: name, checked: true }), name);
    find("#styles").append(label);
  }
  return found;
});

function tell(status, problem = "") {
  find("#status").textContent = status;
  find("#problem").textContent = problem;
}

// Runs `work` in place of whatever is running, which then changes nothing more.
async function start(work) {
  running.abort();
  const { signal } = (running = new AbortController());
  try {
    await work(signal);
  } catch (error) {
    if (signal.aborted) return;
    tell("", error instanceof TypeError ? "The server does not answer. Start it, and try again." : error.message);
  }
}

async function post(route, body, signal) {
  const response = await fetch(route, { method: "POST", body, signal });
  if (response.ok) return response;
  throw new Error(response.status === 400 ? (await response.json()).error : `The server failed (${response.status}).`);
}

async function* results(parameters, signal) {
  const response = await post("caption-by-style", JSON.stringify({ inputs: photo, parameters }), signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n");
    rest = lines.pop();
    for (const result of lines.map((line) => JSON.parse(line))) {
      signal.throwIfAborted();
      if (result.error) throw new Error(result.error);
      yield result;
    }
  }
  signal.throwIfAborted();
}

function showCaption(result) {
  const card = find("#card").content.firstElementChild.cloneNode(true);
  const [text, copy] = [card.querySelector("p"), card.querySelector("button")];
  card.querySelector("h3").textContent = result.style;
  text.textContent = result.generated_text.replaceAll("\0", "");
  if (result.missing_entities?.length) {
    card.querySelector(".lacks").textContent = `Lacks: ${result.missing_entities.join(", ")}`;
  }
  card.querySelector(".sure").textContent = `${Math.round(100 * result.confidence)}% sure`;
  copy.ariaLabel = `Copy the ${result.style} caption`;
  copy.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text.textContent);
      copy.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(text); // A page on another machine may not write to the clipboard.
      copy.textContent = "Selected";
    }
  };
  find("#captions").append(card);
}

function showEntities(result) {
  const names = result.entities.join(", ");
  if (entities.value.trim() === retrieved) entities.value = names;
  retrieved = names;
  const scores = result.entities.map((name, place) => `${name} ${Math.round(100 * result.entity_scores[place])}%`);
  find("#scores").replaceChildren(...scores.map((textContent) => Object.assign(document.createElement("li"), { textContent })));
}

async function caption(signal) {
  if (!photo) throw new Error("Choose a photo first.");
  const [length, instruction] = [find("#length").value, find("#instruction").value.trim()];
  const style = [...document.querySelectorAll("#styles :checked")].map(({ value }) =>
    length && !NOT_VOICES.includes(value) ? `${value}+${length}` : value,
  );
  const asked = [...(instruction ? [{ instruction }] : []), ...(style.length ? [{ style }] : [])];
  if (!asked.length) throw new Error("Choose a style, or describe one.");
  // Names left as they were found stay a hint. Edited ones are steered into the captions.
  const typed = entities.value.trim() !== retrieved;
  const shared = { confidence: true, style_strength: +find("#strength").value, entities: typed ? entities.value.split(",") : null };
  const total = style.length + Boolean(instruction);
  find("#captions").replaceChildren();
  find("#scores").replaceChildren();
  tell(`Captioning: 0 of ${total}`);
  let done = 0;
  for (const own of asked) {
    for await (const result of results({ ...shared, ...own }, signal)) {
      if (!typed && !done) showEntities(result);
      showCaption(result);
      tell(++done < total ? `Captioning: ${done} of ${total}` : "");
    }
  }
}

function clear() {
  photo = null;
  if (entities.value.trim() === retrieved || !find("#preview").hidden) entities.value = "";
  retrieved = "";
  URL.revokeObjectURL(find("#preview").src);
  find("#preview").hidden = true;
  find("#captions").replaceChildren();
  find("#scores").replaceChildren();
  tell("");
}

function dataUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: () => reject(reader.error) });
    reader.readAsDataURL(file);
  });
}

// The present photo stays until the new one is known to be a picture.
function choose(getFile) {
  return start(async (signal) => {
    tell("Reading the photo");
    const [file, most_bytes] = [await getFile(), (await model).limits.bytes];
    if (file.size > most_bytes) throw new Error(`The picture is over the limit of ${most_bytes >> 20} MB.`);
    const [preview, content] = [await (await post("preview", file, signal)).blob(), await dataUrl(file)];
    signal.throwIfAborted();
    clear();
    photo = content;
    Object.assign(find("#preview"), { src: URL.createObjectURL(preview), hidden: false });
    await caption(signal);
  });
}

function take(event, [file]) {
  if (!file) return;
  event.preventDefault();
  choose(() => file);
}

find("#file").onchange = (event) => {
  take(event, event.target.files);
  event.target.value = "";
};
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => take(event, event.dataTransfer.files);
document.onpaste = (event) => take(event, event.clipboardData.files);
for (const sample of document.querySelectorAll("#samples button")) {
  sample.onclick = () => choose(async () => (await fetch(sample.firstElementChild.src)).blob());
}
find("#clear").onclick = () => start(clear);
find("form").onsubmit = (event) => {
  event.preventDefault();
  start(caption);
  find("#results").scrollIntoView({ block: "nearest" });
};
