// What a file would do if it were saved, as the editor and the grid show it.

import { post, url } from "./api.js";
import { difference } from "./diff.js";
import { h } from "./dom.js";
import { badge, caseChips, muted } from "./parts.js";

const FLAWS = { violated: ["Assertion broken", "bad"], fault: ["Fault", "bad"], conflict: ["Overlap", "bad"], gap: ["Gap", "warn"] };

export async function effectOf(file) {
  const diff = await post("preview", file);
  return { diff, content: [diff.doubts.map((each) => h("p.problem.past", { role: "alert" }, each)), difference(diff)] };
}

export async function flawsOf(file, goal) {
  const { findings, cut_short: open } = await post(url("flaws", { goal }), file);
  const found = findings.filter((each) => each.kind in FLAWS);
  const complete = !Object.keys(FLAWS).some((kind) => kind in open);
  return h(".past.flaws", {},
    found.length > 0 && h("ul.cases", {}, found.map(({ kind, message, witness }) =>
      h("li", {}, h("div", {}, h("p", {}, badge(...FLAWS[kind]), " ", message), witness && caseChips(witness))))),
    !complete && muted("The search for gaps and overlaps was cut short, so some may be missing."),
    complete && !found.length && h("p.notice", {}, "No gaps, and no overlaps that disagree."));
}
