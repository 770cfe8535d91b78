// Turns the state into layers to draw, and asks the source only for what has changed.

import { GAP, shadesOf } from "./colours.js";
import { cutThrough, rimOf } from "./cut.js";
import { interpolate, piecesOf, positionsOf, rowsOf } from "./pieces.js";

/** With more faces than this, the edges are off at first. */
const MOST_WITH_EDGES = 20000;
/** A cut lies this fraction of the mesh's size behind its plane, so that faces in the plane do not flicker. */
const NUDGE = 2e-6;

/** A cache of one result, which is recomputed when its key changes. @template T */
function cached() {
  /** @type {{key: string, result: T} | undefined} */
  let last;
  return async (/** @type {unknown} */ given, /** @type {() => Promise<T>} */ compute) => {
    const key = JSON.stringify(given);
    if (last?.key !== key) last = { key, result: await compute() };
    return last.result;
  };
}

/** Positions are centred on the mesh and divided by its size, since WebGL has single precision. */
export class Scene {
  /** @param {Description} description @param {MeshDescription} mesh @param {Source} source */
  constructor(description, mesh, source) {
    this.description = description;
    this.mesh = mesh;
    this.source = source;
    this.middle = mesh.low.map((low, axis) => (low + mesh.high[axis]) / 2);
    this.size = Math.hypot(...mesh.low.map((low, axis) => mesh.high[axis] - low)) || 1;
    /** @type {ReturnType<typeof cached<Patch[]>>} */
    this.patches = cached();
    /** @type {ReturnType<typeof cached<Piece[][]>>} */
    this.pieces = cached();
    /** @type {ReturnType<typeof cached<Layer[]>>} */
    this.outside = cached();
    /** @type {ReturnType<typeof cached<Layer[]>>} */
    this.cap = cached();
  }

  /** @param {State} state @param {number} quantity */
  indexOf(state, quantity) {
    return this.description.quantities[quantity].axes.map((axis) => state.at[axis]);
  }

  /** The terms of each nodal coordinate: position plus displacement. @param {State} state @returns {Term[][]} */
  terms(state) {
    const moved = this.mesh.displacements[state.deformed];
    const parts = [{ xyz: this.mesh.places.node.xyz, factor: 1 }];
    if (moved) parts.push({ xyz: moved.xyz, factor: moved.factor * state.scale });
    return [0, 1, 2].map((axis) =>
      parts.map(({ xyz, factor }) => ({
        quantity: xyz[axis],
        index: this.indexOf(state, xyz[axis]),
        factor,
      })),
    );
  }

  /** The three coordinates of some nodes. @param {State} state @param {Int32Array} nodes */
  coordinates(state, nodes) {
    const along = this.terms(state).map(async (terms, axis) => {
      const parts = await Promise.all(terms.map((x) => this.source.take(x.quantity, x.index, nodes)));
      const sums = new Float64Array(nodes.length).fill(-this.middle[axis] / this.size);
      parts.forEach((part, at) => {
        const factor = terms[at].factor / this.size;
        for (let i = 0; i < sums.length; i++) sums[i] += factor * part[i];
      });
      return sums;
    });
    return Promise.all(along);
  }

  /** The cut as it is drawn. @param {State} state */
  plane({ cut }) {
    return cut && { ...cut, offset: (cut.offset - this.middle[cut.axis]) / this.size - cut.sign * NUDGE };
  }

  /** @param {State} state @param {Scale} scale @param {number[]} range */
  async layers(state, scale, range) {
    const patches = await this.patches(state.hidden, () => this.source.faces(state.hidden));
    state.edges ??= patches.reduce((sum, patch) => sum + patch.elements.length, 0) <= MOST_WITH_EDGES;
    const { hidden, edges, cut } = state;
    const pieces = await this.pieces([hidden, edges], async () =>
      patches.map((patch) => piecesOf(patch, new Set(hidden), edges)),
    );
    const key = [hidden, edges, this.terms(state)];
    const outside = await this.outside(key, async () => {
      const all = await Promise.all(patches.map((patch) => this.coordinates(state, patch.nodes)));
      return pieces.flatMap((own, at) => own.map((piece) => layerOf(piece, all[at], true)));
    });
    const cap = await this.cap([key, cut], () => this.cutLayers(state, outside));
    return Promise.all([...outside, ...cap].map((layer) => this.painted(layer, state, scale, range)));
  }

  /** @param {State} state @param {Layer[]} outside @returns {Promise<Layer[]>} */
  async cutLayers(state, outside) {
    const plane = this.plane(state);
    if (!plane || !state.cut) return [];
    const solids = await this.source.solids(state.hidden, this.terms(state)[plane.axis], state.cut.offset);
    const caps = solids.map(async (patch) => {
      const xyz = await this.coordinates(state, patch.nodes);
      const pieces = cutThrough(patch, xyz[plane.axis], plane, this.mesh.polygons, new Set(state.hidden));
      return pieces.filter(({ kind }) => state.edges || kind === "faces").map((x) => layerOf(x, xyz, false));
    });
    /** @type {Layer[]} */
    const rims = outside
      .filter(({ kind }) => kind === "faces")
      .map(({ positions }) => ({ kind: "outline", positions: rimOf(positions, plane), isClipped: false }));
    return [...(await Promise.all(caps)).flat(), ...rims];
  }

  /** @param {Layer} layer @param {State} state @param {Scale} scale @param {number[]} range */
  async painted(layer, state, scale, range) {
    const { piece, kind } = layer;
    if (!piece || kind === "edges" || kind === "outline") return layer;
    const { on } = this.description.quantities[state.quantity];
    const rows = rowsOf(piece.patch, on, this.mesh.localNodes);
    const values = await this.source.take(state.quantity, this.indexOf(state, state.quantity), rows);
    const shades = shadesOf(values, scale, range);
    const paint = new Float32Array(piece.owners.length);
    if (on !== "element") interpolate(piece, shades, paint);
    for (let vertex = 0; vertex < paint.length; vertex++) {
      const shade = on === "element" ? shades[piece.owners[vertex]] : paint[vertex];
      paint[vertex] = Number.isNaN(shade) ? GAP : shade;
    }
    return { ...layer, paint };
  }
}

/** @param {Piece} piece @param {Numbers[]} xyz @param {boolean} isClipped @returns {Layer} */
function layerOf(piece, xyz, isClipped) {
  return { kind: piece.kind, piece, positions: positionsOf(piece, xyz), isClipped };
}
