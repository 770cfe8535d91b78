// Draws layers with WebGL 2. Nothing is lit, so that colours are those of the bar.

const VERTEX_SHADER = `#version 300 es
uniform mat4 view;
uniform vec4 plane;
uniform vec3 shift;
uniform float pointSize;
layout(location = 0) in vec3 position;
layout(location = 1) in float paint;
out float depth, shade;
flat out float own;
void main() {
  gl_Position = view * vec4(position, 1) + vec4(shift, 0);
  gl_PointSize = pointSize;
  depth = plane.w - dot(plane.xyz, position);
  shade = own = paint;
}`;

const FRAGMENT_SHADER = `#version 300 es
precision highp float;
precision highp int;
uniform sampler2D palette;
uniform vec4 ink;
uniform bool isFlat, isPacked;
in float depth, shade;
flat in float own;
out vec4 colour;
void main() {
  if (depth < 0.0) discard;
  float x = isFlat ? own : shade;
  if (ink.a > 0.0) colour = ink;
  else if (x < -2e6) colour = vec4(vec3(169.0 / 255.0), 1);
  else if (isPacked) colour = vec4(vec3(ivec3(x) >> ivec3(16, 8, 0) & 255) / 255.0, 1);
  else colour = texelFetch(palette, ivec2(clamp(x * 256.0, 0.0, 255.0), 0), 0);
}`;

/** Colours with premultiplied alpha. Each edge is drawn by both of its faces. */
const INKS = { edges: [0.07, 0.07, 0.07, 0.3], outline: [0.1, 0.1, 0.1, 0.9] };
/** Each kind is drawn a pixel nearer than the one before, so that faces do not hide their own edges. */
const ORDER = ["faces", "edges", "outline", "bars", "points"];

/** Draws off screen, and the page shows a copy. A browser allows about 16 contexts and drops the oldest.
 * With copies, a notebook with more viewers keeps their pictures, and each gets a new painter on demand. */
export class Painter {
  canvas = document.createElement("canvas");
  /** @type {Map<Float32Array, WebGLBuffer>} */
  buffers = new Map();

  /** @param {boolean} antialias */
  constructor(antialias) {
    const gl = this.canvas.getContext("webgl2", { antialias });
    if (!gl) throw new Error("This browser has no WebGL 2. Turn on graphics acceleration, or use mesh.plot.");
    this.gl = gl;
    this.program = gl.createProgram();
    for (const type of [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER]) {
      const shader = /** @type {WebGLShader} */ (gl.createShader(type));
      gl.shaderSource(shader, type === gl.VERTEX_SHADER ? VERTEX_SHADER : FRAGMENT_SHADER);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.enable(gl.DEPTH_TEST);
    gl.depthFunc(gl.LEQUAL);
    gl.polygonOffset(2, 4);
    gl.blendFunc(gl.ONE, gl.ONE_MINUS_SRC_ALPHA);
  }

  /** @param {Picture} picture @param {number[]} view @param {number} width @param {number} height */
  draw({ layers, plane, palette, isFlat, isPacked }, view, width, height) {
    const { gl, canvas } = this;
    const uniform = (/** @type {string} */ name) => gl.getUniformLocation(this.program, name);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    gl.viewport(0, 0, width, height);
    gl.depthMask(true);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGB8, 256, 1, 0, gl.RGB, gl.UNSIGNED_BYTE, palette);
    gl.uniformMatrix4fv(uniform("view"), false, view);
    gl.uniform1f(uniform("pointSize"), 9 * devicePixelRatio);
    gl.uniform1i(uniform("isFlat"), Number(isFlat));
    gl.uniform1i(uniform("isPacked"), Number(isPacked));
    const clip =
      plane &&
      [0, 1, 2].map((axis) => (axis === plane.axis ? plane.sign : 0)).concat(plane.sign * plane.offset);
    const pixelDepth =
      (2 * Math.hypot(view[2], view[6], view[10])) / Math.hypot(view[0], view[4], view[8]) / width;
    const earlier = this.buffers;
    this.buffers = new Map();
    const sorted = layers.toSorted((a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind));
    for (const { kind, positions, paint, isClipped } of sorted) {
      this.bind(0, 3, positions, earlier);
      this.bind(1, 1, paint, earlier);
      const ink = kind === "edges" || kind === "outline" ? INKS[kind] : null;
      gl[ink ? "enable" : "disable"](gl.BLEND);
      // Left on, it gives lines and points the offsets of earlier faces in Chromium's software renderer.
      gl[kind === "faces" ? "enable" : "disable"](gl.POLYGON_OFFSET_FILL);
      gl.depthMask(!ink);
      gl.uniform4fv(uniform("ink"), ink ?? [0, 0, 0, 0]);
      gl.uniform4fv(uniform("plane"), (isClipped && clip) || [0, 0, 0, 1]);
      const mode = kind === "faces" ? gl.TRIANGLES : kind === "points" ? gl.POINTS : gl.LINES;
      const nearer = -pixelDepth * ORDER.indexOf(kind);
      // WebGL's lines are one pixel wide, so a bar is drawn several times.
      const reach = kind === "bars" ? Math.round(2 * devicePixelRatio) : 0;
      for (let x = -reach; x <= reach; x++) {
        for (const y of x ? [0] : Array.from({ length: 2 * reach + 1 }, (_, i) => i - reach)) {
          gl.uniform3f(uniform("shift"), (2 * x) / width, (2 * y) / height, nearer);
          gl.drawArrays(mode, 0, positions.length / 3);
        }
      }
    }
    for (const [numbers, buffer] of earlier) if (!this.buffers.has(numbers)) gl.deleteBuffer(buffer);
  }

  /** Binds numbers to an attribute. Those that are in `earlier` are not uploaded again.
   * @param {number} location @param {number} size @param {Float32Array | undefined} numbers
   * @param {Map<Float32Array, WebGLBuffer>} earlier */
  bind(location, size, numbers, earlier) {
    const { gl } = this;
    gl[numbers ? "enableVertexAttribArray" : "disableVertexAttribArray"](location);
    if (!numbers) return;
    const buffer = earlier.get(numbers) ?? gl.createBuffer();
    gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
    if (!earlier.has(numbers)) gl.bufferData(gl.ARRAY_BUFFER, numbers, gl.STATIC_DRAW);
    gl.vertexAttribPointer(location, size, gl.FLOAT, false, 0, 0);
    this.buffers.set(numbers, buffer);
  }
}
