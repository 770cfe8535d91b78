// The pickers of the field, and the options of the picture.

import { byId, control, fill, make, offer, onNumber } from "./dom.js";
import { showNumber } from "./format.js";

/** How many places the slider of a cut has, beside its first. */
const CUT_STEPS = 200;

/** Wires the pickers up, and gives the function that shows the state in them.
 * @param {Description} description @param {State} state @param {Change} change */
export function makePickers({ quantities }, state, change) {
  const fields = [...new Set(quantities.map(({ field }) => field).filter(Boolean))];
  const numbersOf = (/** @type {string} */ name) =>
    quantities.flatMap(({ field }, at) => (field === name ? [at] : []));
  byId("field").onchange = () => change({ quantity: numbersOf(fields[Number(control("field").value)])[0] });
  byId("measure").onchange = () => change({ quantity: Number(control("measure").value) });
  ["low", "high"].forEach((id, end) => {
    onNumber(id, (number) => {
      const limits = (state.limits[state.quantity] ?? [null, null]).with(end, number);
      change({ limits: { ...state.limits, [state.quantity]: limits } });
    });
  });
  byId("automatic").onclick = () => change({ limits: { ...state.limits, [state.quantity]: [null, null] } });
  byId("copy").onclick = () => {
    getSelection()?.selectAllChildren(byId("code"));
    document.execCommand("copy"); // the newer call is refused in frames and files
  };
  return (/** @type {number[]} */ range) => {
    const { field } = quantities[state.quantity];
    const measures = numbersOf(field).map((number) => [String(number), quantities[number].measure]);
    offer(
      "field",
      fields.map((name, at) => [String(at), name]),
      String(fields.indexOf(field)),
    );
    offer("measure", measures, String(state.quantity));
    byId("measure").hidden = !measures[0][1];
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
  byId("deformed").onchange = () => change({ deformed: Number(control("deformed").value) });
  onNumber("scale", (scale) => change({ scale: scale ?? 1 }));
  byId("exaggerate").onclick = async () => {
    const { xyz, factor } = displacements[state.deformed];
    const scales = await Promise.all(xyz.map((quantity) => source.scale(quantity)));
    const most = factor * Math.max(...scales.flatMap((x) => [x.high ?? 0, -(x.low ?? 0)]));
    const size = Math.max(...low.map((x, axis) => high[axis] - x));
    change({ scale: most > 0 ? Number(((0.1 * size) / most).toPrecision(2)) : 1 });
  };
  byId("cut").onchange = () => {
    const axis = Number(control("cut").value);
    change({ cut: axis < 0 ? null : cutFacing(axis, between(axis, 0.5), camera.frame[2]) });
  };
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
  const cuts = [..."xyz"].flatMap((name, axis) =>
    high[axis] - low[axis] > 0 && (mesh.camera || axis < 2) ? [[String(axis), name]] : [],
  );

  return () => {
    const { cut, hidden } = state;
    control("edges").checked = !!state.edges;
    offer(
      "deformed",
      [["-1", "none"], ...displacements.map(({ name }, at) => [String(at), name])],
      String(state.deformed),
    );
    byId("scaling").hidden = state.deformed < 0;
    fill("scale", showNumber(state.scale));
    offer("cut", [["-1", "none"], ...cuts], String(cut?.axis ?? -1));
    byId("cutting").hidden = byId("cut-place").hidden = !cut;
    if (cut) {
      control("cut-place").valueAsNumber =
        (CUT_STEPS * (cut.offset - low[cut.axis])) / (high[cut.axis] - low[cut.axis]) || 0;
      fill("cut-offset", showNumber(cut.offset));
      byId("cut-unit").textContent = mesh.unit;
    }
    for (const { box, number } of boxes) box.checked = !hidden.includes(number);
    Object.assign(control("all-blocks"), {
      checked: !hidden.length,
      indeterminate: hidden.length % boxes.length > 0,
    });
  };
}
