// The page's elements. Text only ever becomes text nodes.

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

/** Fills a select, unless it has these options already. @param {string} id @param {string[][]} options @param {string} chosen */
export function offer(id, options, chosen) {
  const select = control(id);
  const key = JSON.stringify(options);
  if (select.dataset.options !== key)
    select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  select.dataset.options = key;
  select.value = chosen;
}

/** Sets an input, unless the user is typing in it. @param {string} id @param {string} value */
export function fill(id, value) {
  if (!control(id).dataset.isEdited) control(id).value = value;
}

/** Calls back with what is entered in a box for a number: null if it is empty, and nothing if it is no number.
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

/** Takes the theme of the notebook around the page, or else the system's, and gives the frame the page's height.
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
  setInterval(follow, 500); // notebooks share no event for a new theme
  root.classList.toggle("framed", parent !== window);
  new ResizeObserver(() => {
    if (frame && document.body.offsetHeight) frame.style.height = `${document.body.offsetHeight}px`;
    redraw();
  }).observe(document.body);
}
