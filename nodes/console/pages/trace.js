import { use } from "../data.js";
import { h } from "../dom.js";
import { count, distinct, highest, moment, ms } from "../format.js";
import { colourOf } from "../reports.js";
import { amend, filter, filters, linkTo } from "../route.js";
import { badge, facts, link, tiles } from "../widgets/bits.js";
import { line, logLines } from "../widgets/lines.js";
import { panel } from "../widgets/panel.js";

const pageRows = 500;

/** @param {Span[]} spans */
const lengthOf = (spans) => highest(spans, (span) => span.start_ms + (span.duration_ms ?? 0));

/** @type {(span: Span, index: number, length: number, colour: string) => HTMLElement} */
function spanLine(span, index, length, colour) {
  const { service, type, name, duration_ms, start_ms, success } = span;
  const [start, width] = [start_ms / length, (duration_ms ?? 0) / length];
  const side = start + width < 0.85 ? "after" : start > 0.15 ? "before" : "inside";
  const report = linkTo(span.kind === "event" ? "event" : "transaction", name, { service, type });
  return line(
    String(index),
    [
      h(
        "span",
        { class: "name", style: `--depth: ${Math.min(span.depth, 20)}; --own: ${colour}` },
        h("span", { class: "source" }, service),
        h(
          "span",
          { class: success ? "text" : "text bad", title: `${type} ${name}` },
          h("small", {}, type),
          name,
        ),
        !success && badge(span.status, "bad"),
      ),
      h(
        "span",
        {
          class: "track",
          style: `--start: ${start}; --width: ${width}; --own: ${success ? colour : "var(--series-bad)"}`,
        },
        duration_ms === null
          ? h("i", { class: "point" })
          : h("i", { class: "bar" }, h("span", { class: side }, ms(duration_ms))),
      ),
    ],
    [
      span.data && h("pre", {}, span.data),
      facts([
        ["status", span.status],
        ["started", `${moment(span.time, "exact")}, after ${ms(start_ms)}`],
        ["peer", span.peer],
        ["host", [span.host, span.ip].filter(Boolean).join(", ")],
        ["thread", span.thread],
        [
          "all like it",
          ["event", "transaction"].includes(span.kind) ? link(report, `${type} ${name}`) : "",
        ],
      ]),
    ],
  );
}

/** @type {(spans: Span[], logs: Log[]) => Content} */
function waterfall(spans, logs) {
  const least = (lengthOf(spans) || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(least));
  // Four round steps.
  const length =
    4 * unit * ([1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5].find((step) => step * unit >= least) ?? 10);
  const colours = new Map(
    distinct(spans.map((span) => span.service)).map((name) => [name, colourOf(name)]),
  );
  const began = Date.parse(spans[0].time) - spans[0].start_ms;
  const shown = Number(filter("rows")) || pageRows;
  const mark = (/** @type {Log} */ log) => {
    const start = Math.min(Math.max((Date.parse(log.time) - began) / length, 0), 1);
    const own = ["error", "fatal"].includes(log.level)
      ? "series-bad"
      : log.level === "warn"
        ? "warn"
        : "faint";
    return h("i", {
      class: "point",
      title: log.text,
      style: `--start: ${start}; --own: var(--${own})`,
    });
  };
  return h(
    "div",
    { class: "lines waterfall" },
    h(
      "div",
      { class: "scale" },
      h("span", {}),
      h(
        "span",
        { class: "ticks" },
        [0, 1, 2, 3].map((quarter) => h("span", {}, ms((quarter * length) / 4))),
      ),
    ),
    spans
      .slice(0, shown)
      .map((span, index) => spanLine(span, index, length, `var(--${colours.get(span.service)})`)),
    logs.length > 0 &&
      h(
        "div",
        { class: "scale" },
        h("span", {}, "Logs"),
        h("span", { class: "track" }, logs.map(mark)),
      ),
    spans.length > shown &&
      h(
        "p",
        { class: "more" },
        `${count(shown)} of ${count(spans.length)} messages`,
        h("button", { onclick: () => amend({ rows: shown + pageRows }) }, "Show more"),
      ),
  );
}

/** @type {(id: string) => Page} */
export function tracePage(id) {
  const query = filters("tenant");
  const trace = use("api/trace", { subject: id, query, every: 15_000 });
  const spans = trace.data ?? [];
  const [root] = spans;
  // The address may have the id of one of its trees.
  const logs = use("api/logs", {
    query: { ...query, trace: root?.trace_id ?? id, limit: 1000 },
    every: 15_000,
  });
  const failures = spans.filter((span) => !span.success).length;
  const body = [
    root &&
      tiles([
        ["Started", moment(root.time)],
        ["Duration", ms(lengthOf(spans))],
        ["Services", distinct(spans.map((span) => span.service)).length],
        ["Messages", count(spans.length)],
        ["Failed", count(failures), failures > 0 ? "bad" : "plain"],
      ]),
    panel({
      title: "Waterfall",
      from: trace,
      tools: h("code", {}, root?.trace_id ?? id),
      show: (rows) => waterfall(rows, logs.data ?? []),
    }),
    panel({
      title: "Logs",
      from: logs,
      empty: "No log names this trace.",
      show: (rows) => logLines(rows.toReversed()),
    }),
  ];
  return {
    title: root?.name ?? "Trace",
    above: link(linkTo("transactions"), "Transactions"),
    body,
  };
}
