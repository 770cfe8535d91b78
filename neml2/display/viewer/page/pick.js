// Finds what is drawn at a pixel.

import { spotIn } from "./pieces.js";

/** How many pixels a click may miss a bar or a point by. */
const SLACK = 5;

/** The spot nearest to the eye at a pixel, and its depth towards the eye.
 * @param {Picture} picture @param {import("./camera.js").Camera} camera @param {number} x @param {number} y */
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
      const along = plane ? blend((at) => positions[3 * (first + at) + plane.axis]) : 0;
      if (isClipped && plane && plane.sign * (along - plane.offset) > 0) continue;
      const nearness = blend((at) => corners[at][2]) + (count === 3 ? 0 : 1 / camera.zoom);
      if (!best || nearness >= best.nearness) best = { spot: spotIn(piece, first, shares), nearness };
    }
  }
  return best;
}

/** A pixel's barycentric coordinates, if it is inside. @param {Vector[]} corners @param {number} x @param {number} y */
function inTriangle([a, b, c], x, y) {
  const area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
  const second = ((x - a[0]) * (c[1] - a[1]) - (y - a[1]) * (c[0] - a[0])) / area;
  const third = ((b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0])) / area;
  const shares = [1 - second - third, second, third];
  return shares[0] >= -1e-6 && second >= -1e-6 && third >= -1e-6 ? shares : null;
}

/** @param {Vector[]} ends @param {number} x @param {number} y */
function onSegment([a, b], x, y) {
  const [dx, dy] = [b[0] - a[0], b[1] - a[1]];
  const share = Math.max(0, Math.min(((x - a[0]) * dx + (y - a[1]) * dy) / (dx * dx + dy * dy) || 0, 1));
  return Math.hypot(a[0] + share * dx - x, a[1] + share * dy - y) <= SLACK ? [1 - share, share] : null;
}

/** The index of the node with the largest weight in a spot. @param {Spot} spot */
export function nearestNode({ weights }) {
  return weights.indexOf(Math.max(...weights));
}
