// The rows of a decision: as cells to edit, or as a card of points. Either can `light` some of them.

import { fill, h } from "./dom.js";
import { badge, button, muted, table } from "./parts.js";

/** The cells that all rows of one rule have in common. */
const SHARED = ["then", "score", "priority", "because"];

function lighting(lines) {
  return (fires, overruled = []) => {
    for (const [row, line] of lines) {
      const counts = !overruled.includes(row.id);
      line.classList.toggle("fires", fires(row) && counts);
      fill(line.querySelector(".state"), fires(row) && (counts ? badge("fires", "good") : badge("overruled", "warn")));
    }
  };
}

/** Edits change `sheet` in place, and `onedit` is told the id of their rule. */
export function ruleTable(sheet, { editable, onedit, file }) {
  const element = h("div");
  const lines = new Map();
  const used = (key) => sheet.rows.some((row) => row[key]);
  const titles = { also: "Also if", then: `Then ${sheet.goal}`, score: "Score", priority: "Priority", because: "Because" };
  const keys = Object.keys(titles).filter((key) => used(key) || key === sheet.policy || !["score", "priority"].includes(key));

  function cell(row, key, title, value, write) {
    const fit = (input) => Object.assign(input, { size: Math.min(key === "because" ? 18 : 36, Math.max(4, input.value.length)) });
    const oninput = ({ target }) => {
      write(fit(target).value);
      lines.get(row).classList.add("edited");
      onedit(row.id);
    };
    const placeholder = SHARED.includes(key) ? "" : "–";
    return h(`td.${key}`, {}, editable(row)
      ? fit(h("input", { value, placeholder, spellcheck: false, "aria-label": `${title} of ${row.id}`, oninput }))
      : value || placeholder);
  }
  const setter = (row, key) => (value) => {
    for (const each of SHARED.includes(key) ? sheet.rows.filter(({ id }) => id === row.id) : [row]) {
      each[key] = value;
      if (each !== row) lines.get(each).querySelector(`.${key} input`).value = value;
    }
  };
  const remove = (row) => Object.assign(button("×", () => {
    sheet.rows.splice(sheet.rows.indexOf(row), 1);
    draw();
    element.firstElementChild.focus();
    onedit(row.id);
  }, "small"), { ariaLabel: `Remove this row of ${row.id}` });
  const line = (row, at) => h("tr", {},
    h("th", { scope: "row" }, sheet.rows[at - 1]?.id === row.id ? h("span.muted", {}, "or") : row.id, " ", h("span.state")),
    sheet.columns.map((name) => cell(row, "test", name, Object.hasOwn(row.tests, name) ? row.tests[name] : "", (value) => (row.tests[name] = value))),
    keys.map((key) => cell(row, key, titles[key], row[key], setter(row, key))),
    h("td", {}, row.file ? editable(row) && remove(row) : badge("learned")));
  function draw() {
    lines.clear();
    for (const [at, row] of sheet.rows.entries()) lines.set(row, line(row, at));
    const head = ["Rule", ...sheet.columns, ...keys.map((key) => h(`th.${key}`, {}, titles[key])), h("th", {}, h("span.unseen", {}, "Source"))];
    fill(element, table(head, [...lines.values()], "sheet"));
  }
  function addRow() {
    let n = sheet.rows.length + 1;
    while (sheet.rows.some(({ id }) => id === `${sheet.goal}_${n}`)) n++;
    const row = { id: `${sheet.goal}_${n}`, file, tests: {}, also: "", then: "", score: "", priority: "", because: "" };
    sheet.rows.push(row);
    draw();
    lines.get(row).querySelector("input").focus();
    onedit(row.id);
  }
  function addColumn(name) {
    sheet.columns.push(name);
    draw();
  }
  draw();
  return { element, light: lighting(lines), addRow, addColumn };
}

const limit = (cell) => Number.parseFloat(cell?.replace(/^[<>=[( ]+/, "")) || 0;
const byLimit = (name) => (a, b) => limit(a.tests[name]) - limit(b.tests[name]);

export function scoreCard({ goal, columns, rows }) {
  const outcomes = [...new Set(rows.flatMap((row) => Object.keys(row.points)))];
  const lines = new Map();
  for (const name of [undefined, ...columns]) {
    for (const [at, row] of rows.filter((each) => Object.keys(each.tests)[0] === name).sort(byLimit(name)).entries()) {
      lines.set(row, h(at ? "tr" : "tr.apart", {},
        h("th", { scope: "row" }, h(at ? "span.unseen" : "span", {}, name ?? "To start with")),
        h("td", {}, row.tests[name], " ", h("span.state")),
        outcomes.map((each) => h("td.number", {}, row.points[each] || ""))));
    }
  }
  const head = ["Attribute", "If it is", ...outcomes.map((each) => h("th.number", {}, `Points for ${each}`))];
  return {
    element: [muted(`Add up the points of every line that fits. The more points a value of ${goal} has, the likelier it is.`), table(head, [...lines.values()], "points")],
    light: lighting(lines),
  };
}

export function totals(rows) {
  const sums = new Map();
  for (const [value, points] of rows.flatMap((row) => Object.entries(row.points))) sums.set(value, (sums.get(value) ?? 0) + points);
  return muted(`Points so far: ${[...sums].map(([value, sum]) => `${Number(sum.toPrecision(12))} for ${value}`).join(", ") || "none"}.`);
}
