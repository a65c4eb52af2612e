// What the pages share. Text from a user or a model goes into a page only as `textContent`.

export const find = (selector) => document.querySelector(selector);
export const findAll = (selector) => [...document.querySelectorAll(selector)];
export const percent = (share) => `${Math.round(100 * share)}%`;

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Like `fetch`, but anything other than success is an error whose message can be shown.
export async function ask(route, options = {}) {
  let response;
  try {
    response = await fetch(route, options);
  } catch {
    options.signal?.throwIfAborted();
    throw new Error("The server does not answer. Start it, and try again.");
  }
  if (response.ok) return response;
  const told = await response.json().catch(() => ({}));
  throw new Error(told.error ?? `The server failed (${response.status}).`);
}
