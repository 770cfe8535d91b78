// Cuts solids with a plane, by marching cubes. Python sends the same tables that its `section` uses.

/** The faces of the cut through some solids, and the edges of the elements in it.
 * @param {Patch} patch @param {Numbers} coordinates those of its nodes along the plane's axis
 * @param {Plane} plane @param {MeshDescription["polygons"]} polygons @param {Set<number>} hidden */
export function cutThrough(patch, coordinates, plane, polygons, hidden) {
  const { width, weights, walls } = patch;
  /** @type {number[]} */
  const found = [];
  /** @type {Record<"faces" | "edges", {owners: number[], rows: number[]}>} */
  const { faces, edges } = { faces: { owners: [], rows: [] }, edges: { owners: [], rows: [] } };
  const depths = new Float64Array(width);
  const corners = new Float64Array(8);
  for (let member = 0; member < patch.elements.length; member++) {
    let [low, high] = [Infinity, -Infinity];
    for (let node = 0; node < width; node++) {
      depths[node] = plane.sign * (plane.offset - coordinates[member * width + node]);
      [low, high] = [Math.min(low, depths[node]), Math.max(high, depths[node])];
    }
    // A curved element may bulge beyond its nodes.
    if (!(Math.max(low, -high) <= (high - low) / 4) || hidden.has(patch.blocks[member])) continue;
    for (let first = 0; first < walls.length; first += 8) {
      let behind = 0;
      for (let corner = 0; corner < 8; corner++) {
        const row = (first + corner) * width;
        corners[corner] = depths.reduce((sum, x, node) => sum + x * weights[row + node], 0);
        if (corners[corner] > 0) behind |= 1 << corner;
      }
      for (const polygon of polygons[behind]) {
        const start = found.length / width;
        const onWalls = polygon.map(([a, b]) => walls[first + a] & walls[first + b]);
        polygon.forEach(([a, b], at) => {
          const share = corners[a] / (corners[a] - corners[b]);
          const [from, to] = [(first + a) * width, (first + b) * width];
          for (let node = 0; node < width; node++)
            found.push((1 - share) * weights[from + node] + share * weights[to + node]);
          const next = (at + 1) % polygon.length;
          if (at > 0 && next > 0) add(faces, member, start, start + at, start + next);
          if (onWalls[at] & onWalls[next]) add(edges, member, start + at, start + next);
        });
      }
    }
  }
  const shares = Float64Array.from(found);
  return Object.entries({ faces, edges }).map(([kind, { owners, rows }]) => ({
    patch,
    kind: /** @type {Kind} */ (kind),
    owners: Int32Array.from(owners),
    rows: Int32Array.from(rows),
    weights: shares,
  }));
}

/** @param {{owners: number[], rows: number[]}} vertices @param {number} owner @param {number[]} rows */
function add(vertices, owner, ...rows) {
  vertices.owners.push(...rows.map(() => owner));
  vertices.rows.push(...rows);
}

/** The segments in which a plane meets some triangles. @param {Float32Array} positions @param {Plane} plane */
export function rimOf(positions, { axis, offset }) {
  const ends = [];
  for (let first = 0; first < positions.length; first += 9) {
    const count = ends.length;
    for (let corner = 0; corner < 3; corner++) {
      const [a, b] = [first + 3 * corner, first + 3 * ((corner + 1) % 3)];
      const [from, to] = [positions[a + axis] - offset, positions[b + axis] - offset];
      if (from > 0 === to > 0) continue;
      for (let k = 0; k < 3; k++)
        ends.push(positions[a + k] + ((positions[b + k] - positions[a + k]) * from) / (from - to));
    }
    if (ends.length !== count + 6) ends.length = count;
  }
  return Float32Array.from(ends);
}
