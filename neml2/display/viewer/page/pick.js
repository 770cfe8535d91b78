// What lies under a pixel.

import { spotIn } from "./pieces.js";

/** How many pixels a click may miss a bar or a point by. */
const SLACK = 5;

/**
 * The nearest thing that is drawn at a pixel, and how near it is.
 * @param {Picture} picture @param {import("./camera.js").Camera} camera @param {number} x @param {number} y
 */
export function pickAt({ layers, plane }, camera, x, y) {
  /** @type {{spot: Spot, nearness: number} | null} */
  let best = null;
  for (const { kind, piece, positions, isClipped, paint } of layers) {
    if (!piece || !paint) continue;
    const count = kind === "faces" ? 3 : 2;
    for (let first = 0; 3 * first < positions.length; first += count) {
      const [a, b] = [camera.project(positions, 3 * first), camera.project(positions, 3 * first + 3)];
      const corners = count === 3 ? [a, b, camera.project(positions, 3 * first + 6)] : [a, b];
      const shares = count === 3 ? inTriangle(corners, x, y) : onSegment(corners, x, y);
      if (!shares) continue;
      const blend = (/** @type {(at: number) => number} */ of) =>
        shares.reduce((sum, share, at) => sum + share * of(at), 0);
      if (
        isClipped &&
        plane &&
        plane.sign * (blend((at) => positions[3 * (first + at) + plane.axis]) - plane.offset) > 0
      )
        continue;
      const nearness = blend((at) => corners[at][2]) + (count === 3 ? 0 : 1 / camera.zoom);
      if (!best || nearness >= best.nearness) best = { spot: spotIn(piece, first, shares), nearness };
    }
  }
  return best;
}

/** The corners' shares at a pixel, if it lies within. @param {Vector[]} corners @param {number} x @param {number} y */
function inTriangle([a, b, c], x, y) {
  const area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
  const second = ((x - a[0]) * (c[1] - a[1]) - (y - a[1]) * (c[0] - a[0])) / area;
  const third = ((b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0])) / area;
  return second >= -1e-6 && third >= -1e-6 && second + third <= 1 + 1e-6
    ? [1 - second - third, second, third]
    : null;
}

/** @param {Vector[]} ends @param {number} x @param {number} y */
function onSegment([a, b], x, y) {
  const [dx, dy] = [b[0] - a[0], b[1] - a[1]];
  const share = Math.max(0, Math.min(((x - a[0]) * dx + (y - a[1]) * dy) / (dx * dx + dy * dy) || 0, 1));
  return Math.hypot(a[0] + share * dx - x, a[1] + share * dy - y) <= SLACK ? [1 - share, share] : null;
}

/** The position of the node with most weight in a spot. @param {Spot} spot */
export function nearestNode({ weights }) {
  return weights.indexOf(Math.max(...weights));
}
