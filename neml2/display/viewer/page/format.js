// Numbers, labels and selections as text.

/** To six digits, as the library prints them. @param {number} number */
export function showNumber(number, digits = 6) {
  if (!Number.isFinite(number)) return Number.isNaN(number) ? "NaN" : `${number < 0 ? "-" : ""}inf`;
  const rounded = Number(number.toPrecision(digits));
  const size = Math.abs(rounded);
  return size >= 1e6 || (size > 0 && size < 1e-4) ? rounded.toExponential() : String(rounded);
}

/** @param {string} title @param {string} unit */
export function withUnit(title, unit) {
  return unit ? `${title} [${unit}]` : title;
}

/** @param {Quantity} quantity */
export function titleOf({ field, measure }) {
  return measure ? `${field}: ${measure}` : field;
}

/** A label with its unit, or a position in brackets. @param {Axis} axis @param {number} entry */
export function showEntry({ numbers, texts, unit }, entry) {
  return `${texts?.[entry] ?? (numbers ? showLabel(numbers, entry) : `[${entry}]`)} ${unit}`.trim();
}

/** In full if it is an integer, or if six digits would not tell it from a neighbour. @param {Numbers} numbers @param {number} entry */
function showLabel(numbers, entry) {
  const [number, short] = [numbers[entry], showNumber(numbers[entry])];
  const isAlike = (/** @type {number} */ x) => x !== number && showNumber(x) === short;
  const neighbours = numbers.subarray(Math.max(entry - 1, 0), entry + 2);
  return Number.isSafeInteger(number) || neighbours.some(isAlike) ? String(number) : short;
}

/** A quantity's number, or the label or colour that it stands for. @param {Scale} scale @param {number} value */
export function showValue({ labels, isColour, isWhole, unit }, value) {
  if (Number.isNaN(value)) return "NaN";
  if (isColour) return `#${value.toString(16).padStart(6, "0")}`;
  if (labels) return labels[value];
  return `${isWhole && Number.isSafeInteger(value) ? value : showNumber(value)} ${unit}`.trim();
}

/** About `count` round numbers in a range. @param {number} low @param {number} high @param {number} count */
export function ticksBetween(low, high, count) {
  const rough = (high - low) / Math.max(count, 2);
  if (!(rough > 1e-12 * Math.abs(high))) return [low];
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((x) => 1.2 * x * power >= rough) ?? 10);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step);
}

/** The calls of `sel` and `isel` that pick one entry, in Python. @param {Selector[]} picks */
export function showSelection(picks) {
  return ["sel", "isel"].map((verb) => {
    const own = picks.filter(({ byLabel }) => byLabel === (verb === "sel"));
    const keywords = own.map(({ name, key }) => `${name}=${JSON.stringify(key)}`).join(", ");
    const items = own.map(({ name, key }) => `${JSON.stringify(name)}: ${JSON.stringify(key)}`).join(", ");
    return own.length ? `.${verb}(${own.every((x) => x.isKeyword) ? keywords : `{${items}}`})` : "";
  });
}
