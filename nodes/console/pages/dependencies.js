import { compact, counted, distinct, highest, ms, share, sum } from "../format.js";
import { report } from "../reports.js";
import { filter, linkTo } from "../route.js";
import { badge } from "../widgets/bits.js";
import { diagram } from "../widgets/diagram.js";
import { filterBar, search, serviceChoice } from "../widgets/fields.js";
import { notice, panel, where } from "../widgets/panel.js";
import { table, text } from "../widgets/table.js";
import { figuresOf } from "./messages.js";

const mostArrows = 150;

/** @type {(failures: number, all: number) => Tone} */
const toneFor = (failures, all) =>
  failures >= all / 20 && failures > 0
    ? "bad"
    : failures >= all / 200 && failures > 0
      ? "warn"
      : "good";

/** @type {(rows: Timed[], services: Service[]) => Content} */
function map(rows, services) {
  const pairs = [...Map.groupBy(rows, (row) => JSON.stringify([row.service, row.target])).values()];
  const shown = pairs
    .slice(0, mostArrows)
    .sort(([a], [b]) => `${a.service} ${a.target}`.localeCompare(`${b.service} ${b.target}`));
  const boxes = distinct(shown.flatMap(([row]) => [row.service, row.target])).map((name) => {
    const own = services.find((row) => row.service === name);
    const calls = rows.filter((row) => row.target === name);
    const all = own?.requests ?? sum(calls, (row) => row.count);
    const failed = own?.failed_requests ?? sum(calls, (row) => row.failures);
    return {
      id: name,
      title: name,
      tone: toneFor(failed, all),
      href: own && linkTo("transactions", "", { service: name }),
      lines: [
        own ? counted(all, "request", compact) : distinct(calls.map((row) => row.type)).join(", "),
        `${share(failed, all)} failed`,
      ],
    };
  });
  const arrows = shown.map((calls) => {
    const all = sum(calls, (row) => row.count);
    const tone = toneFor(
      sum(calls, (row) => row.failures),
      all,
    );
    return {
      from: calls[0].service,
      to: calls[0].target,
      tone: tone === "good" ? "plain" : tone,
      lines: [counted(all, "call", compact), `P99 ${ms(highest(calls, (row) => row.p99_ms))}`],
    };
  });
  return [
    pairs.length > mostArrows &&
      notice("warn", `The busiest ${mostArrows} of ${pairs.length} are drawn. Choose a service.`),
    diagram("Who calls whom", boxes, arrows),
  ];
}

/** @returns {Page} */
export function dependenciesPage() {
  const chosen = filter("service");
  const all = report("api/dependencies", { service: "" });
  const from = where(all, (row) => !chosen || row.service === chosen || row.target === chosen);
  const services = report("api/services", { service: "" }).data ?? [];
  const empty = "No service called another, or a database, in this time range.";
  const body = [
    filterBar(serviceChoice()),
    panel({ title: "Who calls whom", from, empty, show: (rows) => map(rows, services) }),
    panel({
      title: "Calls",
      from,
      tools: search("Find a call"),
      show: (rows) =>
        table(
          rows,
          [
            text("Caller", (row) => row.service),
            text("Callee", (row) => row.target),
            text(
              "Type",
              (row) => row.type,
              (row) => badge(row.type, "plain"),
            ),
            ...figuresOf("transactions", rows),
          ],
          { sort: "count" },
        ),
    }),
  ];
  return { title: "Dependencies", timed: true, body };
}
