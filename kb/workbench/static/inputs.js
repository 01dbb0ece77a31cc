// The control for one attribute. Its value is undefined while unknown, and null if missing.

import { h, shown } from "./dom.js";
import { select } from "./parts.js";

const MOST_OPTIONS = 40;
const HINTS = { number: "a number", integer: "a whole number", date: "such as 2024-01-31", interval: "such as [2,6]" };
let lists = 0;

export function control(input, value, onchange) {
  const listed = input.values.length > 0 && input.values.length <= MOST_OPTIONS;
  return h("span", {}, (listed ? choice : text)(input, value, onchange));
}

function choice({ values, derived }, value, onchange) {
  const all = [...new Set([undefined, ...values, value ?? null, null])];
  const label = (each) => (each === undefined ? (derived ? "let the rules decide" : "–") : each === null ? "(missing)" : shown(each));
  return select(all.map((each, at) => [String(at), label(each)]), String(all.indexOf(value)), (at) => onchange(all[at]));
}

function text({ kind, values, span }, value, onchange) {
  const list = `choices-${++lists}`;
  const read = (typed) => (typed === "" ? undefined : typed === "?" ? null : typed);
  return [
    h("input", {
      list: values.length ? list : null,
      value: value === undefined ? "" : value === null ? "?" : shown(value),
      placeholder: span ? span.join(" to ") : HINTS[kind],
      title: "Leave empty if unknown; type ? if there is no value.",
      autocomplete: "off",
      oninput: ({ target }) => onchange(read(target.value.trim())),
    }),
    h("datalist", { id: list }, values.map((each) => h("option", { value: each }))),
  ];
}
