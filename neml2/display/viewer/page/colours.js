// Maps numbers to shades, and shows the colour bar or the legend.

import { byId, make } from "./dom.js";
import { showNumber, ticksBetween } from "./format.js";

/** The shade for NaN, which WebGL may not preserve. It is so large that it survives interpolation. */
export const GAP = -1e30;
const FURTHEST = 1e6;
const MOST_SWATCHES = 60;

/** The ends of the colour scale. @param {Scale} scale @param {Limits} [limits] */
export function rangeOf({ low = 0, high = 0 }, limits = []) {
  return [limits[0] ?? low, limits[1] ?? high];
}

/** A scale centred on zero gets the diverging palette. @param {Description} description @param {number[]} range */
export function paletteOf({ palettes }, [low, high]) {
  return palettes[high > 0 && low === -high ? 1 : 0];
}

/** Each number's place on the scale, from 0 to 1, or for a label its colour as a 24-bit integer.
 * @param {Numbers} values @param {Scale} scale @param {number[]} range */
export function shadesOf(values, { colours, isColour }, [low, high]) {
  if (isColour) return values;
  const packed = colours?.map((colour) => Number.parseInt(colour.slice(1), 16));
  const noise = 1e-13 * Math.abs(high); // differences below this are round-off
  const isConstant = Math.abs(high - low) <= noise;
  const shades = new Float64Array(values.length);
  for (let i = 0; i < values.length; i++) {
    const place = isConstant && Math.abs(values[i] - low) <= noise ? 0.5 : (values[i] - low) / (high - low);
    shades[i] = packed ? packed[values[i]] : Math.max(-FURTHEST, Math.min(place, FURTHEST));
  }
  return shades;
}

/** The colour bar, or a legend. @param {Scale} scale @param {number[]} range @param {Uint8Array} palette */
export function showKey({ labels = [], colours = [], low: hasRange }, [low, high], palette) {
  const swatches = labels.slice(0, MOST_SWATCHES).map((label, at) => {
    const swatch = make("i");
    swatch.style.background = colours[at];
    return make("li", {}, swatch, label);
  });
  const more = labels.length - swatches.length;
  byId("legend").replaceChildren(...swatches, ...(more ? [make("li", {}, `and ${more} more`)] : []));
  byId("bar").hidden = hasRange === undefined;
  const canvas = /** @type {HTMLCanvasElement} */ (byId("palette"));
  const rgba = Uint8ClampedArray.from({ length: 1024 }, (_, i) => (i % 4 < 3 ? palette[i - (i >> 2)] : 255));
  canvas.getContext("2d")?.putImageData(new ImageData(rgba, 256), 0, 0);
  const ticks = ticksBetween(low, high, canvas.clientWidth / 90).map((tick) => {
    const mark = make("span", {}, showNumber(tick, 12));
    mark.style.left = `${(100 * (tick - low)) / (high - low)}%`;
    return mark;
  });
  byId("ticks").replaceChildren(...(high > low ? ticks : []));
}
