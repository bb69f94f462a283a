import { use } from "../data.js";
import { bytes, count } from "../format.js";
import { filter, linkTo, linkWith } from "../route.js";
import { alarming, badge, facts, link } from "../widgets/bits.js";
import { search } from "../widgets/fields.js";
import { entriesOf } from "../widgets/lines.js";
import { panel } from "../widgets/panel.js";
import { figure, table, text } from "../widgets/table.js";

/** The inner state of the actor that the address names, if it names one. @param {string} node */
export const inspection = (node) =>
  filter("actor") !== "" &&
  panel({
    title: filter("actor"),
    from: use("api/mesh/inspect", { subject: filter("actor"), query: { node } }),
    tools: link(linkWith({ actor: "" }), "Close"),
    show: (actor) =>
      facts([
        ["state", badge(actor.state)],
        ["problem", actor.problem ?? ""],
        ["last error", actor.last_error ?? ""],
        ["restarts", count(actor.restarts)],
        [
          "events",
          `${count(actor.events_in)} in, ${count(actor.events_out)} out, ${count(actor.discarded)} discarded`,
        ],
        ["backlog", `${count(actor.backlog)} events, ${bytes(actor.backlog_bytes)}`],
        ...entriesOf(actor.details),
      ]),
  });

/** @type {(node: string) => Page} */
export const nodePage = (node) => ({
  title: node,
  above: link(linkTo("map"), "Map"),
  body: [
    inspection(node),
    panel({
      title: "Actors",
      from: use("api/mesh/actors", { query: { node } }),
      tools: search("Find an actor"),
      show: (rows) =>
        table(
          rows,
          [
            text(
              "Path",
              (row) => row.path,
              (row) => link(linkWith({ actor: row.path }), row.path),
            ),
            text("Kind", (row) => [row.kind, row.plugin].filter(Boolean).join(": ")),
            text(
              "State",
              (row) => row.state,
              (row) => badge(row.state),
            ),
            figure(
              "Restarts",
              (row) => row.restarts,
              (value) => alarming(value, count(value)),
            ),
            figure("Backlog", (row) => row.backlog),
            figure("Events/s", (row) => row.events_per_second),
            figure("Bytes/s", (row) => row.bytes_per_second, bytes),
            text("Problem", (row) => row.problem),
          ],
          { key: (row) => row.path },
        ),
    }),
  ],
});
