// The pickers of the field, and the options of the picture.

import { byId, control, fill, make, offer, onNumber } from "./dom.js";
import { showNumber } from "./format.js";

/** The number of steps of the slider that moves a cut. */
const CUT_STEPS = 200;

/** Sets up the pickers. Returns a function that updates them from the state.
 * @param {Description} description @param {State} state @param {Change} change */
export function makePickers({ quantities }, state, change) {
  const fields = [...new Set(quantities.map(({ field }) => field).filter(Boolean))];
  const numbersOf = (/** @type {string} */ name) =>
    quantities.flatMap(({ field }, at) => (field === name ? [at] : []));
  ["low", "high"].forEach((id, end) => {
    onNumber(id, (number) => {
      const limits = (state.limits[state.quantity] ?? [null, null]).with(end, number);
      change({ limits: { ...state.limits, [state.quantity]: limits } });
    });
  });
  byId("automatic").onclick = () => change({ limits: { ...state.limits, [state.quantity]: [null, null] } });
  byId("copy").onclick = () => {
    getSelection()?.selectAllChildren(byId("code"));
    document.execCommand("copy"); // the Clipboard API is refused in frames and local files
  };
  return (/** @type {number[]} */ range) => {
    const { field } = quantities[state.quantity];
    const numbers = numbersOf(field);
    const measures = numbers.map((number) => quantities[number].measure);
    offer("field", fields, fields.indexOf(field), (at) => change({ quantity: numbersOf(fields[at])[0] }));
    offer("measure", measures, numbers.indexOf(state.quantity), (at) => change({ quantity: numbers[at] }));
    byId("measure").hidden = !measures[0];
    fill("low", showNumber(range[0]));
    fill("high", showNumber(range[1]));
    control("automatic").disabled = !state.limits[state.quantity]?.some((limit) => limit !== null);
  };
}

/** The cut through a point that opens the body towards the eye.
 * @param {number} axis @param {number} offset @param {Vector} eye @returns {Plane} */
export function cutFacing(axis, offset, eye) {
  return { axis, offset, sign: eye[axis] < 0 ? -1 : 1 };
}

/** The same as `makePickers`, for the edges, the deformation, the cut and the blocks.
 * @param {MeshDescription} mesh @param {Source} source @param {State} state @param {Change} change
 * @param {import("./camera.js").Camera} camera */
export function makeOptions(mesh, source, state, change, camera) {
  const { low, high, displacements } = mesh;
  const between = (/** @type {number} */ axis, /** @type {number} */ share) =>
    low[axis] + share * (high[axis] - low[axis]);
  const moveCut = (/** @type {Partial<Plane>} */ changes) =>
    change({ cut: state.cut && { ...state.cut, ...changes } });
  byId("edges").onchange = () => change({ edges: control("edges").checked });
  onNumber("scale", (scale) => change({ scale: scale ?? 1 }));
  byId("exaggerate").onclick = async () => {
    const { xyz, factor } = displacements[state.deformed];
    const scales = await Promise.all(xyz.map((quantity) => source.scale(quantity)));
    const most = factor * Math.max(...scales.flatMap((x) => [x.high ?? 0, -(x.low ?? 0)]));
    const size = Math.max(...low.map((x, axis) => high[axis] - x));
    change({ scale: most > 0 ? Number(((0.1 * size) / most).toPrecision(2)) : 1 });
  };
  const startCut = (/** @type {number | undefined} */ axis) =>
    change({ cut: axis === undefined ? null : cutFacing(axis, between(axis, 0.5), camera.frame[2]) });
  control("cut-place").max = String(CUT_STEPS);
  byId("cut-place").oninput = () =>
    moveCut({ offset: between(state.cut?.axis ?? 0, control("cut-place").valueAsNumber / CUT_STEPS) });
  onNumber("cut-offset", (offset) => moveCut(offset === null ? {} : { offset }));
  byId("flip").onclick = () => moveCut({ sign: -(state.cut?.sign ?? 1) });
  const boxes = mesh.blocks.map(([number, name]) => {
    const box = /** @type {HTMLInputElement} */ (make("input", { type: "checkbox" }));
    box.onchange = () => change({ hidden: boxes.filter((x) => !x.box.checked).map((x) => x.number) });
    byId("block-list").append(make("label", {}, box, name));
    return { box, number };
  });
  byId("all-blocks").onchange = () =>
    change({ hidden: control("all-blocks").checked ? [] : boxes.map((x) => x.number) });
  byId("blocks").hidden = boxes.length < 2;
  byId("deformation").hidden = !displacements.length;
  const cutAxes = [0, 1, 2].filter((axis) => high[axis] > low[axis] && (mesh.camera || axis < 2));
  const cutNames = ["none", ...cutAxes.map((axis) => "xyz"[axis])];
  const displacementNames = ["none", ...displacements.map(({ name }) => name)];

  return () => {
    const { cut, hidden } = state;
    control("edges").checked = !!state.edges;
    offer("deformed", displacementNames, state.deformed, (deformed) => change({ deformed }), -1);
    byId("scaling").hidden = state.deformed < 0;
    fill("scale", showNumber(state.scale));
    offer("cut", cutNames, cutAxes.indexOf(cut?.axis ?? -1), (at) => startCut(cutAxes[at]), -1);
    byId("cutting").hidden = byId("cut-place").hidden = !cut;
    if (cut) {
      control("cut-place").valueAsNumber =
        (CUT_STEPS * (cut.offset - low[cut.axis])) / (high[cut.axis] - low[cut.axis]) || 0;
      fill("cut-offset", showNumber(cut.offset));
      byId("cut-unit").textContent = mesh.unit;
    }
    for (const { box, number } of boxes) box.checked = !hidden.includes(number);
    control("all-blocks").checked = !hidden.length;
    control("all-blocks").indeterminate = hidden.length % boxes.length > 0;
  };
}
