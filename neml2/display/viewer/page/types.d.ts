// What Python sends, and what the modules hand to each other. Only the type checker reads this file.

type Numbers = Float32Array | Float64Array;
type Vector = number[];
type On = "node" | "element" | "local_node" | null;

/** An axis with a slider. `byLabel` says whether `sel` finds one entry by its label,
 * and `isKeyword` whether `sel` takes its name as a keyword. */
type Axis = {
  name: string;
  size: number;
  unit: string;
  byLabel: boolean;
  isKeyword: boolean;
  numbers?: Numbers;
  texts?: string[];
};

/** A component or measure of a field: one number for each entry of its axes, and each row of the mesh. */
type Quantity = {
  field: string;
  measure: string;
  code: [string, string];
  caption: string;
  on: On;
  axes: number[];
};

/** One argument of `sel` or `isel`. */
type Selector = { name: string; key: string | number; byLabel: boolean; isKeyword: boolean };

/** A point in an element, as a weighted sum of some of its nodes. `places` are their local numbers. */
type Spot = { element: number; block: number; nodes: number[]; places: number[]; weights: number[] };

/** How to colour a quantity: by a range, by `labels` that its numbers index, or as RGB colours. */
type Scale = {
  unit: string;
  low?: number;
  high?: number;
  labels?: string[];
  colours?: string[];
  isColour?: boolean;
  isWhole?: boolean;
  extremes: { index: number[]; spot: Spot | null }[];
  error?: string;
};

type MeshDescription = {
  unit: string;
  low: Vector;
  high: Vector;
  camera: Vector[] | null;
  localNodes: number;
  blocks: [number, string][];
  places: Record<"node" | "element", { xyz: number[]; id: number }>;
  displacements: { name: string; xyz: number[]; factor: number }[];
  polygons: [number, number][][][];
};

type Description = {
  axes: Axis[];
  quantities: Quantity[];
  palettes: Uint8Array[];
  start: { quantity: number; deformed: number; scale: number; limits: Limits };
  mesh?: MeshDescription;
};

/** Faces, bars, points or solids of one type, with `width` nodes each. */
type Patch = {
  dimension: number;
  width: number;
  nodes: Int32Array;
  elements: Int32Array;
  places: Uint8Array;
  blocks: Int32Array;
  /** The shape functions at each corner of the triangles, segments or cubes that subdivide a member. */
  weights: Numbers;
  /** Of faces: the same for the segments along their sides, and which sides are creases. */
  lines: Numbers;
  creases: Uint8Array;
  /** Of solids: for each corner of a cube, a bit for each face of the element that it lies on. */
  walls: Uint8Array;
};

/** Vertices. Each lies in the member `owners[i]` of the patch, at the row `rows[i]` of `weights`. */
type Piece = { patch: Patch; kind: Kind; owners: Int32Array; rows: Int32Array; weights: Numbers };
type Kind = "points" | "bars" | "faces" | "edges" | "outline";

/** Vertices as they are drawn. Lines have no `paint`, and those of a cut's outline no piece. */
type Layer = { kind: Kind; positions: Float32Array; isClipped: boolean; piece?: Piece; paint?: Float32Array };

/** Keeps the points whose coordinate `axis`, times `sign`, is at most `offset` times `sign`. */
type Plane = { axis: number; sign: number; offset: number };
type Limits = (number | null)[];
type Term = { quantity: number; index: number[]; factor: number };

type Source = {
  scale(quantity: number): Promise<Scale>;
  /** A quantity at one entry of each of its axes. An entry of null takes the whole axis. */
  take(quantity: number, index: (number | null)[], rows: Int32Array): Promise<Numbers>;
  faces(hidden: number[]): Promise<Patch[]>;
  /** At least the solids in which the sum of the terms passes through `offset`. */
  solids(hidden: number[], terms: Term[], offset: number): Promise<Patch[]>;
};

/** All that the user has chosen. */
type State = {
  quantity: number;
  /** The entry of each axis. */
  at: number[];
  limits: Record<number, Limits>;
  hidden: number[];
  edges: boolean | null;
  deformed: number;
  scale: number;
  cut: Plane | null;
  picked: Spot | null;
  /** What a curve is drawn against: an axis, or another quantity. */
  against: { axis?: number; quantity?: number };
};

/** Changes the state, and draws again. */
type Change = (changes: Partial<State>) => Promise<void>;

/** `isFlat`: each element has one shade. `isPacked`: shades are colours, and not places in the palette. */
type Picture = {
  layers: Layer[];
  plane: Plane | null;
  palette: Uint8Array;
  isFlat: boolean;
  isPacked: boolean;
};
