// Decide: a form made from the attributes, and an explained answer that follows as you type.

import { caseOf, caseText, decideUrl, get, go, parse, post, remember, url } from "./api.js";
import { answerCard, queryCard, reasonsCard, whyNotCard } from "./answer.js";
import cases from "./cases.js";
import { debounced, fill, h, moment } from "./dom.js";
import guided from "./guided.js";
import { caseControl } from "./inputs.js";
import { button, field, goalChoice, heading, link, notice, problem, region, statusBadge, tabs } from "./parts.js";

const MODES = { "": ["Form", form], guided: ["One question at a time", guided], file: ["A file of cases", cases] };

export default async function decide(newest, parameters) {
  const record = parameters.record && (await recorded(Number(parameters.record)));
  const version = record ? String(record.version) : parameters.version;
  const base = version ? await get("base", { version }) : newest;
  const offered = Object.keys(MODES).filter((each) => each !== "file" || !base.decide_only);
  const mode = offered.includes(parameters.mode) ? parameters.mode : "";
  const wanted = record ? record.goal : parameters.goal;
  const gone = wanted && !base.decisions.some((each) => each.name === wanted);
  const { goal, inputs } = await get("form", { goal: wanted && !gone ? wanted : goalInHand(base), version });
  sessionStorage.setItem("goal", goal);

  const given = new Map(Object.entries(record ? record.case : caseOf(parameters.case)));
  const isInput = (name) => inputs.some((each) => each.name === name);
  const question = () => ({ case: Object.fromEntries([...given].filter(([name]) => isInput(name))), goal, version });
  // `made` is the version that the case was last looked at with, so that a link can tell when it is stale.
  const state = () => ({ goal, version, mode, case: caseText(given), made: !version && given.size && base.version });
  const address = (changes) => url("/decide", { ...state(), ...changes });

  const goals = base.decisions.map((each) => each.name);
  const modes = tabs(offered.map((each) => [each, MODES[each][0]]), mode, (each) => address({ mode: each }));
  const about = mode === "file" ? `See what the rules say about ${goal} for many cases at once.` : `Describe a case, and see what the rules say about ${goal}, and why.`;
  const top = heading("Decide", about, goalChoice(goals, goal, (name) => go(address({ goal: name }))), modes);
  const unused = [...given.keys()].filter((name) => !isInput(name));
  const { made } = parameters;
  const notices = h(".stack.past", {},
    record && notice([`Record ${record.record} was made on ${moment(record.created)}: `, statusBadge(record.status),
      ` ${record.decisions.join(", ")}. What you change here is only a trial, and leaves it as it is.`]),
    base.version !== newest.version && notice(`These are the rules as they were in version ${base.version}.`,
      button("Use the newest", () => go(decideUrl(Object.fromEntries(given), { goal, mode })), "small")),
    !version && made && Number(made) !== base.version && notice(`This link was made with version ${made}, and the rules have changed since.`,
      link(address({ goal: wanted, version: made, made: null }), `Use version ${made}`, "small")),
    gone && notice(`${wanted} is no decision in this version, so this is ${goal}.`),
    unused.length > 0 && notice(`Not used for ${goal}: ${unused.join(", ")}.`));

  /** Keep the case in the address, and in the links to the other modes. */
  function keep(others) {
    remember("/decide", { ...state(), ...others });
    for (const [at, each] of offered.entries()) modes.children[at].href = address({ mode: each });
  }
  const mayRecord = !record && base.version === newest.version && (base.recording || !(base.read_only || base.decide_only));
  return [top, notices, MODES[mode][1]({ base, goal, inputs, given, question, address, keep, mayRecord, parameters })];
}

async function recorded(number) {
  const [record] = (await get("records", { before: number + 1, limit: 1 })).records;
  if (record?.record !== number) throw new Error(`There is no record ${number}.`);
  return record;
}

/** The decision that was last open, or else the final one that has the most rules. */
function goalInHand({ decisions, goals }) {
  const last = decisions.find((each) => each.name === sessionStorage.getItem("goal"));
  return (last ?? decisions.filter((each) => goals.includes(each.name)).sort((a, b) => b.rules - a.rules)[0]).name;
}

function form(page) {
  const { base, goal, inputs, given, question, keep } = page;
  const controls = new Map();
  const fields = h(".inputs");
  const decision = base.decisions.find((each) => each.name === goal);
  const isStep = (name) => name === goal || inputs.some((each) => each.name === name);
  const learned = base.decide_only ? [] : base.decisions.filter((each) => each.rows > 0 && isStep(each.name));

  const later = debounced(() => answer.refresh());
  function put(values) {
    for (const [name, value] of values) given.set(name, value);
    drawFields();
    keep();
    answer.refresh();
  }
  function drawFields() {
    const labelled = (input) => {
      controls.set(input.name, caseControl(input, given, () => {
        keep();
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
      if (given.size) for (const each of followers) each.refresh();
      return h(".stack", {}, answerCard(page, found), reasonsCard(page, found));
    } catch (error) {
      mark([], error.field);
      extras.hidden = true;
      return problem(error);
    }
  });
  const followers = [whyNotCard(page, decision.values, put), learned.length && queryCard(page, learned.at(-1).name)].filter(Boolean);
  const extras = h(".stack", { hidden: true }, followers);
  drawFields();

  const clear = () => {
    given.clear();
    put([]);
  };
  const example = async () => {
    const values = await Promise.all(learned.map((each) => someRow(each, base.version)));
    put(values.flat().filter(([name]) => inputs.some((each) => each.name === name && !each.derived)));
  };
  return h(".deciding", {},
    h("section.card.case", {},
      h(".heading", {}, h("h2", {}, "The case"),
        h(".tools", {}, learned.length > 0 && button("Try a row", example, "small"), button("Clear", clear, "small"))),
      fields,
      decision.policy && !base.decide_only && !question().version && h(".spaced", {},
        button("See it in the grid", () => go(url("/grid", { goal, case: JSON.stringify(question().case) })), "small"))),
    h(".stack", {}, answer, extras));
}

/** The values of a row of a decision's table, drawn at random. */
async function someRow({ name: goal, rows: count }, version) {
  const { columns, rows } = await get("rows", { goal, version, limit: 1, offset: Math.floor(Math.random() * count) });
  const value = (cell, kind) => (cell !== null && ["number", "integer"].includes(kind) ? parse(cell) : cell);
  return columns.map(({ name, kind }, at) => [name, value(rows[0][at], kind)]);
}
