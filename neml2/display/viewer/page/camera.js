// An orthographic camera: three directions, a target and a zoom.

/** @param {ArrayLike<number>} a @param {ArrayLike<number>} b */
function dot(a, b, first = 0) {
  return a[0] * b[first] + a[1] * b[first + 1] + a[2] * b[first + 2];
}

const X = [1, 0, 0];
const Y = [0, 1, 0];
const Z = [0, 0, 1];

/** The directions right, up and towards the eye, for a view from the positive side of x, y or z. */
export const VIEWS = [
  [Y, Z, X],
  [[-1, 0, 0], Z, Y],
  [X, Y, Z],
];

export class Camera {
  frame = VIEWS[2];
  /** The point in the middle of the view, about which the body turns. */
  target = [0, 0, 0];
  /** Pixels per unit length. */
  zoom = 1;
  width = 1;
  height = 1;

  /** A point's pixel, from the top left, and its depth towards the eye. @param {ArrayLike<number>} positions */
  project(positions, first = 0) {
    const [right, up, eye] = this.frame;
    return [
      this.width / 2 + this.zoom * (dot(right, positions, first) - dot(right, this.target)),
      this.height / 2 - this.zoom * (dot(up, positions, first) - dot(up, this.target)),
      dot(eye, positions, first),
    ];
  }

  /** `project` as a column-major matrix for WebGL. @param {number} reach a bound on all coordinates */
  matrix(reach) {
    const scales = [(2 * this.zoom) / this.width, (2 * this.zoom) / this.height, -1 / reach];
    const columns = [0, 1, 2].flatMap((axis) => [...this.frame.map((row, at) => row[axis] * scales[at]), 0]);
    return [...columns, ...[0, 1].map((at) => -dot(this.frame[at], this.target) * scales[at]), 0, 1];
  }

  /** Zooms and pans so that all the layers are in view. @param {Layer[]} layers */
  fit(layers) {
    const extents = this.frame.map((direction) => {
      let [low, high] = [Infinity, -Infinity];
      for (const { positions } of layers) {
        for (let first = 0; first < positions.length; first += 3) {
          const x = dot(direction, positions, first);
          if (x < low) low = x;
          if (x > high) high = x;
        }
      }
      return low <= high ? [(low + high) / 2, high - low] : [0, 1];
    });
    this.target = [0, 1, 2].map((axis) =>
      extents.reduce((sum, [middle], at) => sum + middle * this.frame[at][axis], 0),
    );
    this.zoom = 0.86 / (Math.max(extents[0][1] / this.width, extents[1][1] / this.height) || 1 / this.height);
  }

  /** Moves the picture by some pixels. @param {number} x @param {number} y */
  pan(x, y) {
    const [right, up] = this.frame;
    this.target = this.target.map((old, axis) => old + (y * up[axis] - x * right[axis]) / this.zoom);
  }

  /** Magnifies about a pixel. @param {number} factor */
  magnify(factor, x = this.width / 2, y = this.height / 2) {
    this.pan(this.width / 2 - x, this.height / 2 - y);
    this.zoom *= factor;
    this.pan(x - this.width / 2, y - this.height / 2);
  }

  /** Turns the body as if it were dragged by some pixels. @param {number} x @param {number} y */
  turn(x, y) {
    const frame = [...this.frame];
    [x / 120, -y / 120].forEach((angle, at) => {
      const [side, eye, cos, sin] = [frame[at], frame[2], Math.cos(angle), Math.sin(angle)];
      frame[at] = side.map((old, axis) => cos * old + sin * eye[axis]);
      frame[2] = eye.map((old, axis) => cos * old - sin * side[axis]);
    });
    this.frame = frame;
  }
}
