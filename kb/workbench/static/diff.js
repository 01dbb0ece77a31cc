// The difference between two versions, as the editor and History show it.

import { decideUrl } from "./api.js";
import { counted, h, number } from "./dom.js";
import { caseChips, link, muted, ruleText, statusBadge, unfolding } from "./parts.js";
import { withoutAdvice } from "./words.js";

const MOST_RULES = 30;
const SETTINGS = { formulas: "formula", policies: "policy", declarations: "attribute", assertions: "assertion" };

export function difference(diff) {
  const settings = Object.entries(SETTINGS).flatMap(([key, what]) => (diff[key] ?? []).map((each) => [what, each]));
  return [
    verdict(diff),
    diff.changes.length > 0 && h("ul.cases", {}, diff.changes.map((each) => change(each, diff.versions))),
    diff.changes.length > 0 && !diff.complete && muted("More cases may differ than these."),
    changedRules("removed", "−", diff.removed, diff.n_removed),
    changedRules("added", "+", diff.added, diff.n_added),
    settings.length > 0 && [
      h("h3", {}, "Formulas and declarations"),
      unfolding(settings, MOST_RULES, (some) => h("ul.notes", {}, some.map(([what, { attribute, before, after }]) =>
        h("li", {}, `${what} ${attribute}: ${before ?? "none"} → ${after ?? "none"}`)))),
    ],
  ];
}

function verdict({ equivalent, cut_short: cause }) {
  if (equivalent) return h("p.notice", {}, "Proved: every complete case gets the same answer as before.");
  if (equivalent === false) return h("p.notice.warn", {}, "Some cases get another answer. For example:");
  return h("p.notice.warn", {}, `It is not known whether any answer changes: ${withoutAdvice(cause)}.`);
}

function change(each, versions) {
  const answer = (status, values) => [status !== "decided" && statusBadge(status), " ", h("b", {}, values.join(", "))];
  return h("li", {},
    h("div", {},
      h("p", {}, `${each.goal}: `, answer(each.before_status, each.before), " → ", answer(each.after_status, each.after)),
      caseChips(each.witness)),
    h("span.tools", {}, versions.filter(Boolean).map((version) =>
      link(decideUrl(each.witness, { goal: each.goal, version }), `Open in version ${version}`, "small"))));
}

function changedRules(what, sign, rules, count) {
  if (!count) return null;
  return [
    h("h3", {}, `${counted(count, "rule")} ${what}`),
    unfolding(rules, MOST_RULES, (some) => some.map((rule) =>
      h(`p.changed.${what}`, {}, h("span.id", {}, `${sign} ${rule.id}`), ruleText(rule.text)))),
    count > rules.length && muted(`The last ${number(count - rules.length)} are not listed.`),
  ];
}
