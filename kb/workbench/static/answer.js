// An answer and its reasons, as both modes of Decide show them.

import { post, url } from "./api.js";
import { counted, h, number, percent } from "./dom.js";
import { button, card, caseChips, diagram, muted, region, replace, ruleList, select, statusBadge, unfolding } from "./parts.js";

const MOST_RULES = 5;
const MOST_STEPS = 20;

export function answerCard(page, answer) {
  const { goal, status, decisions, probabilities, reasons, notes = [] } = answer;
  const joined = decisions.join(status === "ambiguous" ? " or " : ", ");
  const likeliest = Object.entries(probabilities ?? {}).sort((a, b) => b[1] - a[1]).slice(0, MOST_RULES);
  return h(`section.card.answer.${status}`, { role: "status" },
    h(".heading", {},
      h("div", {}, statusBadge(status), h("h2", {}, h("span.muted", {}, `${goal} = `), joined || (status === "decided" ? "none" : "?"))),
      page.mayRecord && !["needs_input", "invalid"].includes(status) && recorder(page, answer)),
    status !== "decided" && h("p", {}, answer.sentence),
    likeliest.length > 0 && muted(`Probability: ${likeliest.map(([value, share]) => `${value} ${percent(share)}`).join(", ")}.`),
    reasons?.length > 0 && muted(`What weighed most: ${reasons.join(", ")}.`),
    answer.action && muted(`Least risk: ${answer.action}, with ${percent(answer.confidence ?? 0)} confidence.`),
    notes.map((note) => muted(note)));
}

function recorder({ question }, { version }) {
  const asked = { ...question(), version, record: true };
  const key = h("input", { placeholder: "Your key for it (optional)", "aria-label": "Key of the case" });
  const element = h(".tools.recorder", {}, key, button("Record this decision", async () => {
    const kept = await post("classify", { ...asked, id: key.value.trim() || null });
    replace(element, h("a", { href: url("/decide", { record: kept.record }), autofocus: true }, `Kept as record ${kept.record}`));
  }, "small"));
  return element;
}

export function reasonsCard({ base }, { steps, svg, version }) {
  const told = steps.filter((step) => step.count || step.working.length);
  if (!told.length) return null;
  const step = ({ attribute, rules, count, working }) => [
    h("h3", {}, count ? `${counted(count, "rule")} fired for ${attribute}` : attribute),
    folded(rules, { version, stored: !base.decide_only }),
    count > rules.length && muted(`${number(count - rules.length)} more are not shown.`),
    working.map((text) => h("p.told.working", {}, text)),
  ];
  return card("Why", null,
    diagram(svg),
    unfolding(told, MOST_STEPS, (some) => some.map(step)));
}

const folded = (rules, options) => unfolding(rules, MOST_RULES, (some) => ruleList(some, options));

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

export function whyNotCard({ goal, question, inputs }, values, put) {
  let wanted = "";
  const fixed = new Set();
  const choose = (value) => {
    wanted = value.trim();
    element.refresh();
  };
  const fix = (name) => h("label.chip", {},
    h("input", { type: "checkbox", "aria-label": "Cannot change", onchange: ({ target }) => {
      if (target.checked) fixed.add(name);
      else fixed.delete(name);
      element.refresh();
    } }), ` ${name}`);
  const chooser = values.length
    ? select([["", `Choose another value of ${goal}`], ...values], "", choose, "Why not")
    : h("input", { placeholder: "A value, or a test such as < 10", "aria-label": "Why not", onchange: ({ target }) => choose(target.value) });
  const element = following("Why not…", null,
    async () => wanted && obstacles(await post("why-not", { ...question(), why_not: wanted, fixed: [...fixed] }), put),
    h(".narrow", {}, chooser),
    h("details.more", {}, h("summary", {}, "What cannot change"),
      h(".chips.spaced", {}, inputs.filter((each) => !each.derived).map((each) => fix(each.name)))));
  return element;
}

function obstacles({ obstacles: found, changes, smallest, aim }, put) {
  if (!found.length) return h("p.notice.spaced", {}, `Nothing blocks ${aim}: that is the answer.`);
  const none = smallest ? "No other values of the inputs give it." : "No such change was found, but there may be one.";
  return [
    h("h3", {}, `What would give ${aim}` + (changes.length && !smallest ? " (fewer changes may do)" : "")),
    changes.length
      ? h("ul.cases", {}, changes.map((change) =>
        h("li", {}, h("div", {}, caseChips(change)), button("Try it", () => put(Object.entries(change)), "small"))))
      : muted(none),
    h("h3", {}, "What stands in the way"),
    unfolding(found, MOST_STEPS, (some) => h("ul.cases", {}, some.map(({ message }) => h("li.told", {}, message)))),
  ];
}
