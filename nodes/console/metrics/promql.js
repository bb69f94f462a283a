// As much of PromQL as it takes to colour and complete a query. The node parses it.

import { meaningful, quoted, textOf, tokenizer } from "../query/tokens.js";
import { aggregations, groupings, operators } from "./functions.js";

/** A colon in square brackets is a subquery's, and no part of a name. */
export const tokensOf = tokenizer(/\d[\w.]*|[A-Za-z_][\w:]*/);

/** @param {string} name */
const isPlainMetric = (name) => /^[a-z_:][\w:]*$/i.test(name) && !isKeyword(name);

/** @param {string} name */
export const spelledLabel = (name) => (/^[a-z_]\w*$/i.test(name) ? name : quoted(name));

/** @param {string} word */
export const isKeyword = (word) =>
  word === "bool" ||
  [aggregations, groupings, operators].some((words) => words.has(word.toLowerCase()));

/** The selector of a series. @param {Row} labels */
export function selectorOf({ __name__: name = "", ...labels }) {
  const pairs = Object.entries(labels).map(
    ([one, value]) => `${spelledLabel(one)}=${quoted(value)}`,
  );
  if (!isPlainMetric(name)) return `{${[...(name ? [quoted(name)] : []), ...pairs].join(", ")}}`;
  return pairs.length > 0 ? `${name}{${pairs.join(", ")}}` : name;
}

/** @param {Token | undefined} token */
export const isMetric = (token) => token?.kind === "word" && isPlainMetric(token.text);

/** The innermost bracket that `text` leaves open, with the tokens around it. @param {string} text */
export function openBracketOf(text) {
  const tokens = meaningful(tokensOf(text));
  const depth = Number(tokensOf(`${text}\nx`).at(-1)?.depth);
  const at = tokens.findLastIndex((token) => token.depth < depth);
  return { bracket: tokens[at]?.text, head: tokens[at - 1], inside: tokens.slice(at + 1) };
}

/** The matchers among the `tokens` in braces that are whole. @param {Token[]} tokens */
export function matchersIn(tokens) {
  const groups = /** @type {Token[][]} */ ([[]]);
  for (const token of tokens) {
    if (token.text === ",") groups.push([]);
    else groups[groups.length - 1].push(token);
  }
  const shapeOf = (/** @type {Token[]} */ group) =>
    group.map(({ kind, text }) => (kind === "sign" ? text : kind)).join("");
  return groups
    .filter((group) => /^((word|string)(!?=|[=!]~))?string$/.test(shapeOf(group)))
    .map((group) => group.map(({ text }) => text).join(""));
}

/** Its words and strings, which include the names of its metrics. @param {string} text */
export const namesIn = (text) => tokensOf(text).map(textOf);
