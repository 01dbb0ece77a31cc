// Decide: a form made from the attributes, and an explained answer that follows as you type.

import { decideUrl, get, go, post, remember, url } from "./api.js";
import { answerCard, queryCard, reasonsCard, whyNotCard } from "./answer.js";
import { debounced, fill, h } from "./dom.js";
import guided from "./guided.js";
import { control } from "./inputs.js";
import { button, field, heading, link, problem, region, select, tabs } from "./parts.js";

export default async function decide(base, parameters) {
  const { version, mode = "" } = parameters;
  const { goal, inputs } = await get("form", { goal: parameters.goal ?? base.goals[0], version });
  const given = new Map(Object.entries(JSON.parse(parameters.case ?? "{}")));
  const question = () => ({ case: Object.fromEntries(given), goal, version });
  const goals = base.decisions.map((each) => each.name);
  const switchTo = (name) => go(decideUrl(question().case, { goal: name, version, mode }));
  const top = heading("Decide", `Describe a case, and see what the rules say about ${goal}, and why.`,
    goals.length > 1 && field("Decision", select(goals, goal, switchTo)),
    tabs([["", "Form"], ["guided", "One question at a time"]], mode, (each) => url("/decide", { goal, version, mode: each })));
  const past = version && version !== String(base.version) &&
    h(".notice.warn.heading.past", {}, `These are the rules as they were in version ${version}.`,
      link(decideUrl(question().case, { goal }), "Use the newest", "small"));
  const page = { base, goal, inputs, given, question };
  return [top, past, mode ? guided(page) : form(page)];
}

function form(page) {
  const { base, goal, inputs, given, question } = page;
  const controls = new Map();
  const fields = h(".inputs");
  const decision = base.decisions.find((each) => each.name === goal);
  const learned = base.decisions.filter(({ name, learned }) => learned && (name === goal || inputs.some((each) => each.name === name)));

  function changed() {
    const { version, case: values } = question();
    remember("/decide", { goal, version, case: given.size && JSON.stringify(values) });
    answer.refresh();
  }
  const later = debounced(changed);
  function put(values) {
    for (const [name, value] of values) given.set(name, value);
    drawFields();
    changed();
  }
  function drawFields() {
    const labelled = (input) => {
      controls.set(input.name, control(input, given.get(input.name), (value) => {
        if (value === undefined) given.delete(input.name);
        else given.set(input.name, value);
        later();
      }));
      return field(input.name, controls.get(input.name));
    };
    const derived = inputs.filter((each) => each.derived);
    fill(fields,
      inputs.filter((each) => !each.derived).map(labelled),
      derived.length > 0 && h("details.more", { open: derived.some((each) => given.has(each.name)) },
        h("summary", {}, "Set a step yourself"), h(".inputs.spaced", {}, derived.map(labelled))));
  }
  function mark(needs, wrong) {
    for (const [name, element] of controls) {
      element.parentElement.classList.toggle("needed", needs.includes(name));
      element.querySelector("input, select").ariaInvalid = `case.${name}` === wrong;
    }
  }

  const answer = region(async () => {
    try {
      const found = await post("derivation", question());
      mark(found.needs);
      extras.hidden = !given.size;
      if (given.size) followers.forEach((each) => each.refresh());
      return h(".stack", {}, answerCard(page, found), reasonsCard(found));
    } catch (error) {
      mark([], error.field);
      extras.hidden = true;
      return problem(error);
    }
  });
  const followers = [decision && whyNotCard(page, decision.values, put), learned.length && queryCard(page, learned.at(-1).name)].filter(Boolean);
  const extras = h(".stack", { hidden: true }, followers);
  drawFields();

  const clear = () => {
    given.clear();
    put([]);
  };
  const example = async () => {
    const values = await Promise.all(learned.map(({ name }) => someRow(name, question().version)));
    put(values.flat().filter(([name]) => inputs.some((each) => each.name === name && !each.derived)));
  };
  return h(".deciding", {},
    h("section.card.case", {},
      h(".heading", {}, h("h2", {}, "The case"),
        h(".tools", {}, learned.length > 0 && button("Try a row", example, "small"), button("Clear", clear, "small"))),
      fields),
    h(".stack", {}, answer, extras));
}

/** The values of a row of a table, drawn at random. */
async function someRow(goal, version) {
  const { count } = await get("rows", { goal, version, limit: 1 });
  const { columns, rows } = await get("rows", { goal, version, limit: 1, offset: Math.floor(Math.random() * count) });
  const value = (cell, kind) => (cell !== null && ["number", "integer"].includes(kind) ? Number(cell) : cell);
  return columns.map(({ name, kind }, at) => [name, value(rows[0][at], kind)]);
}
