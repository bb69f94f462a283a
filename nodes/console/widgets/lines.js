// Events and logs as lines that open to show the rest.

import { h } from "../dom.js";
import { moment } from "../format.js";
import { linkTo } from "../route.js";
import { badge, facts, link } from "./bits.js";

/** With each occurrence of `wanted` marked. @type {(text: string, wanted: string) => Content} */
export function marked(text, wanted) {
  if (!wanted) return text;
  const pattern = new RegExp(
    `(${wanted.replace(/[^\w\s]/g, (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, "0")}`)})`,
    "i",
  );
  return text.split(pattern).map((part, index) => (index % 2 ? h("mark", {}, part) : part));
}

/** @type {(key: string, summary: Content, rest: Content) => HTMLElement} */
export const line = (key, summary, rest) =>
  h(
    "details",
    { class: "line", key },
    h("summary", {}, summary),
    h("div", { class: "rest" }, rest),
  );

/** @type {(attributes: Record<string, unknown>) => [string, string][]} */
export const entriesOf = (attributes) =>
  Object.entries(attributes).map(([name, value]) => [name, String(value)]);

/** @type {(logs: Log[], wanted?: string) => HTMLElement} */
export const logLines = (logs, wanted = "") =>
  h(
    "div",
    { class: "lines" },
    logs.map((log) =>
      line(
        `${log.time} ${log.host} ${log.text}`,
        [
          h("time", {}, moment(log.time, "exact")),
          h("span", { class: "level" }, badge(log.level)),
          h("span", { class: "source" }, log.service),
          h("span", { class: "text" }, marked(log.text, wanted)),
        ],
        [
          h("pre", {}, log.text),
          facts([
            ["host", log.host],
            ["trace", log.trace_id && link(linkTo("trace", log.trace_id), log.trace_id)],
            ...entriesOf(log.attributes),
          ]),
        ],
      ),
    ),
  );
