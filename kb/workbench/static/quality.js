// How good learned rules are: on held-out rows, on new cases, and whether those have drifted.

import { get, send, url } from "./api.js";
import { fill, h, percent } from "./dom.js";
import { badge, muted, noteList, region, svg, table } from "./parts.js";
import { dropZone } from "./upload.js";

const gallery = (plots) => plots.length > 0 && h(".plots", {}, plots.map(svg));

export const heldOutPlots = (scope) => region(async () => gallery((await get("plots", scope)).plots));

/** A folded card that sends a file of cases to a route, and shows what comes back. */
function trial(title, prompt, route, scope, show) {
  const result = h("div", { role: "status" });
  const zone = dropZone(prompt, async (file) => {
    fill(result, h("h3", {}, file.name), show(await send("POST", url(route, { ...scope, name: file.name }), file)));
  });
  return h("details.card.more", {}, h("summary", {}, title), h(".spaced", {}, zone), result);
}

export const evaluation = (scope) =>
  trial("Measure the rules on new cases", `Drop other cases whose ${scope.goal} is known`, "evaluate", scope,
    ({ summary, notes, plots }) => [h("p.told", {}, summary.join("\n")), gallery(plots), noteList(notes)]);

export const drift = (scope) =>
  trial("See whether new cases have drifted", "Drop recent cases, with or without their outcome", "drift", scope, (found) => [
    h(found.drifted ? "p.notice.warn" : "p.notice", {}, found.summary.join("\n")),
    table(["Column", "Shift (PSI)", "Largest change", "In the table", "In these cases"],
      [{ ...found.answers, attribute: "The answers" }, ...found.attributes].map(shift)),
    muted("A shift of 0.2 or more counts as drift, unless chance can explain it."),
  ]);

function shift({ attribute, psi, drifted, groups }) {
  const [largest] = groups.toSorted((a, b) => Math.abs(b.after - b.before) - Math.abs(a.after - a.before));
  return h("tr", {},
    h("th", { scope: "row" }, attribute),
    h("td", {}, psi.toFixed(2), " ", drifted && badge("drifted", "warn")),
    [largest.group, percent(largest.before), percent(largest.after)].map((each) => h("td", {}, each)));
}
