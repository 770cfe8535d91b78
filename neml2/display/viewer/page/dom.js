// Helpers for the page's elements. Text is always inserted as text nodes, never as HTML.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** An input, or a select. @param {string} id */
export function control(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
export function make(tag, attributes = {}, ...children) {
  const isDrawing = ["path", "circle", "text"].includes(tag);
  const space = `http://www.w3.org/${isDrawing ? "2000/svg" : "1999/xhtml"}`;
  const element = /** @type {HTMLElement} */ (document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** Fills a select, unless it has these options already. They are numbered from `first`.
 * @param {string} id @param {string[]} names @param {number} chosen @param {(number: number) => void} choose */
export function offer(id, names, chosen, choose, first = 0) {
  const select = control(id);
  const key = JSON.stringify([first, names]);
  if (select.dataset.options !== key)
    select.replaceChildren(...names.map((name, at) => new Option(name, String(first + at))));
  select.dataset.options = key;
  select.value = String(chosen);
  select.onchange = () => choose(Number(select.value));
}

/** Sets an input, unless the user is typing in it. @param {string} id @param {string} value */
export function fill(id, value) {
  if (!control(id).dataset.isEdited) control(id).value = value;
}

/** Calls `accept` when a number is entered in a box, or with null if it is emptied. Other text is refused.
 * @param {string} id @param {(number: number | null) => void} accept */
export function onNumber(id, accept) {
  const input = control(id);
  input.addEventListener("input", () => {
    input.dataset.isEdited = "yes";
  });
  input.addEventListener("change", () => {
    const number = input.value.trim() ? Number(input.value) : null;
    const isValid = number === null || Number.isFinite(number);
    input.setCustomValidity(isValid ? "" : "Enter a number, such as 1.5 or 2e8.");
    if (!input.reportValidity()) return;
    delete input.dataset.isEdited;
    accept(number);
  });
}

/** Follows the theme of the surrounding notebook, or else the system's, and sizes the frame to the page.
 * @param {() => void} redraw */
export function fitIn(redraw) {
  const [root, frame] = [document.documentElement, /** @type {HTMLElement | null} */ (frameElement)];
  const system = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => {
    const ink = frame && parent.getComputedStyle(frame).color.match(/[\d.]+/g);
    const theme = (ink ? Number(ink[1]) > 127 : system.matches) ? "dark" : "light";
    if (root.dataset.theme === theme) return;
    root.dataset.theme = theme;
    redraw();
  };
  follow();
  setInterval(follow, 500); // notebooks have no common event for a change of theme
  root.classList.toggle("framed", parent !== window);
  new ResizeObserver(() => {
    if (frame && document.body.offsetHeight) frame.style.height = `${document.body.offsetHeight}px`;
    redraw();
  }).observe(document.body);
}
