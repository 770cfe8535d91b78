// The picked entry: its id, place and value, its curve, and the Python that selects it.

import { showChart } from "./chart.js";
import { byId, make, offer } from "./dom.js";
import { showNumber, showSelection, showValue, titleOf, withUnit } from "./format.js";
import { nearestNode } from "./pick.js";

/**
 * The rows at which a spot has the numbers of a quantity: its own, and that of its node or element.
 * @param {Spot | null} spot @param {On} on @param {number} localNodes
 */
function rowsAt(spot, on, localNodes) {
  if (!on) return { row: 0, owner: 0, place: 0 };
  if (!spot || (on !== "node" && spot.element < 0)) return null;
  const [node, place] = [spot.nodes[nearestNode(spot)], spot.places[nearestNode(spot)]];
  const owner = on === "node" ? node : spot.element;
  return { row: on === "local_node" ? owner * localNodes + place : owner, owner, place };
}

/** @param {Description} description @param {Source} source @param {State} state @param {Scale} scale @param {Change} change */
export async function showReadout(description, source, state, scale, change) {
  const { axes, quantities, mesh } = description;
  const quantity = quantities[state.quantity];
  const { on } = quantity;
  const rows = rowsAt(state.picked, on, mesh?.localNodes ?? 0);
  byId("hint").hidden = !!rows;
  byId("picked").hidden = !rows;
  if (!rows) return;
  /** @param {number} number @param {number} row @param {number} [whole] an axis to take all of */
  const take = (number, row, whole) =>
    source.take(
      number,
      quantities[number].axes.map((x) => (x === whole ? null : state.at[x])),
      Int32Array.of(row),
    );

  const picks = quantity.axes.map((number) => {
    const [{ name, byLabel, numbers, texts }, entry] = [axes[number], state.at[number]];
    return { name, byLabel, key: (byLabel ? (numbers ?? texts)?.[entry] : undefined) ?? entry };
  });
  /** @type {Record<string, string>} */
  const facts = {};
  if (on && mesh) {
    const name = on === "node" ? on : "element";
    const { xyz, id } = mesh.places[name];
    const [[number], ...place] = await Promise.all([id, ...xyz].map((x) => take(x, rows.owner)));
    const key = (await source.scale(id)).labels?.[number] ?? number;
    picks.push({ name, key, byLabel: true });
    facts[name] = String(key);
    if (on === "local_node") {
      picks.push({ name: on, key: rows.place, byLabel: false });
      facts["local node"] = String(rows.place + 1);
    }
    const size = Math.max(...mesh.low.map((low, axis) => mesh.high[axis] - low));
    const coordinates = place.map(([x]) => showNumber(Math.abs(x) < 1e-12 * size ? 0 : x));
    facts[name === "node" ? "position" : "centroid"] = `(${coordinates.join(", ")}) ${mesh.unit}`.trim();
  }
  facts.value = showValue(scale, (await take(state.quantity, rows.row))[0]);
  byId("facts").replaceChildren(
    ...Object.entries(facts).flatMap(([name, text]) => [
      make("dt", {}, name),
      make("dd", { "data-fact": name }, text),
    ]),
  );
  const calls = showSelection(quantity.code, picks).split(/(?=\.i?sel\()/);
  byId("code").replaceChildren(...calls.flatMap((call) => [call, make("wbr")]));

  const choices = abscissas(description, state.quantity);
  const isChosen = (/** @type {typeof choices[0]} */ x) =>
    x.quantity === state.against.quantity && (x.quantity !== undefined || x.axis === state.against.axis);
  const chosen = choices.find(isChosen) ?? choices[0];
  byId("history").hidden = !chosen || !!scale.isColour;
  if (byId("history").hidden) return;
  offer(
    "against",
    choices.map(({ title }, at) => [String(at), title]),
    String(choices.indexOf(chosen)),
  );
  byId("against").onchange = (event) =>
    change({ against: choices[Number(/** @type {HTMLSelectElement} */ (event.target).value)] });
  const { name, unit, size, numbers, texts } = axes[chosen.axis];
  /** @type {import("./chart.js").Series} */
  let x = { title: withUnit(name, unit), values: numbers ?? [...Array(size).keys()], names: texts };
  if (chosen.quantity !== undefined) {
    const { unit, labels } = await source.scale(chosen.quantity);
    const values = await take(chosen.quantity, quantities[chosen.quantity].on ? rows.row : 0, chosen.axis);
    x = { title: withUnit(chosen.title, unit), values, names: labels };
  }
  const values = await take(state.quantity, rows.row, chosen.axis);
  const y = { title: withUnit(titleOf(quantity), scale.unit), values, names: scale.labels };
  showChart(x, y, state.at[chosen.axis], (entry) => change({ at: state.at.with(chosen.axis, entry) }));
}

/**
 * What a quantity's curve can be drawn against: its axes, time first, and other quantities along the first.
 * @param {Description} description @param {number} number
 * @returns {{title: string, axis: number, quantity?: number}[]}
 */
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
