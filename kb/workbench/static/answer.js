// An answer and its reasons, as both modes of Decide show them.

import { post } from "./api.js";
import { counted, fill, h, number, percent } from "./dom.js";
import { button, card, caseChips, diagram, muted, region, ruleList, select, statusBadge } from "./parts.js";

const MOST_RULES = 5;
const MOST_STEPS = 20;

export function answerCard({ base, question }, answer) {
  const { goal, status, decisions, notes = [] } = answer;
  const asked = { ...question(), version: answer.version, record: true };
  const record = h(".tools", {}, button("Record this decision", async () => {
    const kept = await post("classify", asked);
    fill(record, h("a", { href: "/history?tab=decisions" }, `Kept as record ${kept.record}`));
  }, "small"));
  const joined = decisions.join(status === "ambiguous" ? " or " : ", ");
  return h(`section.card.answer.${status}`, { role: "status" },
    h(".heading", {},
      h("div", {}, statusBadge(status), h("h2", {}, h("span.muted", {}, `${goal} = `), joined || "?")),
      status !== "needs_input" && (!base.read_only || base.recording) && record),
    status !== "decided" && h("p", {}, answer.sentence),
    answer.action && muted(`Least risk: ${answer.action}, with ${percent(answer.confidence ?? 0)} confidence.`),
    notes.map((note) => muted(note)));
}

export function reasonsCard({ steps, svg, version }) {
  const fired = steps.filter((step) => step.count);
  if (!fired.length) return null;
  const step = ({ attribute, rules, count }) => [
    h("h3", {}, `${counted(count, "rule")} fired for ${attribute}`),
    folded(rules, { version }),
    count > rules.length && muted(`${number(count - rules.length)} more are not shown.`),
  ];
  return card("Why", null,
    diagram(svg),
    fired.slice(0, MOST_STEPS).map(step),
    fired.length > MOST_STEPS && muted(`And ${counted(fired.length - MOST_STEPS, "earlier step")}.`));
}

const folded = (rules, options) => [
  ruleList(rules.slice(0, MOST_RULES), options),
  rules.length > MOST_RULES && h("details.more", {},
    h("summary", {}, `Show ${rules.length - MOST_RULES} more`), ruleList(rules.slice(MOST_RULES), options)),
];

/** A card with a part that is loaded again on each `refresh`. */
function following(title, about, load, ...controls) {
  const part = region(load, "Searching…", false);
  return Object.assign(card(title, about, controls, part), { refresh: part.refresh });
}

export function queryCard({ question }, goal) {
  return following("Minimal rules for this case",
    `The shortest reasons that the table gives for ${goal} here, whether or not they were stored.`,
    async () => {
      const { rules, complete } = await post("query", { ...question(), goal, limit: 20, seconds: 1 });
      if (!rules.length) return muted(complete ? "None fits the values given so far." : "None was found in time.");
      return [folded(rules, { stored: false }), !complete && muted("There may be more than these.")];
    });
}

export function whyNotCard({ goal, question }, values, put) {
  let wanted = "";
  const choose = (value) => {
    wanted = value;
    element.refresh();
  };
  const element = following("Why not…", null,
    async () => wanted && obstacles(await post("why-not", { ...question(), why_not: wanted }), goal, put),
    h(".narrow", {}, select([["", `Choose another value of ${goal}`], ...values], "", choose, "Why not")));
  return element;
}

function obstacles({ obstacles: found, changes, smallest, why_not: value }, goal, put) {
  if (!found.length) return h("p.notice.spaced", {}, `Nothing blocks ${goal} = ${value}: that is the answer.`);
  const none = smallest ? "No other values of the inputs give it." : "No such change was found, but there may be one.";
  return [
    h("h3", {}, `What would give ${goal} = ${value}` + (changes.length && !smallest ? " (fewer changes may do)" : "")),
    changes.length
      ? h("ul.cases", {}, changes.map((change) =>
        h("li", {}, h("div", {}, caseChips(change)), button("Try it", () => put(Object.entries(change)), "small"))))
      : muted(none),
    h("h3", {}, "What stands in the way"),
    h("ul.cases", {}, found.slice(0, MOST_STEPS).map(({ message }) => h("li.told", {}, message))),
    found.length > MOST_STEPS && muted(`And ${number(found.length - MOST_STEPS)} more.`),
  ];
}
