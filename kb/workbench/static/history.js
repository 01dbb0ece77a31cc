// History: the versions, what changed between any two, and the recorded decisions.

import { decideUrl, get, go, post, remember, url } from "./api.js";
import { difference } from "./diff.js";
import { counted, download, h, moment } from "./dom.js";
import {
  badge, button, card, caseChips, field, heading, link, muted, pager, region, select, statusBadge, statusOptions, table, tabs,
} from "./parts.js";

const PAGE = 15;
const ACTIONS = { learn: "Learned from", add: "Added", remove: "Removed", restore: "Restored" };
const TABS = [["", "Versions"], ["decisions", "Recorded decisions"]];

export default async function history(base, parameters) {
  const tab = parameters.tab ?? "";
  const report = button("Download a report", async () => download(`${base.name}.html`, (await get("report")).text));
  return [
    heading("History", "Every change makes a new version, and no version is ever altered.",
      tabs(TABS, tab, (each) => url("/history", { tab: each })), report),
    tab ? decisions(base, parameters) : versions(base, (await get("versions")).versions.reverse(), parameters),
  ];
}

function versions(base, log, parameters) {
  const state = { before: String(log.length - 1), after: String(log.length), ...parameters };
  const compare = (changes) => {
    remember("/history", Object.assign(state, changes));
    comparison.refresh();
  };
  const numbers = log.map((each) => String(each.version));
  const comparison = region(async () => {
    if (log.length < 2) return muted("There is only one version so far.");
    return [
      h(".tools.bottom", {},
        field("From version", select(numbers, state.before, (before) => compare({ before }))),
        field("To version", select(numbers, state.after, (after) => compare({ after })))),
      h(".spaced", {}, region(async () => difference(await get("diff", state)), "Comparing…")),
    ];
  });
  const list = region(async (offset = 0) => [
    h("ul.cases", {}, log.slice(offset, offset + PAGE).map((version) => entry(base, version, () => {
      compare({ before: String(version.version - 1), after: String(version.version) });
      comparison.scrollIntoView({ block: "nearest" });
    }))),
    pager(offset, PAGE, log.length, list.refresh),
  ]);
  return h(".columns.top", {}, card("Versions", null, list), card("What changed", null, comparison));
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
      h("p", {}, h("b", {}, `${ACTIONS[action]} ${source} `), tags.map((name) => badge(name, "good"))),
      message && h("p", {}, message),
      h("small", {}, [rules > 0 && counted(rules, "rule"), author, moment(created)].filter(Boolean).join(" · "))),
    h("span.tools", {},
      version > 1 && button("Changes", compare, "small"),
      !base.read_only && button("Tag", tag, "small"),
      !base.read_only && version < base.version && button("Restore", restore, "small")));
}

function decisions(base, { status, since, until }) {
  const state = { status, since, until };
  const filter = (changes) => {
    remember("/history", { tab: "decisions", ...Object.assign(state, changes) });
    list.refresh();
  };
  const list = region(async (trail = []) => {
    const { records, next } = await get("records", { ...state, before: trail.at(-1), limit: 25 });
    if (!records.length) {
      if (Object.values(state).some(Boolean)) return muted("No recorded decision fits these filters.");
      return muted("None yet. Record one in Decide, or start the server with --record to keep all that applications ask for.");
    }
    return [
      table(["Record", "When", "Case", "Answer", "Version", ""], records.map(record)),
      (next || trail.length > 0) && h(".pager", {},
        h("button", { disabled: !trail.length, onclick: () => list.refresh(trail.slice(0, -1)) }, "Newer"),
        h("button", { disabled: !next, onclick: () => list.refresh([...trail, next]) }, "Older")),
    ];
  });
  const day = (key) => h("input", { type: "date", value: state[key], onchange: ({ target }) => filter({ [key]: target.value }) });
  return h(".card", {},
    h(".filters", {},
      field("Status", select([["", "Any"], ...statusOptions], status, (value) => filter({ status: value }))),
      field("From (UTC)", day("since")),
      field("Until (UTC)", day("until"))),
    list);
}

const record = ({ record: id, created, case: given, goal, status, decisions: values, version }) =>
  h("tr", {},
    h("td", {}, id),
    h("td", {}, moment(created)),
    h("td", {}, caseChips(given, 6)),
    h("td", {}, status !== "decided" && statusBadge(status), ` ${goal}: `, h("b", {}, values.join(", ") || "–")),
    h("td", {}, version),
    h("td", {}, link(decideUrl(given, { goal, version }), "Explain", "small")));
