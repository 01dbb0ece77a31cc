// Data: the table, how far it determines its outcome, and which columns matter.

import { get, go, url } from "./api.js";
import { fill, h, number, percent } from "./dom.js";
import { card, empty, goalChoice, heading, link, muted, noteList, pagedRows, region, select, unfolding } from "./parts.js";
import { drift, evaluation, heldOutPlots } from "./quality.js";

const MOST_BARS = 12;
const MOST_REDUCTS = 8;

export default function data(base, parameters) {
  const learned = base.decisions.filter((each) => each.rows > 0).map((each) => each.name);
  if (!learned.length) {
    const start = !base.read_only && link("/learn", "Learn from a table", "primary");
    return [heading("Data"), empty("This base holds no rows.", start)];
  }
  const scope = { goal: parameters.goal ?? learned[0], version: base.version };
  const choose = goalChoice(learned, scope.goal, (goal) => go(url("/data", { goal })));
  const { choice } = base.decisions.find((each) => each.name === scope.goal) ?? {};
  const survey = get("table", scope);
  const told = (show) => region(async () => show(await survey));
  return [
    heading("Data", `The table that ${scope.goal} was learned from.`, choose),
    h(".stack", {},
      told(figures),
      choice && card("How good are the rules?", null, h("p.notice", {}, choice), heldOutPlots(scope)),
      h(".columns", {},
        card("Do rows that look alike agree?",
          "For each outcome: the rows that surely have it (its lower approximation), and those that only may, as they look like rows with another outcome (its boundary). This describes the table, not how the rules do on new cases.",
          told((found) => [regions(found), regionRows(scope, found)])),
        card("Which columns matter?", `How much of the doubt about ${scope.goal} each column removes on its own.`, told(importance))),
      card("Which columns are enough?",
        "A reduct is a set of columns that decides as well as all of them do, with none to spare. The core is in every reduct.",
        region(async () => {
          await survey; // The search would hold up the cards above.
          return reducts(await get("reducts", scope));
        }, "Searching…")),
      evaluation(scope),
      drift(scope),
      told(({ description, overlapping }) => !description.consistent &&
        card("Rows that are contradicted", overlapping
          ? "A missing cell matches anything, so each of these looks like some row with another outcome, which may be far down the list."
          : "Rows that look alike but have different outcomes are listed together.",
          pagedRows({ ...scope, inconsistent: true }, 10))),
      told(({ source, description: { notes } }) =>
        card(source, null, pagedRows(scope, 20),
          notes.length > 0 && h("details.more", {}, h("summary", {}, "How it was read"), noteList(notes))))),
  ];
}

function figures({ description: about, regions: classes }) {
  const figure = (value, label) => h(".figure", {}, h("strong", {}, value), h("span", {}, label));
  return h(".figures", {},
    figure(number(about.objects), "rows"),
    figure(number(about.conditions.length), "columns to decide by"),
    figure(number(classes.length), "outcomes"),
    figure(number(about.missing), "missing cells"),
    figure(percent(about.positive / about.objects), "rows uncontradicted"));
}

const bar = (label, value, ...parts) =>
  [h("span.label", { title: label }, label),
    h("span.track", {}, parts.map(([look, share]) => h(`span.${look}`, { "--share": share }))),
    h("span.value", {}, value)];

function regions({ regions: classes, description: { objects } }) {
  const key = (look, text) => h("span", {}, h(`i.${look}`), text);
  return [
    unfolding(classes, MOST_BARS, (some) => h(".bars", {}, some.map(({ value, lower, upper }) =>
      bar(value, `${number(lower)} sure` + (upper > lower ? `, ${number(upper - lower)} maybe` : ""),
        ["sure", lower / objects], ["maybe", (upper - lower) / objects])))),
    h(".legend", {}, key("sure", "surely"), key("maybe", "maybe"), key("never", "surely not")),
  ];
}

function regionRows(scope, { regions: classes }) {
  const rows = h(".spaced");
  const choices = classes.slice(0, 100).flatMap(({ value, lower, upper }) => [
    lower > 0 && [JSON.stringify({ value, region: "lower" }), `surely ${value}`],
    upper > lower && [JSON.stringify({ value, region: "boundary" }), `maybe ${value}`],
  ]).filter(Boolean);
  const show = (choice) => fill(rows, choice && pagedRows({ ...scope, ...JSON.parse(choice) }, 8));
  return [h(".narrow.spaced", {}, select([["", "Show the rows that are…"], ...choices], "", show, "Rows of an approximation")), rows];
}

function importance({ importance: gains }) {
  if (!gains.length) return muted("This was not measured for this table.");
  return unfolding(gains, MOST_BARS, (some) =>
    h(".bars.relative", {}, some.map(([name, gain]) => bar(name, percent(gain), ["sure", gain / (gains[0][1] || 1)]))));
}

function reducts({ reducts: sets, core, count, complete }) {
  const chips = (names) => h("span.chips", {},
    names.map((name) => h(core?.includes(name) ? "span.chip.core" : "span.chip", {}, name)));
  return h("dl.sets", {},
    h("dt", {}, "Core"),
    h("dd", {}, core?.length ? chips(core) : muted(core ? "Empty: no one column is indispensable." : "Not found in time.")),
    h("dt", {}, "Reducts"),
    h("dd", {},
      muted(complete ? `${number(count)} in all:` : `The search was cut short at ${number(count)}, the shortest first:`),
      unfolding(sets, MOST_REDUCTS, (some) => some.map((names) => h("p", {}, names.length ? chips(names) : "No column is needed.")))));
}
