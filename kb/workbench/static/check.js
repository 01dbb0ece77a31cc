// Check: the flaws of the rules, each with a case that shows it.

import { decideUrl, get } from "./api.js";
import { h } from "./dom.js";
import { button, card, caseChips, heading, link, region, ruleLink } from "./parts.js";

const KINDS = {
  conflict: ["Conflicts", "Cases for which rules contradict each other.", "bad"],
  gap: ["Gaps", "Cases that no rule answers.", "warn"],
  contradicted: ["Contradicted", "Written rules that the stored table speaks against.", "warn"],
  undeclared: ["Undeclared", "Values that rules name and no declaration lists, often typing mistakes.", "warn"],
  unreachable: ["Unreachable", "Rules that can never decide.", "plain"],
  redundant: ["Redundant", "Rules without which every answer stays the same.", "plain"],
};

export default function check(base) {
  const result = region(async (thorough) => {
    const found = await get("check", { version: base.version, ...(thorough && { seconds: 60, limit: 200 }) });
    const further = !found.complete && !thorough && button("Search for up to a minute", () => result.refresh(true));
    return h(".stack", {},
      h(".figures", {}, Object.keys(KINDS).map((kind) => tally(kind, found))),
      found.complete && !found.findings.length && h("p.notice", {}, "Nothing is wrong: this is proved for every complete case."),
      !found.complete && h(".notice.warn.heading", {}, "The search was cut short. What is listed is proved, but there may be more.", further),
      Object.keys(KINDS).map((kind) => section(kind, found)));
  }, "Checking every possible case…");
  return [heading("Check", "Looks for flaws over every possible case, not only those in the table."), result];
}

const ofKind = (kind, { findings }) => findings.filter((each) => each.kind === kind);

function tally(kind, found) {
  const count = ofKind(kind, found).length;
  const open = kind in found.cut_short;
  return h(`.figure.${count ? KINDS[kind][2] : "plain"}`, {},
    h("strong", {}, open ? (count ? `${count}+` : "?") : count),
    h("span", {}, KINDS[kind][0]));
}

function section(kind, found) {
  const flaws = ofKind(kind, found);
  const [title, about] = KINDS[kind];
  return flaws.length > 0 && card(title, about, h("ul.cases", {}, flaws.map(finding)));
}

const finding = ({ message, witness, rules, goal }) =>
  h("li", {},
    h("div", {},
      h("p", {}, message),
      witness && h("a.witness", { href: decideUrl(witness, { goal }), tabIndex: -1 }, caseChips(witness)),
      rules.length > 0 && h("p.tools", {}, rules.slice(0, 10).map(ruleLink))),
    witness && link(decideUrl(witness, { goal }), "Open in Decide", "small"));
