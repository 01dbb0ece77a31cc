// History: the versions, what changed between any two, and the recorded decisions.

import { get, getFile, go, post, remember, url } from "./api.js";
import { difference } from "./diff.js";
import { counted, download, h, moment } from "./dom.js";
import {
  badge, button, card, caseChips, field, heading, link, muted, pager, region, select, statusBadge, statusOptions, table, tabs, unfolding,
} from "./parts.js";

const PAGE = 15;
const ACTIONS = { learn: "Learned from", add: "Added", remove: "Removed", restore: "Restored", erase: "Erased" };
const TABS = [["", "Versions"], ["decisions", "Recorded decisions"]];

export default async function history(base, parameters) {
  const tab = parameters.tab ?? "";
  const integrity = region(async () => {
    const { ok, problems } = await get("verify");
    return !ok && h(".problem.past", { role: "alert" }, "This base has been altered or damaged, so its history cannot be trusted:",
      unfolding(problems, PAGE, (some) => h("ul.notes", {}, some.map((each) => h("li", {}, each)))));
  }, "Verifying the history…");
  return [
    heading("History", "Every change makes a new version.", tabs(TABS, tab, (each) => url("/history", { tab: each }))),
    integrity,
    tab ? decisions(parameters) : versions(base, (await get("versions")).versions.reverse(), parameters),
  ];
}

function versions(base, log, parameters) {
  const numberOf = (ref) => String(log.find((each) => each.tags.includes(ref))?.version ?? ref);
  const state = { before: numberOf(parameters.before ?? log.length - 1), after: numberOf(parameters.after ?? log.length) };
  const compare = (changes) => {
    remember("/history", Object.assign(state, changes));
    [from.value, to.value] = [state.before, state.after];
    changed.refresh();
  };
  const numbers = log.map((each) => String(each.version));
  const from = select(numbers, state.before, (before) => compare({ before }));
  const to = select(numbers, state.after, (after) => compare({ after }));
  const changed = region(async () => difference(await get("diff", state)), "Comparing…", log.length > 1);
  const comparison = log.length < 2 ? muted("There is only one version so far.") : h("div", {},
    h(".tools.bottom", {}, field("From version", from), field("To version", to)), h(".spaced", {}, changed));
  const list = region(async (offset = 0) => [
    h("ul.cases", {}, log.slice(offset, offset + PAGE).map((version) => entry(base, version, () => {
      compare({ before: String(version.version - 1), after: String(version.version) });
      comparison.scrollIntoView({ block: "nearest" });
    }))),
    pager(offset, PAGE, log.length, list.refresh),
  ]);
  return h(".columns.top", {},
    h(".stack", {}, card("Versions", null, list), region(async () => sharing(base, numbers, await get("formats")))), card("What changed", null, comparison));
}

function sharing({ name, decisions }, numbers, { formats }) {
  const version = select(numbers, numbers[0]);
  const goal = select([["", "The final one, or all"], ...decisions.map((each) => each.name)], "");
  const format = select(Object.keys(formats), "");
  const stem = () => `${name.replace(/\.kb$/, "")}-${version.value}`;
  const report = async () => download(`${stem()}.html`, (await get("report", { version: version.value })).text);
  const save = async () =>
    download(stem() + formats[format.value], await getFile("export", { to: format.value, version: version.value, goal: goal.value }));
  return card("Take a version with you", null,
    h(".tools.bottom", {}, field("Version", version), button("Download a report", report)),
    h(".tools.bottom.spaced", {}, field("Format", format), field("Decision", goal), button("Export", save)));
}

function entry(base, { version, action, source, rules, message, author, created, tags }, compare) {
  const change = async (path, body) => {
    await post(path, { version, ...body });
    go("/history");
  };
  const tag = () => {
    const name = prompt(`A name for version ${version}. It can never be moved.`);
    return name && change("tag", { name });
  };
  const restore = () => confirm(`Make a new version that is like version ${version}?`) && change("restore");
  return h("li", {},
    h("span.count", {}, version),
    h("div", {},
      h("p", {}, h("b", {}, `${ACTIONS[action] ?? action} ${source} `), tags.map((name) => badge(name, "good"))),
      message && h("p", {}, message),
      h("small", {}, [rules > 0 && counted(rules, "rule"), author, moment(created)].filter(Boolean).join(" · "))),
    h("span.tools", {},
      version > 1 && button("Changes", compare, "small"),
      !base.read_only && button("Tag", tag, "small"),
      !base.read_only && version < base.version && button("Restore", restore, "small")));
}

function decisions({ status, since, until, id, attribute, value }) {
  const state = { status, since, until, id, attribute, value };
  const filter = (changes) => {
    remember("/history", { tab: "decisions", ...Object.assign(state, changes) });
    list.refresh();
  };
  const list = region(async (trail = []) => {
    // Times are shown in the reader's zone, so a day is the reader's too.
    const instant = (day, time) => day && new Date(`${day}T${time}`).toISOString();
    const span = { since: instant(state.since, "00:00:00"), until: instant(state.until, "23:59:59") };
    const { records, next } = await get("records", { ...state, ...span, before: trail.at(-1), limit: 25 });
    if (!records.length) {
      if (Object.values(state).some(Boolean)) return muted("No recorded decision fits these filters.");
      return muted("None yet. Record one in Decide. Whoever runs the server can also have it record every answer that it gives to applications.");
    }
    return [
      table(["Record", "Answer", "When", "Case", "Version", "Why"], records.map(record)),
      (next || trail.length > 0) && h(".pager", {},
        h("button", { disabled: !trail.length, onclick: () => list.refresh(trail.slice(0, -1)) }, "Newer"),
        h("button", { disabled: !next, onclick: () => list.refresh([...trail, next]) }, "Older")),
    ];
  });
  const box = (key, type) => h("input", { type, value: state[key], onchange: ({ target }) => filter({ [key]: target.value.trim() }) });
  return h(".card", {},
    h(".filters", {},
      field("Status", select([["", "Any"], ...statusOptions], status, (value) => filter({ status: value }))),
      field("Key", box("id", "text")),
      field("Attribute", box("attribute", "text")),
      field("Its value", box("value", "text")),
      field("From", box("since", "date")),
      field("Until", box("until", "date"))),
    list);
}

const record = ({ record: number, case_id: key, created, case: given, goal, status, decisions: values, version }) =>
  h("tr", {},
    h("td", {}, number, key && h("small", {}, key)),
    h("td", {}, status !== "decided" && statusBadge(status), ` ${goal}: `, h("b", {}, values.join(", ") || "–")),
    h("td", {}, moment(created)),
    h("td", {}, caseChips(given, 6)),
    h("td", {}, version),
    h("td", {}, link(url("/decide", { record: number }), "Explain", "small")));
