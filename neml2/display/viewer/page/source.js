// Where the numbers come from: the page itself, or a kernel.

/** @type {Record<string, any>} */
const ARRAYS = { float32: Float32Array, float64: Float64Array, int32: Int32Array, uint8: Uint8Array };

/** Reads what `pack` in _page.py writes. @param {ArrayBuffer} buffer */
function unpack(buffer) {
  const length = new DataView(buffer).getUint32(0, true);
  return JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 8, length)), (_, item) =>
    item?.dtype ? new ARRAYS[item.dtype](buffer, 8 + length + item.offset, item.length) : item,
  );
}

/** @param {string} base64 @returns {Promise<{description: Description, source: Source}>} */
export async function openData(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const data = unpack(await new Response(stream).arrayBuffer());
  return { description: data.description, source: data.tables ? embedded(data) : kernel() };
}

/** @param {{description: Description, tables: {values: Numbers, scale: Scale}[], faces: Patch[], solids: Patch[]}} data
 * @returns {Source} */
function embedded({ description, tables, faces, solids }) {
  return {
    scale: async (quantity) => tables[quantity].scale,
    faces: async () => faces,
    solids: async () => solids,
    async take(quantity, index, rows) {
      const { values } = tables[quantity];
      let [starts, stride] = [[0], values.length];
      description.quantities[quantity].axes.forEach((axis, place) => {
        const { size } = description.axes[axis];
        const entry = index[place];
        const entries = entry === null ? [...Array(size).keys()] : [entry];
        stride /= size;
        starts = starts.flatMap((start) => entries.map((x) => start + x * stride));
      });
      const taken = new Float64Array(starts.length * rows.length);
      starts.forEach((start, at) => {
        for (let i = 0; i < rows.length; i++) taken[at * rows.length + i] = values[start + rows[i]];
      });
      return taken;
    },
  };
}

/** Asks through widget.js, which runs in the notebook's page. @returns {Source} */
function kernel() {
  /** @type {Map<number, (answer: any) => void>} */
  const waiting = new Map();
  /** @type {WeakMap<Int32Array, ReturnType<typeof withoutRepeats>>} */
  const known = new WeakMap();
  /** @type {Scale[]} */
  const scales = [];
  let count = 0;
  addEventListener("message", ({ source, data }) => {
    if (source !== parent) return;
    waiting.get(data.id)?.(unpack(data.buffer));
    waiting.delete(data.id);
  });
  /** @param {object} request @param {Int32Array} [rows] */
  async function ask(request, rows) {
    const answer = await new Promise((resolve) => {
      waiting.set(++count, resolve);
      parent.postMessage({ request: { id: count, ...request }, rows: rows?.slice().buffer }, "*");
    });
    if (answer.error) throw new Error(answer.error);
    return answer.result;
  }
  return {
    async scale(quantity) {
      scales[quantity] ??= await ask({ call: "scale", quantity });
      return scales[quantity];
    },
    async take(quantity, index, rows) {
      const { distinct, places, answers } = known.get(rows) ?? withoutRepeats(rows);
      known.set(rows, { distinct, places, answers });
      if (String(answers[quantity]?.index) !== String(index)) {
        answers[quantity] = { index, values: await ask({ call: "take", quantity, index }, distinct) };
      }
      const { values } = answers[quantity];
      if (distinct.length === rows.length) return values;
      const taken = new Float64Array(rows.length);
      for (let i = 0; i < rows.length; i++) taken[i] = values[places[i]];
      return taken;
    },
    faces: (hidden) => ask({ call: "faces", hidden }),
    solids: (hidden, terms, offset) => ask({ call: "solids", hidden, terms, offset }),
  };
}

/** Faces share nodes, so ask for each row once. `answers` caches each quantity's last reply. @param {Int32Array} rows */
function withoutRepeats(rows) {
  const numbers = new Map();
  const places = rows.map((row) => numbers.get(row) ?? numbers.set(row, numbers.size).size - 1);
  /** @type {{index: (number | null)[], values: Numbers}[]} */
  const answers = [];
  return { distinct: Int32Array.from(numbers.keys()), places, answers };
}
