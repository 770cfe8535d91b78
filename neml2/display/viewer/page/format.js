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
  const number =
    numbers && (Number.isSafeInteger(numbers[entry]) ? numbers[entry] : showNumber(numbers[entry]));
  return `${texts?.[entry] ?? number ?? `[${entry}]`} ${unit}`.trim();
}

/** A quantity's number, or the label or colour that it stands for. @param {Scale} scale @param {number} value */
export function showValue({ labels, isColour, unit }, value) {
  if (Number.isNaN(value)) return "NaN";
  if (isColour) return `#${value.toString(16).padStart(6, "0")}`;
  return labels ? labels[value] : `${showNumber(value)} ${unit}`.trim();
}

/** About so many round numbers. @param {number} low @param {number} high @param {number} count */
export function ticksBetween(low, high, count) {
  const rough = (high - low) / Math.max(count, 2);
  if (!(rough > 1e-12 * Math.abs(high))) return [low];
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((x) => 1.2 * x * power >= rough) ?? 10);
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step);
}

/**
 * The Python that picks one entry of a quantity. Its code has {} where the selection goes, if not at its end.
 * @param {string} code @param {{name: string, key: string | number, byLabel: boolean}[]} picks
 */
export function showSelection(code, picks) {
  const calls = ["sel", "isel"].map((verb) => {
    const own = picks.filter(({ byLabel }) => byLabel === (verb === "sel"));
    const areWords = own.every(({ name }) => /^[a-z]\w*$/i.test(name) && !NOT_KEYWORDS.includes(name));
    const parts = own.map(
      ({ name, key }) => `${areWords ? `${name}=` : `${JSON.stringify(name)}: `}${JSON.stringify(key)}`,
    );
    return own.length ? `.${verb}(${areWords ? parts.join(", ") : `{${parts.join(", ")}}`})` : "";
  });
  const [before, after = ""] = code.split(/\.\{\}(?=\.coords\[)/);
  return before + calls.join("") + after;
}

/** Names of axes that Python or `sel` would take for something else. */
const NOT_KEYWORDS =
  "lambda class in is as def del from global pass yield method tolerance drop indexers".split(" ");
