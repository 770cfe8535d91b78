// Holds the state, and brings the page up to date whenever it changes.

import { paletteOf, rangeOf, showKey } from "./colours.js";
import { cutFacing, makeOptions, makePickers } from "./controls.js";
import { byId, control, fitIn } from "./dom.js";
import { titleOf, withUnit } from "./format.js";
import { nearestNode } from "./pick.js";
import { showReadout } from "./readout.js";
import { Scene } from "./scene.js";
import { makeSliders } from "./sliders.js";
import { openData } from "./source.js";
import { Stage } from "./stage.js";

const { description, source } = await openData(byId("data").textContent ?? "");
const { axes, quantities, mesh, start } = description;

/** It starts at the last time, since the first is usually unloaded. @type {State} */
const state = {
  quantity: start.quantity,
  at: axes.map(({ name, size }) => (["time", "step"].includes(name) ? size - 1 : 0)),
  limits: { [start.quantity]: start.limits },
  hidden: [],
  edges: null,
  deformed: start.deformed,
  scale: start.scale,
  cut: null,
  picked: null,
  against: {},
};

/** @type {Promise<void> | null} */
let updating = null;
let isStale = false;

/** Changes that come while the page is busy are drawn together. @type {Change} */
function change(changes) {
  Object.assign(state, changes);
  isStale = true;
  document.body.ariaBusy = "true";
  updating ??= (async () => {
    await null; // let the event that made the change finish first
    while (isStale) {
      isStale = false;
      await update({ ...state }).catch((error) => tell(error.message));
    }
    updating = null;
    document.body.ariaBusy = "false";
  })();
  return updating;
}

/** @param {string} message */
function tell(message) {
  byId("message").textContent = message;
}

const scene = mesh && new Scene(description, mesh, source);
const stage = mesh && new Stage(mesh.camera, change);
const showPickers = makePickers(description, state, change);
const showSliders = makeSliders(axes, state, change);
const showOptions = mesh && stage && makeOptions(mesh, source, state, change, stage.camera);

/** @param {State} now a copy, since the state may change while the kernel answers */
async function update(now) {
  const quantity = quantities[now.quantity];
  const scale = await source.scale(now.quantity);
  const range = rangeOf(scale, now.limits[now.quantity]);
  const palette = paletteOf(description, range);
  const isDrawn = !!(scene && stage && quantity.on);
  const terms = isDrawn ? scene.terms(now)[0] : [];
  const moving = terms.flatMap((term) => quantities[term.quantity].axes);
  const layers = isDrawn ? await scene.layers(now, scale, range) : undefined;
  const marker = layers && now.picked && (await markerOf(now, now.picked));
  state.edges ??= now.edges;

  // From here on the picture, its title and its sliders change together.
  document.title = titleOf(quantity);
  document.body.classList.toggle("curves", !isDrawn);
  tell(scale.error ?? (range[0] > range[1] ? "The lower end of the colour scale lies above the upper." : ""));
  byId("title").textContent = withUnit(titleOf(quantity), scale.unit);
  byId("caption").textContent = quantity.caption;
  control("peak").disabled = control("least").disabled = !scale.extremes.length;
  showPickers(range);
  showSliders([...quantity.axes, ...moving], now.at);
  showOptions?.();
  showKey(scale, range, palette);
  const readout = showReadout(description, source, now, scale, change);
  const look = { palette, isFlat: quantity.on === "element", isPacked: !!(scale.labels || scale.isColour) };
  if (layers) stage?.show({ layers, plane: scene?.plane(now) ?? null, ...look }, marker ?? null);
  await readout;
}

/** Where the nodes of a spot are now. @param {State} now @param {Spot} spot */
async function pointsOf(now, spot) {
  const xyz = (await scene?.coordinates(now, Int32Array.from(spot.nodes))) ?? [];
  return spot.nodes.map((_, node) => xyz.map((along) => along[node]));
}

/** A nodal field's marker is on the nearest node. @param {State} now @param {Spot} spot */
async function markerOf(now, spot) {
  const points = await pointsOf(now, spot);
  if (quantities[now.quantity].on !== "element") return points[nearestNode(spot)];
  return [0, 1, 2].map((axis) => points.reduce((sum, x, node) => sum + spot.weights[node] * x[axis], 0));
}

/** Goes to the minimum (0) or maximum (1), and cuts the body open if that is hidden. @param {number} which */
async function goToExtreme(which) {
  const { index, spot } = (await source.scale(state.quantity)).extremes[which];
  const own = quantities[state.quantity].axes;
  const at = state.at.map((entry, axis) => index[own.indexOf(axis)] ?? entry);
  await change({ at, picked: spot, hidden: state.hidden.filter((block) => block !== spot?.block) });
  if (!spot || !scene || !stage?.marker) return;
  const { marker, camera } = stage;
  document.body.ariaBusy = "true";
  const points = quantities[state.quantity].on === "element" ? await pointsOf(state, spot) : [marker];
  const sizes = camera.frame[2].map(Math.abs);
  const axis = sizes.indexOf(Math.max(...sizes));
  const cut = cutFacing(axis, scene.middle[axis] + scene.size * marker[axis], camera.frame[2]);
  stage.findMarker();
  const isShown = () => points.some((point) => stage.shows(point));
  if (!isShown()) await change({ cut: null });
  await change(isShown() || stage.isPlane ? {} : { cut });
}

byId("least").onclick = () => goToExtreme(0);
byId("peak").onclick = () => goToExtreme(1);
fitIn(() => change({}));
