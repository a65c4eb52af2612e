// The review page. It moves on at once, and its requests follow one at a time, so no answer is older than the last.

import { find, findAll } from "./base.js";
import * as view from "./review_view.js";

const PAGE = 50; // How many pictures are listed after the current one.
const KEPT_BEHIND = 100;
const PAUSE_TO_SAVE = 800;
const POLL = 3000;

// A picture has the server's `name`, `captions` and `reviewed`. It may also have `drafts`, the texts as they are typed;
// `unsaved`, why its last save failed; and `theirs`, the texts that were saved elsewhere meanwhile.
const known = new Map();
let pictures = [];
let current = null;
let counts = { left: 0, reviewed: 0, failed: 0 };
let ahead = PAGE;
let visit = {}; // One stay on a picture, which is undone as a whole.
const undos = []; // Visits that saved something.
let requests = Promise.resolve();
let savesWaiting = 0;
let isRefreshing = false;
let problem = "";
let notice = "";
let saveTimer, searchTimer;

const textsOf = (picture) => picture.captions.map((caption) => caption.text);
const areSame = (some, others) => JSON.stringify(some) === JSON.stringify(others);
const isBusy = (picture) => picture.drafts || picture.saves > 0;
const needsReview = (picture) => picture.captions.length > 0 && !picture.saves && (!picture.reviewed || picture.unsaved);
const filter = () => ({ view: find("#views :checked").value, search: find("#search").value });
const neighbour = (step) => pictures[current ? pictures.indexOf(current) + step : step < 0 ? pictures.length - 1 : -1];

function inTurn(request) {
  requests = requests
    .then(request)
    .catch((error) => (problem = error.message))
    .then(render);
}

function render() {
  const unsaved = [...known.values()].filter((picture) => picture.unsaved);
  const failure = unsaved.length ? `${unsaved[0].name} is not saved. ${unsaved[0].unsaved}` : "";
  view.showProblem(failure || notice || problem);
  view.showCounts(counts);
  view.showNotes(current);
  view.showList(pictures, current, show);
  find("#saving").textContent = failure ? "" : savingNote();
  find("#accept").disabled = !current?.captions.length;
  find("#undo").disabled = !undos.length && !savesWaiting;
  find("#previous").disabled = !neighbour(-1);
  find("#next").disabled = !neighbour(1);
}

function savingNote() {
  if (savesWaiting) return "Saving…";
  if (current?.drafts) return "Editing";
  return undos.length ? "Saved" : "";
}

function show(picture, takesFocus = true) {
  const wasTyping = document.activeElement.matches("textarea");
  saveDrafts();
  current = null; // So that the old fields save nothing more as they lose the focus.
  view.showFields(picture);
  [current, visit, notice] = [picture, { picture }, ""];
  render();
  if (!picture) return showEnd();
  view.revealInList(picture);
  view.showPicture(picture.name).then(() => {
    if (neighbour(1)) view.fetchPreview(neighbour(1).name); // If that fails, it is told when its turn comes.
  });
  // A phone's keyboard would cover the picture.
  if (takesFocus && (wasTyping || !matchMedia("(pointer: coarse)").matches)) focusCaption();
  if (!find("#filters").contains(document.activeElement)) scrollTo(0, 0);
  if (pictures.length - pictures.indexOf(picture) < PAGE / 2 && !find("#more").hidden) refresh();
}

function focusCaption() {
  const [field] = view.fields();
  field?.focus({ preventScroll: true });
  field?.setSelectionRange(field.value.length, field.value.length);
}

function showEnd() {
  const { view: chosen, search } = filter();
  if (search.trim()) view.showHint(pictures.length ? "No more matches" : "Nothing matches", "Change or clear the search.");
  else if (chosen === "failed") view.showHint("No picture failed", "");
  else if (chosen === "reviewed") view.showHint(pictures.length ? "That was the last" : "Nothing is reviewed yet", "");
  else view.showHint("That was the last picture", "New captions appear here as a run writes them.");
}

// Takes in what the server says of a picture, unless a person is changing it.
function learn(told) {
  const picture = known.get(told.name) ?? { saves: 0 };
  if (isBusy(picture)) return picture;
  const isRewritten = picture === current && !areSame(textsOf(picture), textsOf(told));
  known.set(told.name, Object.assign(picture, told));
  if (isRewritten) showFieldsAgain();
  return picture;
}

function showFieldsAgain() {
  const [picture, wasTyping] = [current, document.activeElement.matches("textarea")];
  current = null;
  view.showFields(picture);
  current = picture;
  if (wasTyping) focusCaption();
}

// The pictures up to the current one keep their places. Those after it are in the server's order.
async function list(fromTheTop) {
  const behind = () => (fromTheTop ? [] : current ? pictures.slice(0, pictures.indexOf(current) + 1) : pictures);
  const comeAgain = behind().filter((picture) => !picture.reviewed || filter().view !== "all");
  const body = { ...filter(), limit: comeAgain.length + ahead, held: current ? [current.name] : [] };
  const answer = await (await view.post("pictures", body)).json();
  answer.held.forEach(learn);
  const head = behind().filter((picture, place, all) => !picture.reviewed || all.length - place <= KEPT_BEHIND);
  const stranded = [...known.values()].filter((picture) => picture.unsaved);
  pictures = [...new Set([...head, ...stranded, ...answer.pictures.map(learn)])];
  [counts, problem] = [answer.counts, answer.problem ?? ""];
  find("#more").hidden = answer.found <= answer.pictures.length;
  find("#source").textContent = answer.title;
  const next = fromTheTop ? pictures[0] : current ?? pictures.find(needsReview);
  if (fromTheTop || (next && next !== current)) show(next ?? null, !find("#filters").contains(document.activeElement));
}

function refresh() {
  if (isRefreshing) return;
  isRefreshing = true;
  inTurn(() => list(false).finally(() => (isRefreshing = false)));
}

function listAnew() {
  clearTimeout(searchTimer);
  saveDrafts();
  ahead = PAGE;
  inTurn(() => list(true));
}

// An empty field is more often halfway to a new caption than meant, so only accepting saves one.
function saveDrafts() {
  clearTimeout(saveTimer);
  const isWhole = current?.drafts?.every((text, place) => text.trim() || !current.captions[place].text.trim());
  if (isWhole && !current.theirs) save(current, false);
}

function save(picture, accept) {
  const [{ drafts, clashes }, ofVisit] = [picture, visit];
  picture.saves += 1;
  savesWaiting += 1;
  inTurn(async () => {
    try {
      if (picture.clashes !== clashes) return; // It was asked for before the person saw the other text.
      const seen = textsOf(picture);
      const body = { name: picture.name, seen, texts: drafts ?? seen, accept };
      if (!accept && areSame(seen, body.texts)) return saved(picture, drafts, picture);
      const answer = await (await view.post("save", body)).json();
      [counts, problem] = [answer.counts, ""];
      if (!answer.undo) return clash(picture, answer.picture);
      ofVisit.undo ??= answer.undo;
      if (undos.at(-1) !== ofVisit) undos.push(ofVisit);
      saved(picture, drafts, answer.picture);
    } catch (error) {
      picture.unsaved = `${error.message} What you typed is kept: go back, and accept it again.`;
    } finally {
      picture.saves -= 1;
      savesWaiting -= 1;
    }
  });
  render();
}

function saved(picture, drafts, told) {
  Object.assign(picture, told, { unsaved: null, theirs: null });
  if (picture.drafts === drafts) picture.drafts = null;
}

// What was typed stays in its field, with the other text below it. The fields that were not touched take the new texts.
function clash(picture, told) {
  const [seen, now] = [textsOf(picture), textsOf(told)];
  const typed = (place) => picture.drafts?.[place] !== undefined && picture.drafts[place] !== seen[place];
  picture.theirs = now.map((text, place) => (typed(place) && text !== seen[place] ? text || "(empty)" : ""));
  picture.drafts = picture.drafts && now.length ? now.map((text, place) => (typed(place) ? picture.drafts[place] : text)) : null;
  picture.unsaved = now.length ? "Its captions were changed elsewhere. Check them, and accept again." : null;
  picture.clashes = (picture.clashes ?? 0) + 1;
  if (!now.length) notice = `${picture.name} is not saved, since its captions have been deleted.`;
  Object.assign(picture, told);
  if (picture === current) showFieldsAgain();
}

function accept() {
  if (!current?.captions.length) return;
  const picture = current;
  clearTimeout(saveTimer);
  save(picture, true);
  const later = pictures.slice(pictures.indexOf(picture) + 1);
  const next = picture.reviewed ? later[0] : later.find(needsReview);
  current = null; // Its drafts are on their way.
  show(next ?? pictures.find(needsReview) ?? null);
  if (!current) refresh();
}

function undo() {
  saveDrafts();
  inTurn(async () => {
    const last = undos.at(-1);
    if (!last) return;
    const { picture } = last;
    const body = { undo: last.undo, seen: textsOf(picture) };
    const response = await view.post("undo", body).catch((error) => void (notice = error.message));
    if (!response) return;
    const answer = await response.json();
    undos.pop();
    counts = answer.counts;
    saved(picture, picture.drafts, answer.picture);
    if (!pictures.includes(picture)) pictures.unshift(picture);
    show(picture);
    if (!answer.undo) notice = "Nothing was undone, since these captions were changed elsewhere.";
  });
}

function move(step) {
  if (neighbour(step)) show(neighbour(step), !find("#actions").contains(document.activeElement));
}

function onKey(event) {
  const { key, target } = event;
  const isCommand = (event.ctrlKey || event.metaKey) && !event.shiftKey && !event.altKey;
  if (event.isComposing) return;
  if (key === "PageDown" || key === "PageUp") {
    if (isCommand) return; // The browser's, for its tabs.
    move(key === "PageDown" ? 1 : -1);
  } else if (isCommand && key.toLowerCase() === "k") {
    find("#search").focus();
    find("#search").select();
  } else if (isCommand && key.toLowerCase() === "z") {
    if (target.id === "search" || (visit.hasTyped && target.matches("textarea"))) return; // The field's own undo.
    undo();
  } else if (key === "Enter" && target.id === "search") {
    listAnew();
    inTurn(focusCaption);
  } else if (key === "Enter" && !event.shiftKey && !target.matches("button, input")) {
    if (!event.repeat) accept();
  } else {
    return;
  }
  event.preventDefault();
}

addEventListener("keydown", onKey);
addEventListener("resize", view.fitFields);
addEventListener("beforeunload", (event) => {
  saveDrafts();
  if ([...known.values()].some((picture) => isBusy(picture) || picture.unsaved)) event.preventDefault();
});
document.addEventListener("visibilitychange", () => (document.hidden ? saveDrafts() : refresh()));
find("#captions").addEventListener("input", () => {
  current.drafts = view.fields().map((field) => field.value);
  visit.hasTyped = true;
  clearTimeout(saveTimer);
  saveTimer = setTimeout(saveDrafts, PAUSE_TO_SAVE);
  view.fitFields();
  render();
});
find("#captions").addEventListener("focusout", saveDrafts);
find("#editor").onsubmit = (event) => {
  event.preventDefault();
  accept();
};
find("#undo").onclick = undo;
find("#previous").onclick = () => move(-1);
find("#next").onclick = () => move(1);
find("#views").onchange = listAnew;
find("#search").oninput = () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(listAnew, 200);
};
find("#more").onclick = () => {
  ahead += 4 * PAGE;
  refresh();
};
if (/Mac|iPad/.test(navigator.platform)) {
  for (const key of findAll("kbd.command")) key.textContent = key.textContent.replace("Ctrl", "⌘");
}

listAnew();
// Once the first picture is in, the server reads the rest of what a save needs. A save tells of any trouble with that.
inTurn(() => {
  const firstPicture = current ? view.fetchPreview(current.name) : null;
  Promise.allSettled([firstPicture]).then(() => view.post("prepare", {}).catch(() => {}));
});
setInterval(() => document.hidden || refresh(), POLL);
