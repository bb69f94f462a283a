// Logs and business data, newest first.

import { h } from "../dom.js";
import { count, moment } from "../format.js";
import { range, report } from "../reports.js";
import { amend, change, filter, filters, linkTo, linkWith } from "../route.js";
import { code, link } from "../widgets/bits.js";
import { chip, filterBar, search, select, serviceChoice } from "../widgets/fields.js";
import { entriesOf, logLines } from "../widgets/lines.js";
import { panel } from "../widgets/panel.js";
import { table, text } from "../widgets/table.js";

const [pageRows, mostRows] = [100, 10_000];
const limit = () => Math.min(Number(filter("rows")) || pageRows, mostRows);

/**
 * Without the warning that a list has reached its limit, which `older` gives below it.
 * @template {{time: string}} Row
 * @param {Resource<Row[]>} found
 * @returns {Resource<Row[]>}
 */
function paged(found) {
  const said = `only the newest ${limit()} are shown`;
  const others = found.warning?.split("; ").filter((one) => one !== said);
  return { ...found, warning: others?.join("; ") };
}

/** "Older" starts again at the last row's millisecond, so that none is passed over. @param {{time: string}[]} rows */
function older(rows) {
  if (rows.length < limit()) return false;
  const [first, last] = [rows[0], rows[rows.length - 1]].map((row) => Date.parse(row.time));
  const earlier = {
    since: new Date(range().from).toISOString(),
    until: new Date(last + 1).toISOString(),
  };
  const more = h("button", { onclick: () => amend({ rows: 4 * limit() }) }, "Show more");
  return h(
    "p",
    { class: "more" },
    `The newest ${count(limit())}.`,
    limit() < mostRows && more,
    last < first && link(linkWith(earlier), "Older"),
  );
}

/** @returns {Page} */
export function logsPage() {
  const levels = [
    ["", "All"],
    ...["debug", "info", "warn", "error"].map((level) => [level, `${level} and worse`]),
  ];
  const body = [
    filterBar(
      serviceChoice(),
      select("Level", filter("level"), levels, (level) => change({ level })),
      search("Search the text, then Enter", "text", false),
      chip("Host", "host"),
      chip("Trace", "trace"),
    ),
    panel({
      title: "Logs",
      from: paged(
        report("api/logs", { ...filters("level", "text", "host", "trace"), limit: limit() }),
      ),
      empty: "No log matches in this time range.",
      show: (rows) => [logLines(rows, filter("text")), older(rows)],
    }),
  ];
  return { title: "Logs", timed: true, body };
}

/** @returns {Page} */
export const businessPage = () => ({
  title: "Business data",
  timed: true,
  body: [
    filterBar(
      serviceChoice(),
      search("User", "user", false),
      search("Business id", "business-id", false),
      search("Field, as NAME=VALUE", "field", false),
    ),
    panel({
      title: "Business data",
      from: paged(
        report("api/business", { ...filters("user", "business-id", "field"), limit: limit() }),
      ),
      show: (rows) => [
        table(rows, [
          text(
            "Time",
            (row) => row.time,
            (row) => moment(row.time),
          ),
          text("Service", (row) => row.service),
          text("What", (row) => `${row.type} ${row.name}`),
          text("User", (row) => row.user_id),
          text("Business id", (row) => row.business_id),
          text("Fields", (row) =>
            entriesOf(row.fields)
              .map((pair) => pair.join("="))
              .join(", "),
          ),
          text(
            "Trace",
            (row) => row.trace_id,
            (row) => link(linkTo("trace", row.trace_id), code(`${row.trace_id.slice(0, 6)}…`)),
          ),
        ]),
        older(rows),
      ],
    }),
  ],
});
