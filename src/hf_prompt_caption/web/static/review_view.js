// How the review page shows a picture, its captions and the list. review.js decides what to show.

import { ask, element, find, findAll, percent } from "./base.js";

const PREVIEWS_KEPT = 8;
const previews = new Map(); // By a picture's name, the promise of its address.
let staged = null;

const copyOf = (template) => find(template).content.firstElementChild.cloneNode(true);
const number = (count) => count.toLocaleString("en");
export const fields = () => findAll("#captions textarea");
export const post = (route, body) => ask(route, { method: "POST", body: JSON.stringify(body) });

// Not a blob's address, since an SVG that was opened from one would count as this server's own page.
async function addressOf(response) {
  const [blob, reader] = [await response.blob(), new FileReader()];
  return new Promise((resolve) => {
    reader.onload = () => resolve(reader.result);
    reader.readAsDataURL(blob);
  });
}

export function fetchPreview(name) {
  if (!previews.has(name)) {
    previews.set(name, post("preview", { name }).then(addressOf));
    previews.get(name).catch(() => previews.delete(name));
    if (previews.size > PREVIEWS_KEPT) previews.delete(previews.keys().next().value);
  }
  return previews.get(name);
}

export function showHint(title, text) {
  staged = null;
  find("#picture").hidden = true;
  find("#hint").hidden = !title;
  find("#hint strong").textContent = title;
  find("#hint small").textContent = text;
}

// The last picture goes at once, so that it never stands beside another's captions.
export async function showPicture(name) {
  const image = find("#picture");
  showHint("", "");
  staged = name;
  try {
    const address = await fetchPreview(name);
    if (staged !== name) return;
    Object.assign(image, { src: address, alt: name, className: address.startsWith("data:image/svg") ? "drawing" : "" });
    await image.decode();
    if (staged === name) image.hidden = false;
  } catch (error) {
    if (staged === name) showHint("This picture cannot be shown", error.message);
  }
}

export function showFields(picture) {
  const cards = (picture?.captions ?? []).map((caption, place) => {
    const card = copyOf("#card");
    card.querySelector(".style").textContent = caption.style || "caption";
    card.querySelector("textarea").value = picture.drafts?.[place] ?? caption.text;
    return card;
  });
  if (picture && !cards.length) {
    const advice = "This picture has no caption. Caption its folder again to retry it, or to be told why.";
    cards.push(element("p", { className: "alert" }, advice));
  }
  find("#captions").replaceChildren(...cards);
  find("#name").textContent = picture?.name ?? "";
  fitFields();
}

export function fitFields() {
  for (const field of fields()) {
    field.style.height = "auto";
    field.style.height = `${field.scrollHeight}px`;
  }
}

export function showNotes(picture) {
  find("#mark").hidden = !picture?.reviewed;
  findAll("#captions .card").forEach((card, place) => {
    const { confidence, corrected, lacks } = picture.captions[place];
    const sure = confidence === null ? "" : `${percent(confidence)} sure`;
    const theirs = picture.theirs?.[place];
    card.querySelector(".sure").textContent = corrected ? "Corrected" : sure;
    card.querySelector(".warning").textContent = theirs ? `Saved elsewhere: ${theirs}` : lacks && `Lacks: ${lacks}`;
  });
}

function noteOf(picture, isUnsaved) {
  const chances = picture.captions.map((caption) => caption.confidence).filter((chance) => chance !== null);
  if (isUnsaved) return "Not saved";
  if (picture.reviewed) return "✓ Reviewed";
  return chances.length ? percent(Math.min(...chances)) : "";
}

// A row stays the same element while its picture is listed, so that a click on it is never lost.
export function showList(pictures, current, choose) {
  const list = find("#list");
  pictures.forEach((picture, place) => {
    const row = (picture.row ??= copyOf("#item"));
    const button = row.firstElementChild;
    const isUnsaved = picture.unsaved || (picture.drafts && !picture.saves && picture !== current);
    const caption = picture.drafts?.[0] ?? picture.captions[0]?.text ?? "Not captioned";
    [picture.name, noteOf(picture, isUnsaved), caption].forEach((text, part) => {
      if (button.children[part].textContent !== text) button.children[part].textContent = text;
    });
    button.className = isUnsaved ? "unsaved" : picture.reviewed ? "reviewed" : "";
    button.ariaCurrent = picture === current ? "true" : null;
    button.onclick = () => choose(picture);
    if (list.children[place] !== row) list.insertBefore(row, list.children[place] ?? null);
  });
  while (list.children.length > pictures.length) list.lastElementChild.remove();
}

export function revealInList(picture) {
  const scroller = find("#scroller");
  if (scroller.scrollHeight > scroller.clientHeight) picture.row?.scrollIntoView({ block: "nearest" });
}

export function showCounts({ left, reviewed, failed }) {
  const [lead, rest] = [`${number(left)} left`, ` of ${number(left + reviewed)}`];
  if (find("#count").textContent !== lead + rest) find("#count").replaceChildren(element("strong", {}, lead), rest);
  Object.assign(find("#progress"), { max: left + reviewed || 1, value: reviewed });
  const labels = ["All", `Reviewed ${number(reviewed)}`, `Failed ${number(failed)}`];
  findAll("#views span").forEach((span, place) => (span.textContent = labels[place]));
}

export function showProblem(text) {
  if (find("#problem").textContent !== text) find("#problem").textContent = text;
}
