// The control for one attribute. Its value is undefined while unknown, and null if missing.

import { parse } from "./api.js";
import { h, shown } from "./dom.js";
import { select } from "./parts.js";

const MOST_OPTIONS = 40;
const HINTS = {
  number: "a number",
  integer: "a whole number",
  date: "such as 2024-01-31",
  time: "such as 08:30",
  interval: "such as [2,6]",
  any: 'such as [1, 2] or {"a": 1}',
};
let lists = 0;

export function control(input, value, onchange) {
  const listed = input.values.length > 0 && input.values.length <= MOST_OPTIONS;
  // Where the rules give a blank no meaning, it is unknown.
  const current = value === null && !input.optional ? undefined : value;
  return h("span", {}, (listed ? choice : text)(input, current, onchange));
}

/** A control that keeps its value in the Map `given`, and then calls `changed`. */
export const caseControl = (input, given, changed) =>
  control(input, given.get(input.name), (value) => {
    if (value === undefined) given.delete(input.name);
    else given.set(input.name, value);
    changed();
  });

function choice({ values, derived, optional, other }, value, onchange) {
  const current = value === undefined || value === null ? value : shown(value);
  const all = [...new Set([undefined, ...values, other ?? undefined, current, ...(optional ? [null] : [])])];
  function label(each) {
    if (each === undefined) return derived ? "let the rules decide" : "–";
    if (each === null) return "(missing)";
    return each === other ? "(something else)" : each;
  }
  return select(all.map((each, at) => [String(at), label(each)]), String(all.indexOf(current)), (at) => onchange(all[at]));
}

function text({ kind, values, span, low, high, optional }, value, onchange) {
  const list = `choices-${++lists}`;
  function read(typed) {
    if (typed === "") return undefined;
    if (typed === "?") return optional ? null : undefined;
    try {
      return kind === "any" ? parse(typed) : typed;
    } catch {
      return typed;
    }
  }
  const range = low !== null && high !== null ? [low, high] : span;
  return [
    h("input", {
      list: values.length ? list : null,
      value: value === null ? "?" : shown(value ?? ""),
      placeholder: range ? range.join(" to ") : HINTS[kind],
      title: `Leave empty if unknown${optional ? "; type ? if there is no value" : ""}.`,
      autocomplete: "off",
      oninput: ({ target }) => onchange(read(target.value.trim())),
    }),
    h("datalist", { id: list }, values.map((each) => h("option", { value: each }))),
  ];
}
