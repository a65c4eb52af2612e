// The demo's cards: one for each style, from waiting to its caption or its error.

import { find, findAll, percent } from "./base.js";

export function waitingCard(style, isParagraph) {
  const card = find("#card").content.firstElementChild.cloneNode(true);
  card.querySelector("h3").textContent = style;
  card.classList.toggle("paragraph", isParagraph);
  return card;
}

export function failCard(card, message) {
  card.removeAttribute("aria-busy");
  card.classList.add("failed");
  card.querySelector(".warning").textContent = message;
}

export function fillCard(card, result) {
  const part = (selector) => card.querySelector(selector);
  if (result.error) return failCard(card, result.error);
  if (!result.generated_text) return failCard(card, `No caption: ${result.problem ?? "this style has nothing to say."}`);
  card.removeAttribute("aria-busy");
  part(".caption").textContent = result.generated_text.replaceAll("\0", "");
  if (typeof result.confidence === "number") part(".sure").textContent = `${percent(result.confidence)} sure`;
  if (result.writing?.length) part(".writing").textContent = `Read in the picture: ${result.writing.join(" / ")}`;
  const lacks = result.missing_entities?.length && `Lacks: ${result.missing_entities.join(", ")}`;
  part(".warning").textContent = [lacks, result.problem].filter(Boolean).join(". ");
  part("button").ariaLabel = `Copy the ${result.style} caption`;
  part("button").onclick = () => copy(part(".caption"), part("button"));
}

async function copy(caption, button) {
  let done = "Copied";
  try {
    await navigator.clipboard.writeText(caption.textContent);
  } catch {
    getSelection().selectAllChildren(caption); // A page on another machine may not write to the clipboard.
    done = "Selected";
  }
  for (const other of findAll("#captions button")) other.textContent = other === button ? done : "Copy";
}
