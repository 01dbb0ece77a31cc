// Check: the flaws of the rules, each with a case that shows it.

import { decideUrl, get, go, url } from "./api.js";
import { h } from "./dom.js";
import { button, card, caseChips, goalChoice, heading, link, region, ruleLink, unfolding } from "./parts.js";

const KINDS = {
  violated: ["Violated", "Assertions that some case breaks.", "bad"],
  fault: ["Faults", "Cases for which a formula fails, as by a division by zero.", "bad"],
  conflict: ["Conflicts", "Cases for which rules contradict each other.", "bad"],
  gap: ["Gaps", "Cases that no rule answers.", "warn"],
  contradicted: ["Contradicted", "Written rules that the stored table speaks against.", "warn"],
  stale: ["Stale", "Written rules that override a learned rule which is no longer there.", "warn"],
  undeclared: ["Undeclared", "Values that rules name and no declaration lists, often typing mistakes.", "warn"],
  unreachable: ["Unreachable", "Rules that can never decide.", "plain"],
  redundant: ["Redundant", "Rules without which every answer stays the same.", "plain"],
};

export default function check(base, { goal }) {
  const result = region(async (thorough) => {
    const found = await get("check", { goal, version: base.version, ...(thorough && { seconds: 60, limit: 200 }) });
    const further = !found.complete && !thorough && button("Search for up to a minute", () => result.refresh(true));
    const kinds = Object.keys(KINDS);
    return h(".stack", {},
      h(".figures.tallies", {}, kinds.map((kind) => tally(kind, found))),
      found.complete && !found.findings.length && h("p.notice", {}, "Nothing is wrong: this is proved for every complete case."),
      !found.complete && h(".notice.warn.heading", {}, "The search was cut short. What is listed is proved, but there may be more.", further),
      kinds.map((kind) => section(kind, found)));
  }, "Checking…");
  const goals = base.decisions.map((each) => each.name);
  const choice = goalChoice(goals, goal, (name) => go(url("/check", { goal: name })), { all: true });
  return [heading("Check", "Looks for flaws over every possible case, not only those in the table.", choice), result];
}

const ofKind = (kind, { findings }) => findings.filter((each) => each.kind === kind);

function tally(kind, found) {
  const count = ofKind(kind, found).length;
  const atLeast = count ? `${count}+` : "?";
  return h(`.figure.${count ? KINDS[kind][2] : "plain"}`, {},
    h("strong", {}, kind in found.cut_short ? atLeast : count),
    h("span", {}, KINDS[kind][0]));
}

function section(kind, found) {
  const flaws = ofKind(kind, found);
  const [title, meaning] = KINDS[kind];
  return flaws.length > 0 && card(title, meaning, h("ul.cases", {}, flaws.map(finding)));
}

const finding = ({ message, witness, other, rules, goal }) =>
  h("li", {},
    h("div", {},
      h("p", {}, message),
      [witness, other].map((each) => each && caseChips(each)),
      rules.length > 0 && unfolding(rules, 10, (some) => some.map(ruleLink), "p.tools")),
    witness && link(decideUrl(witness, { goal }), "Open in Decide", "small"),
    other && link(decideUrl(other, { goal }), "Open the second case", "small"));
