// A slider and a play button for each axis.

import { byId, make } from "./dom.js";
import { showEntry } from "./format.js";

/** When playing, the usual time for one step and the longest for the whole axis, in milliseconds. */
const [STEP, WHOLE] = [120, 12000];

/** Makes the sliders. Returns a function that updates them, and shows only those of some axes.
 * @param {Axis[]} axes @param {State} state @param {Change} change */
export function makeSliders(axes, state, change) {
  /** The axis that is being played. @type {{number: number} | null} */
  let playing = null;
  const go = (/** @type {number} */ number, /** @type {number} */ entry) =>
    change({ at: state.at.with(number, entry) });

  /** @param {number} number */
  async function play(number) {
    const mine = { number };
    playing = playing?.number === number ? null : mine;
    const { size } = axes[number];
    const stride = Math.ceil((size * 30) / WHOLE);
    let entry = state.at[number] === size - 1 ? 0 : state.at[number];
    while (playing === mine) {
      const pause = new Promise((resolve) => setTimeout(resolve, Math.min(STEP, (stride * WHOLE) / size)));
      await Promise.all([go(number, entry), pause]);
      if (state.at[number] === size - 1 && playing === mine) playing = null;
      entry = Math.min(state.at[number] + stride, size - 1);
    }
    change({});
  }

  const rows = axes.map(({ name, size }, number) => {
    const slider = /** @type {HTMLInputElement} */ (
      make("input", { type: "range", max: size - 1, "aria-label": name })
    );
    const [button, output] = [/** @type {HTMLButtonElement} */ (make("button")), make("output")];
    slider.disabled = button.disabled = size < 2;
    slider.oninput = () => go(number, slider.valueAsNumber);
    button.onclick = () => play(number);
    const row = make("div", { class: "slider" }, make("span", { title: name }, name), button, slider, output);
    return { row, slider, button, output };
  });
  byId("sliders").append(...rows.map(({ row }) => row));

  // A label names the entry that is drawn, which may lag behind its slider.
  return (/** @type {number[]} */ shown, /** @type {number[]} */ drawn) => {
    rows.forEach(({ row, slider, button, output }, number) => {
      const [axis, isPlaying] = [axes[number], playing?.number === number];
      row.hidden = !shown.includes(number) || (axis.size < 2 && !axis.numbers && !axis.texts);
      slider.valueAsNumber = state.at[number];
      slider.ariaValueText = output.textContent = output.title = showEntry(axis, drawn[number]);
      button.className = isPlaying ? "pause" : "play";
      button.ariaLabel = `${isPlaying ? "Pause" : "Play"} ${axis.name}`;
    });
  };
}
