// The picture of the mesh, with its triad and marker, and the pointer and keys that move it.

import { Camera, VIEWS } from "./camera.js";
import { byId } from "./dom.js";
import { Painter } from "./painter.js";
import { pickAt } from "./pick.js";

/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };

/** Antialiasing is off for larger layers, where it is slow without a graphics card and hardly shows. */
const MOST_SMOOTHED = 500000;

export class Stage {
  canvas = /** @type {HTMLCanvasElement} */ (byId("picture"));
  camera = new Camera();
  /** @type {Painter | undefined} */
  painter;
  /** @type {Picture | undefined} */
  picture;
  /** Where the picked spot is. @type {Vector | null} */
  marker = null;
  /** Until the user moves the view, it fits the window. */
  isFitted = true;
  needsFit = true;
  reach = 1;

  /** @param {Vector[] | null} home the first view; null for a plane mesh @param {Change} change */
  constructor(home, change) {
    this.isPlane = !home;
    this.change = change;
    const look = (/** @type {Vector[]} */ frame) => {
      this.camera.frame = frame;
      this.isFitted = this.needsFit = true;
      this.draw();
    };
    look(home ?? VIEWS[2]);
    byId("fit").onclick = () => look(home ?? VIEWS[2]);
    [..."xyz"].forEach((name, axis) => {
      byId(`view-${name}`).hidden = this.isPlane;
      // A second click looks from the other side.
      const opposite = VIEWS[axis].map((row, at) => row.map((x) => (at === 1 ? x : -x)));
      byId(`view-${name}`).onclick = () => look(this.camera.frame === VIEWS[axis] ? opposite : VIEWS[axis]);
    });
    this.canvas.onpointerdown = (event) => this.drag(event);
    this.canvas.oncontextmenu = (event) => event.preventDefault();
    this.canvas.onkeydown = (event) => this.press(event);
    this.canvas.onwheel = (event) => {
      // In a notebook the wheel scrolls, until the picture has been clicked.
      const hasFocus = document.hasFocus() && document.activeElement === this.canvas;
      if (parent !== window && !event.ctrlKey && !hasFocus) return;
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.move(() => this.camera.magnify(2 ** (-pixels / 400), event.offsetX, event.offsetY));
    };
  }

  /** @param {() => void} action */
  move(action) {
    action();
    this.isFitted = false;
    cancelAnimationFrame(this.request ?? 0);
    this.request = requestAnimationFrame(() => this.draw());
  }

  /** A drag turns or pans, and a click picks. @param {PointerEvent} down */
  drag(down) {
    const { canvas } = this;
    let last = down;
    canvas.setPointerCapture(down.pointerId);
    canvas.onpointermove = (event) => {
      const [x, y] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (event.pointerId !== down.pointerId || (last === down && Math.hypot(x, y) < 4)) return;
      last = event;
      this.move(() => this.camera[this.isPlane || down.shiftKey || down.button ? "pan" : "turn"](x, y));
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      canvas.onpointermove = canvas.onpointerup = null;
      if (last === down && !down.button && event.type === "pointerup") this.pick(down.offsetX, down.offsetY);
    };
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { key } = event;
    const { camera } = this;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const [x, y] = ARROWS[key] ?? [];
    if (key in ARROWS) this.move(() => camera[this.isPlane || event.shiftKey ? "pan" : "turn"](x, y));
    else if (["+", "=", "-"].includes(key)) this.move(() => camera.magnify(key === "-" ? 0.8 : 1.25));
    else if (key === "Enter") this.pick(camera.width / 2, camera.height / 2);
    else if (key === "Escape") this.change({ picked: null });
    else if (key === "0") byId("fit").click();
    else return;
    event.preventDefault();
  }

  /** @param {number} x @param {number} y */
  pick(x, y) {
    if (this.picture) this.change({ picked: pickAt(this.picture, this.camera, x, y)?.spot ?? null });
  }

  /** Whether a point is visible: neither hidden nor cut away. @param {Vector} point */
  shows(point) {
    const { picture, camera } = this;
    const plane = picture?.plane;
    if (!picture || (plane && plane.sign * (point[plane.axis] - plane.offset) > 1e-5)) return false;
    const [x, y, nearness] = camera.project(point);
    return (pickAt(picture, camera, x, y)?.nearness ?? -Infinity) <= nearness + 2 / camera.zoom;
  }

  /** Brings the marker into the window. */
  findMarker() {
    const { camera } = this;
    const [x, y] = camera.project(this.marker ?? camera.target);
    if (x < 0 || y < 0 || x > camera.width || y > camera.height)
      this.move(() => camera.pan(camera.width / 2 - x, camera.height / 2 - y));
  }

  /** @param {Picture} picture @param {Vector | null} marker */
  show(picture, marker) {
    const isSame = (/** @type {Layer} */ layer) =>
      this.picture?.layers.some((x) => x.positions === layer.positions);
    for (const { positions } of picture.layers.filter((layer) => !isSame(layer))) {
      for (let i = 0; i < positions.length; i++)
        this.reach = Math.max(this.reach, 2 * Math.abs(positions[i]) || 0);
    }
    this.picture = picture;
    this.marker = marker;
    this.draw();
  }

  draw() {
    const { canvas, camera, picture } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const context = canvas.getContext("2d");
    if (!picture || !context || !width || !height) return;
    this.needsFit ||= this.isFitted && (width !== camera.width || height !== camera.height);
    Object.assign(camera, { width, height });
    if (this.needsFit) camera.fit(picture.layers);
    this.needsFit = false;
    const isSmall = picture.layers.every(({ positions }) => positions.length < MOST_SMOOTHED);
    if (!this.painter || this.painter.gl.isContextLost()) this.painter = new Painter(isSmall);
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    this.painter.draw(picture, camera.matrix(this.reach), canvas.width, canvas.height);
    context.drawImage(this.painter.canvas, 0, 0);
    context.scale(devicePixelRatio, devicePixelRatio);
    drawTriad(context, camera);
    if (this.marker) drawMarker(context, camera.project(this.marker));
  }
}

/** @param {CanvasRenderingContext2D} context @param {Camera} camera */
function drawTriad(context, { frame: [right, up], height }) {
  context.font = "600 12px system-ui, sans-serif";
  Object.assign(context, { lineWidth: 2, textAlign: "center", textBaseline: "middle" });
  ["#e5484d", "#2f9e5b", "#3d8be0"].forEach((colour, axis) => {
    if (Math.hypot(right[axis], up[axis]) < 0.1) return;
    context.strokeStyle = context.fillStyle = colour;
    context.stroke(new Path2D(`M 42 ${height - 42} l ${24 * right[axis]} ${-24 * up[axis]}`));
    context.fillText("xyz"[axis], 42 + 33 * right[axis], height - 42 - 33 * up[axis]);
  });
}

/** A ring that shows on any colour. @param {CanvasRenderingContext2D} context @param {Vector} pixel */
function drawMarker(context, [x, y]) {
  context.beginPath();
  context.arc(x, y, 7, 0, 2 * Math.PI);
  Object.assign(context, { lineWidth: 4, strokeStyle: "#111" }).stroke();
  Object.assign(context, { lineWidth: 2, strokeStyle: "#fff" }).stroke();
}
