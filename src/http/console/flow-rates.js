// Rates, from the counts of successive answers. One that is not known is NaN.

/** @typedef {{total: number, rate: number}} Amount */
/** @typedef {{time: number, counts: Map<string, number>}} Sample */

/** Rates are taken over this many steps, and the small charts show the last 30. */
const WINDOW = 5;
const KEPT = 31;
/** In seconds. Over a longer gap, an average would hide what has happened. */
const LONGEST_STEP = 8;

export class Rates {
  /** @type {Sample[]} */
  samples = [];
  /** @type {Map<string, number>} */
  totals = new Map();
  series = "";

  /**
   * @param {string} series counts of different series cannot be compared
   * @param {string} now
   * @param {Map<string, number>} counts
   */
  add(series, now, counts) {
    const [time, last] = [Date.parse(now) / 1000, this.samples.at(-1)];
    if (series !== this.series || (last && (time < last.time || time - last.time > LONGEST_STEP))) this.forget();
    [this.series, this.totals] = [series, counts];
    // Counts rise some times a second, so answers that are close together would give a wild rate.
    if (time - (this.samples.at(-1)?.time ?? 0) >= 1) this.samples = [...this.samples, { time, counts }].slice(-KEPT);
  }

  /** The totals stay. */
  forget() {
    this.samples = [];
  }

  /**
   * @param {string} key
   * @param {string} [listed] a key that an answer has whenever it would have `key`, if that were above zero
   * @returns {Amount}
   */
  amount(key, listed) {
    const known = this.samples.slice(-1 - WINDOW).filter(({ counts }) => !listed || counts.has(listed));
    return { total: this.totals.get(key) ?? 0, rate: known.length > 1 ? between(known[0], known[known.length - 1], key) : NaN };
  }

  /** @param {string} key */
  history(key) {
    return this.samples.slice(1).map((sample, index) => between(this.samples[index], sample, key));
  }
}

/**
 * @param {Sample} earlier
 * @param {Sample} later
 * @param {string} key
 */
function between(earlier, later, key) {
  return Math.max(0, (later.counts.get(key) ?? 0) - (earlier.counts.get(key) ?? 0)) / (later.time - earlier.time);
}
