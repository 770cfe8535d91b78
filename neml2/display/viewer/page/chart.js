// One curve, with a dot at the entry that the sliders have chosen.

import { byId, make } from "./dom.js";
import { showNumber, ticksBetween } from "./format.js";

/** @typedef {{title: string, values: ArrayLike<number>, names?: string[]}} Series `names` label 0, 1, 2... */

/** The ticks for a series, and a function that gives a number's position along the scale, from 0 to 1.
 * @param {Series} series @param {number} count */
function scaleFor({ values, names }, count) {
  const finite = Array.from(values).filter(Number.isFinite);
  const low = finite.reduce((a, b) => Math.min(a, b), finite[0] ?? 0);
  const high = finite.reduce((a, b) => Math.max(a, b), low);
  const isConstant = !(high - low > 1e-12 * Math.abs(high));
  const ticks = ticksBetween(low, isConstant ? low : high, count).filter((x) => !names || x in names);
  return {
    ticks: ticks.map((at) => ({ at, text: names?.[at].slice(0, 16) ?? showNumber(at, isConstant ? 6 : 12) })),
    share: (/** @type {number} */ x) => (isConstant ? 0.5 + 0 * x : 0.02 + (0.96 * (x - low)) / (high - low)),
  };
}

/** @param {Series} x @param {Series} y @param {number} entry @param {(entry: number) => void} choose */
export function showChart(x, y, entry, choose) {
  const chart = byId("chart");
  const { width, height } = chart.getBoundingClientRect();
  const up = scaleFor(y, height / 60);
  const left = 14 + 6.5 * Math.max(3, ...up.ticks.map(({ text }) => text.length));
  const [right, top, bottom] = [width - 16, 24, height - 38];
  const across = scaleFor(x, (right - left) / (x.names ? 130 : 80));
  const toX = (/** @type {number} */ value) => left + across.share(value) * (right - left);
  const toY = (/** @type {number} */ value) => bottom - up.share(value) * (bottom - top);
  const points = Array.from(y.values, (value, at) => [toX(x.values[at]), toY(value)]);
  const isDrawn = (/** @type {number} */ at) => Number.isFinite(points[at]?.[0] + points[at]?.[1]);
  const steps = points.map(([a, b], at) =>
    isDrawn(at) ? `${isDrawn(at - 1) && !x.names ? "L" : "M"}${a.toFixed(1)} ${b.toFixed(1)}h0` : "",
  );
  const dots = points.length <= 60 || x.names ? steps.join("").replaceAll("L", "M") : "";
  const grid = [
    ...up.ticks.map(({ at }) => `M${left} ${toY(at)}H${right}`),
    ...across.ticks.map(({ at }) => `M${toX(at)} ${top}V${bottom}`),
  ];
  /** @param {number} x @param {number} y @param {string} text */
  const label = (x, y, text, anchor = "middle") => make("text", { x, y, "text-anchor": anchor }, text);
  chart.replaceChildren(
    make("path", { class: "grid", d: grid.join("") }),
    ...up.ticks.map(({ at, text }) => label(left - 6, toY(at) + 4, text, "end")),
    ...across.ticks.map(({ at, text }) => label(toX(at), bottom + 15, text)),
    make("text", { class: "title", x: 0, y: 12 }, y.title),
    make("text", { class: "title", x: (left + right) / 2, y: height - 5, "text-anchor": "middle" }, x.title),
    make("path", { class: "curve", d: steps.join("") }),
    make("path", { class: "curve dots", d: dots }),
    ...(isDrawn(entry) ? [make("circle", { cx: points[entry][0], cy: points[entry][1], r: 5 })] : []),
  );
  chart.onclick = ({ clientX, clientY }) => {
    const corner = chart.getBoundingClientRect();
    const [clickX, clickY] = [clientX - corner.left, clientY - corner.top];
    const distances = points.map(([a, b]) => Math.hypot(a - clickX, b - clickY) || Infinity);
    choose(distances.indexOf(distances.reduce((a, b) => Math.min(a, b))));
  };
}
