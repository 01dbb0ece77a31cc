// Grid: a decision with a rule to a row. Edits are tried before they are saved, and rows that fire light up.

import { caseOf, caseText, decideUrl, get, go, post, remember, url } from "./api.js";
import { debounced, h } from "./dom.js";
import { effectOf, flawsOf } from "./draft.js";
import { caseControl } from "./inputs.js";
import { button, card, empty, field, goalChoice, heading, link, muted, region, replace, select, statusBadge, tabs } from "./parts.js";
import { ruleTable, scoreCard, totals } from "./rule-table.js";

const READ_ONLY_FILE = /\.(dmn|xml|json)$/i;

export default async function grid(base, parameters) {
  const goals = base.decisions.filter((each) => each.policy).map((each) => each.name);
  const goal = [parameters.goal, sessionStorage.getItem("goal"), ...base.goals, ...goals].find((each) => goals.includes(each));
  if (!goal) return [heading("Grid"), empty("This base has only formulas.")];
  const scope = { goal, version: base.version };
  const given = new Map(Object.entries(caseOf(parameters.case)));
  const state = (changes) => ({ ...parameters, goal, case: caseText(given), ...changes });
  const chooser = goalChoice(goals, goal, (name) => go(url("/grid", state({ goal: name, into: null }))));
  const [sheet, { inputs }] = await Promise.all([get("grid", scope).catch((error) => error), get("form", scope)]);
  if (sheet instanceof Error) return [heading("Grid", null, chooser), empty(sheet.message, link(url("/rules", { goal }), "Open Rules"))];

  const files = [...new Set(sheet.rows.map((row) => row.file))].filter((name) => name && !READ_ONLY_FILE.test(name));
  const file = files.includes(parameters.into) ? parameters.into : files[0] ?? `${goal.replace(/[^\p{L}\p{N}_-]/gu, "_")}.rules`;
  const asCard = sheet.scorecard && parameters.as !== "grid";
  const locked = base.read_only || asCard;
  const touched = new Set();
  let draft = null;
  let edits = 0;

  const onedit = (id) => {
    touched.add(id);
    edits++;
    save.disabled = true;
    later();
  };
  const editable = (row) => !locked && (row.file === null || row.file === file);
  const rules = asCard ? scoreCard(sheet) : ruleTable(sheet, { editable, onedit, file });
  const flaws = region(async () => draft && flawsOf(draft, goal), "Checking…", false);
  const effect = region(async () => {
    if (!touched.size) return muted("Edit a cell to see gaps, overlaps and changed answers. Nothing is stored until you save.");
    const mine = edits;
    const rowsOf = (id) => sheet.rows.filter((row) => row.id === id).map(({ id, file, points, ...cells }) => cells);
    draft = null;
    try {
      const text = await post("grid", { ...scope, name: file, rules: Object.fromEntries([...touched].map((id) => [id, rowsOf(id)])) });
      const { content } = await effectOf(text);
      draft = text;
      save.disabled = mine !== edits;
      return content;
    } finally {
      flaws.refresh();
      answer.refresh();
    }
  });
  const later = debounced(effect.refresh, 400);
  const message = h("input", { maxLength: 2000 });
  const save = button("Save as a new version", async () => {
    rules.element.inert = true;
    try {
      await post("add", { ...draft, based_on: scope.version, message: message.value });
    } catch (error) {
      if (error.field !== "based_on") throw error;
      scope.version = (await get("base")).version;
      await effect.refresh();
      throw new Error(`Someone has saved ${file} meanwhile. Your edits now sit on top of theirs: read what would change, and save again.`);
    } finally {
      rules.element.inert = false;
    }
    touched.clear();
    go(url("/grid", state()));
  }, "primary");
  save.disabled = true;

  const answer = region(async () => {
    rules.light(() => false);
    const known = Object.fromEntries([...given].filter(([name]) => inputs.some((each) => each.name === name)));
    if (!Object.keys(known).length) return muted("Fill in a case, and the rows that fire for it light up.");
    if (touched.size && !draft) return muted("Mend the edit to try this case.");
    const found = await post("fired", { ...scope, case: known, draft });
    // An edited row may stand for several alternatives.
    const fires = (row) => found.rows.some(([id, nth]) =>
      id === row.id && (touched.has(id) || sheet.rows.filter((each) => each.id === id)[nth] === row));
    rules.light(fires, found.overruled);
    return h(".tools.outcome", { role: "status" },
      statusBadge(found.status), h("strong", {}, `${goal} = ${found.decisions.join(", ") || "?"}`),
      draft ? muted("with your edits") : link(decideUrl(known, { goal }), "Explain", "small"),
      asCard && totals(sheet.rows.filter(fires)));
  });
  const tryLater = debounced(answer.refresh);
  const input = (each) => field(each.name, caseControl(each, given, () => {
    remember("/grid", state());
    tryLater();
  }));

  const top = heading("Grid", `The rules of ${goal}, under the policy ${sheet.policy}.`, chooser,
    files.length > 1 && !locked && field("File to edit", select(files, file, (into) => go(url("/grid", state({ into }))))),
    sheet.scorecard && tabs([["", "Card"], ["grid", "Grid"]], asCard ? "" : "grid", (as) => url("/grid", state({ as }))));
  top.addEventListener("leaving", (event) => touched.size && event.preventDefault());
  const adding = h(".tools.spaced");
  const offer = () => replace(adding, [
    button("Add a rule", rules.addRow, "small"),
    h(".narrow", {}, select([["", "Add a column…"], ...inputs.map((each) => each.name).filter((name) => !sheet.columns.includes(name))], "", (name) => {
      rules.addColumn(name);
      offer();
    }, "Add a column")),
  ]);
  if (!locked) offer();
  return [top, h(asCard ? ".columns.top" : ".stack", {},
    h("section.card", {}, rules.element,
      !locked && [adding, h("small.spaced", {}, `A cell takes a value, a list (a, b), not(a), a test (< 5) or a range ([1..5)). An empty one fits anything. Edits are saved in ${file}.`)]),
    h(".columns.top", {},
      card("The case in hand", null, answer, h(".inputs.spaced", {}, inputs.filter((each) => !each.derived || given.has(each.name)).map(input))),
      !locked && card("What would change", null, flaws, effect, h(".tools.bottom.spaced", {}, field("Why this change? (optional)", message), save))))];
}
