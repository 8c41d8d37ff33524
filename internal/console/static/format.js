// Words for numbers and times.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const compact = (n) => short.format(n);

/**
 * @param {number} n
 * @param {string} noun
 */
export const count = (n, noun) => `${whole.format(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} ms */
export function duration(ms) {
  if (ms >= 1000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 0.1 ? "<0.1 ms" : `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}

/**
 * Groups a number's digits without rounding it.
 * @param {string} text
 */
export const grouped = (text) =>
  text.replace(/^-?\d+/, (digits) => whole.format(BigInt(digits)).replace(/^0$/, digits));

/**
 * A message of sluice's, without its prefix.
 * @param {string} message
 */
export const plain = (message) => message.replace(/^sluice: (.)/, (_, first) => first.toUpperCase());
