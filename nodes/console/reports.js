// APM's reports, for the time range in the address.

import { use } from "./data.js";
import { distinct } from "./format.js";
import { filter, filters } from "./route.js";

const [minute, hour, day] = [60_000, 3_600_000, 86_400_000];
const units = /** @type {Record<string, number>} */ ({ s: 1000, m: minute, h: hour, d: day });

export const since = () => filter("since") || "30m";

/** @param {string} text A time, or a time ago. */
function timeOf(text) {
  const ago = [...text.matchAll(/([\d.]+)([smhd])/g)];
  if (ago.length === 0) return Date.parse(text) || Date.now();
  return ago.reduce((time, [, number, unit]) => time - Number(number) * units[unit], Date.now());
}

/** The range, cut into the shortest periods that a chart has room for. */
export function range() {
  const [from, to] = [timeOf(since()), timeOf(filter("until"))];
  const periods = [
    { period: "minute", step: minute, title: "minute" },
    { period: "ten_minutes", step: 10 * minute, title: "10 minutes" },
    { period: "hour", step: hour, title: "hour" },
  ];
  const fitting = periods.find(({ step }) => to - from <= 361 * step) ?? {
    period: "day",
    step: day,
    title: "day",
  };
  const last = Math.floor((to - 1) / fitting.step);
  const length = Math.min(Math.max(last - Math.floor(from / fitting.step) + 1, 1), 1000);
  const times = Array.from({ length }, (_, index) => (last - length + 1 + index) * fitting.step);
  return { from, to, times, ...fitting };
}

/**
 * @template {keyof Routes} Path
 * @param {Path} path
 * @param {Filters} [query]
 */
export function report(path, query = {}) {
  const scope = { since: since(), ...filters("until", "tenant", "service") };
  return use(path, { query: { ...scope, ...query }, every: filter("until") ? Infinity : 10_000 });
}

/**
 * One value for each of the range's periods; rows of one period add up.
 * @template {{time: string}} Row
 * @param {Row[]} rows
 * @param {(row: Row) => number | null} figure
 */
export function overTime(rows, figure) {
  const { times, step } = range();
  const values = /** @type {(number | null)[]} */ (times.map(() => null));
  for (const row of rows) {
    const index = Math.floor((Date.parse(row.time) - times[0]) / step);
    if (index in values) values[index] = (values[index] ?? 0) + (figure(row) ?? 0);
  }
  return values;
}

/**
 * A series for each name. Beyond eight, those with the lowest values are left out, or added up.
 * @template {{time: string}} Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} nameOf
 * @param {(row: Row) => number | null} figure
 * @returns {Series[]}
 */
export function seriesBy(rows, nameOf, figure, addsUp = false) {
  const most = 8;
  const weight = (/** @type {Row[]} */ own) =>
    own.reduce((total, row) => total + (figure(row) ?? 0), 0);
  const groups = [...Map.groupBy(rows, nameOf)].sort((a, b) => weight(b[1]) - weight(a[1]));
  const shown = groups.slice(0, most).sort((a, b) => a[0].localeCompare(b[0]));
  const series = shown.map(([name, own]) => ({ name, values: overTime(own, figure) }));
  const rest = groups.slice(most).flatMap(([, own]) => own);
  if (!addsUp || rest.length === 0) return series;
  return [
    ...series,
    { name: `${groups.length - most} others`, values: overTime(rest, figure), colour: "faint" },
  ];
}

/** The same on every page, for as long as the services are the same. @param {string} service */
export function colourOf(service) {
  const known = (report("api/services", { service: "" }).data ?? []).map((row) => row.service);
  return `series-${distinct([...known, service]).indexOf(service) % 8}`;
}

/** @type {<Row extends {time: string, service: string}>(rows: Row[], figure: (row: Row) => number | null, addsUp?: boolean) => Series[]} */
export function seriesByService(rows, figure, addsUp = false) {
  const series = seriesBy(rows, (row) => row.service, figure, addsUp);
  const coloured = series.map((one) => ({ colour: colourOf(one.name), ...one }));
  // Among many services two can have one colour, and then a chart picks its own.
  return new Set(coloured.map((one) => one.colour)).size === series.length ? coloured : series;
}
