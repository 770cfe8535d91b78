// The picked entry: its id, place and value, its curve, and the Python that selects it.

import { showChart } from "./chart.js";
import { byId, make, offer } from "./dom.js";
import { showNumber, showSelection, showValue, titleOf, withUnit } from "./format.js";
import { nearestNode } from "./pick.js";

/** @typedef {{row: number, owner: number, place: number}} Rows `owner` is the node or element, `place` the local node */
/** @typedef {(quantity: number, row: number, whole?: number) => Promise<Numbers>} Take reads at the sliders' entries, or all along `whole` */
/** @typedef {{description: Description, source: Source, state: State, scale: Scale, rows: Rows, take: Take}} Picked */

/** @param {Spot | null} spot @param {On} on @param {number} localNodes @returns {Rows | null} */
function rowsAt(spot, on, localNodes) {
  if (!on) return { row: 0, owner: 0, place: 0 };
  if (!spot || (on !== "node" && spot.element < 0)) return null;
  const [node, place] = [spot.nodes[nearestNode(spot)], spot.places[nearestNode(spot)]];
  const owner = on === "node" ? node : spot.element;
  return { row: on === "local_node" ? owner * localNodes + place : owner, owner, place };
}

/** @param {Description} description @param {Source} source @param {State} state @param {Scale} scale @param {Change} change */
export async function showReadout(description, source, state, scale, change) {
  const { quantities, mesh } = description;
  const rows = rowsAt(state.picked, quantities[state.quantity].on, mesh?.localNodes ?? 0);
  byId("hint").hidden = !!rows;
  byId("picked").hidden = !rows;
  if (!rows) return;
  /** @type {Take} */
  const take = (quantity, row, whole) => {
    const index = quantities[quantity].axes.map((axis) => (axis === whole ? null : state.at[axis]));
    return source.take(quantity, index, Int32Array.of(row));
  };
  const picked = { description, source, state, scale, rows, take };
  await showFacts(picked);
  await showHistory(picked, change);
}

/** @param {Picked} picked */
async function showFacts(picked) {
  const { description, state, scale, rows, take } = picked;
  const { axes, code } = description.quantities[state.quantity];
  const { facts, picks } = await placeOf(picked);
  facts.value = showValue(scale, (await take(state.quantity, rows.row))[0]);
  byId("facts").replaceChildren();
  for (const [name, text] of Object.entries(facts))
    byId("facts").append(make("dt", {}, name), make("dd", { "data-fact": name }, text));
  const sliders = axes.map((number) => {
    const [axis, entry] = [description.axes[number], state.at[number]];
    const labels = axis.byLabel ? (axis.numbers ?? axis.texts) : undefined;
    return { ...axis, key: labels?.[entry] ?? entry };
  });
  const parts = [code[0], ...showSelection([...sliders, ...picks]), code[1]];
  byId("code").replaceChildren(...parts.flatMap((part) => [part, make("wbr")]));
}

/** The id and the coordinates of the picked node or element, and the selectors that pick it in Python.
 * @param {Picked} picked @returns {Promise<{facts: Record<string, string>, picks: Selector[]}>} */
async function placeOf({ description: { quantities, mesh }, source, state, rows, take }) {
  const { on } = quantities[state.quantity];
  if (!on || !mesh) return { facts: {}, picks: [] };
  const name = on === "node" ? on : "element";
  const { xyz, id } = mesh.places[name];
  const [[number], ...place] = await Promise.all([id, ...xyz].map((x) => take(x, rows.owner)));
  const key = (await source.scale(id)).labels?.[number] ?? number;
  const facts = { [name]: String(key) };
  /** @type {Selector[]} */
  const picks = [{ name, key, byLabel: true, isKeyword: true }];
  if (on === "local_node") {
    facts["local node"] = String(rows.place + 1);
    picks.push({ name: on, key: rows.place, byLabel: false, isKeyword: true });
  }
  const size = Math.max(...mesh.low.map((low, axis) => mesh.high[axis] - low));
  const coordinates = place.map(([x]) => showNumber(Math.abs(x) < 1e-12 * size ? 0 : x));
  facts[on === "node" ? "position" : "centroid"] = `(${coordinates.join(", ")}) ${mesh.unit}`.trim();
  return { facts, picks };
}

/** @param {Picked} picked @param {Change} change */
async function showHistory({ description, source, state, scale, rows, take }, change) {
  const { axes, quantities } = description;
  const { axis, quantity } = state.against;
  const choices = abscissas(description, state.quantity);
  const chosen = choices.find((x) => x.quantity === quantity && x.axis === axis) ?? choices[0];
  byId("history").hidden = !chosen || !!scale.isColour;
  if (byId("history").hidden) return;
  const titles = choices.map(({ title }) => title);
  offer("against", titles, choices.indexOf(chosen), (at) => change({ against: choices[at] }));

  /** @param {number} number @param {Scale} scale */
  const series = async (number, { unit, labels }) => ({
    title: withUnit(titleOf(quantities[number]), unit),
    values: await take(number, quantities[number].on ? rows.row : 0, chosen.axis),
    names: labels,
  });
  const { name, unit, size, numbers, texts } = axes[chosen.axis];
  const x =
    chosen.quantity === undefined
      ? { title: withUnit(name, unit), values: numbers ?? [...Array(size).keys()], names: texts }
      : await series(chosen.quantity, await source.scale(chosen.quantity));
  const y = await series(state.quantity, scale);
  showChart(x, y, state.at[chosen.axis], (entry) => change({ at: state.at.with(chosen.axis, entry) }));
}

/** What a quantity's curve can be drawn against: its axes, time first, and other quantities along the first.
 * @param {Description} description @param {number} number
 * @returns {{title: string, axis: number, quantity?: number}[]} */
function abscissas({ axes, quantities }, number) {
  const own = quantities[number];
  const isTime = (/** @type {number} */ axis) => Number(["time", "step"].includes(axes[axis].name));
  const along = own.axes.filter((axis) => axes[axis].size > 1).sort((a, b) => isTime(b) - isTime(a));
  const others = quantities.flatMap((other, quantity) => {
    const fits = other.axes.includes(along[0]) && other.axes.every((axis) => own.axes.includes(axis));
    const isBeside = other.field && quantity !== number && (!other.on || other.on === own.on);
    return fits && isBeside ? [{ title: titleOf(other), axis: along[0], quantity }] : [];
  });
  return [...along.map((axis) => ({ title: axes[axis].name, axis })), ...others];
}
