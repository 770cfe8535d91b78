// Turns patches into vertices, and interpolates nodal numbers at those vertices.

/** The vertices of a patch. `weights` has `runs` equal groups of rows, such as one per side, to choose from.
 * @param {Patch} patch @param {Kind} kind @param {Numbers} weights @param {number} runs
 * @param {(member: number, run: number) => boolean} isChosen @returns {Piece} */
function pieceOf(patch, kind, weights, runs, isChosen) {
  const length = weights.length / patch.width / runs;
  const owners = new Int32Array(patch.elements.length * runs * length);
  const rows = new Int32Array(owners.length);
  let count = 0;
  for (let member = 0; member < patch.elements.length; member++) {
    for (let run = 0; run < runs; run++) {
      if (!isChosen(member, run)) continue;
      for (let row = run * length; row < (run + 1) * length; row++) {
        owners[count] = member;
        rows[count++] = row;
      }
    }
  }
  return { patch, kind, weights, owners: owners.subarray(0, count), rows: rows.subarray(0, count) };
}

/** @param {Patch} patch @param {Set<number>} hidden @param {boolean} hasEdges @returns {Piece[]} */
export function piecesOf(patch, hidden, hasEdges) {
  const { dimension, blocks, creases, lines } = patch;
  const isShown = (/** @type {number} */ member) => !hidden.has(blocks[member]);
  const kind = /** @type {const} */ (["points", "bars", "faces"])[dimension];
  const pieces = [pieceOf(patch, kind, patch.weights, 1, isShown)];
  const sides = creases.length / blocks.length;
  if (sides) {
    /** @param {number} face @param {number} side */
    const isOutline = (face, side) => !!creases[side * blocks.length + face] && isShown(face);
    pieces.push(pieceOf(patch, "outline", lines, sides, isOutline));
    if (hasEdges) pieces.push(pieceOf(patch, "edges", lines, sides, isShown));
  }
  return pieces;
}

/** Interpolates into every `step`th entry of `into`. A NaN spoils only vertices where it has weight.
 * @param {Piece} piece @param {Numbers} nodal @param {Float32Array} into */
export function interpolate({ patch: { width }, owners, rows, weights }, nodal, into, first = 0, step = 1) {
  for (let vertex = 0; vertex < owners.length; vertex++) {
    const [row, own] = [rows[vertex] * width, owners[vertex] * width];
    let sum = 0;
    for (let node = 0; node < width; node++) {
      const weight = weights[row + node];
      if (weight > 1e-12 || weight < -1e-12) sum += weight * nodal[own + node];
    }
    into[first + step * vertex] = sum;
  }
  return into;
}

/** @param {Piece} piece @param {Numbers[]} xyz */
export function positionsOf(piece, xyz) {
  const positions = new Float32Array(3 * piece.owners.length);
  for (const axis of [0, 1, 2]) interpolate(piece, xyz[axis], positions, axis, 3);
  return positions;
}

/** The rows of a quantity that a patch needs. @param {Patch} patch @param {On} on @param {number} localNodes */
export function rowsOf({ nodes, elements, places, width }, on, localNodes) {
  if (on === "local_node")
    return nodes.map((_, at) => elements[Math.floor(at / width)] * localNodes + places[at]);
  return on === "node" ? nodes : elements;
}

/** The point with the given weights on the vertices from `first` on.
 * @param {Piece} piece @param {number} first @param {number[]} shares @returns {Spot} */
export function spotIn({ patch, owners, rows, weights }, first, shares) {
  const [member, { width }] = [owners[first], patch];
  const nodes = [...patch.nodes.subarray(member * width, (member + 1) * width)];
  return {
    element: patch.elements[member],
    block: patch.blocks[member],
    nodes,
    places: [...patch.places.subarray(member * width, (member + 1) * width)],
    weights: nodes.map((_, node) =>
      shares.reduce((sum, share, at) => sum + share * weights[rows[first + at] * width + node], 0),
    ),
  };
}
