// Rules: search, sort and filter them; or, given a file, edit it.

import { get, go, post, remember, url } from "./api.js";
import { counted, debounced, h, number } from "./dom.js";
import editor from "./editor.js";
import { button, field, heading, link, muted, pager, region, ruleList, ruleText, select } from "./parts.js";

const PAGE = 50;
const KINDS = [["", "All"], ["learned", "Learned"], ["written", "Written"], ["certain", "Without exceptions"], ["uncertain", "With exceptions"]];
const ORDERS = [
  ["support-", "Most support"], ["support", "Least support"], ["certainty-", "Most often right"],
  ["length", "Shortest"], ["length-", "Longest"], ["order", "As stored"],
];

export default function rules(base, parameters) {
  if ("file" in parameters) return editor(base, parameters.file, parameters.start);
  const usual = base.files.length ? "order" : "support-";
  const state = { order: usual, ...parameters };
  const change = (changes) => {
    Object.assign(state, { offset: null }, changes);
    remember("/rules", state);
    list.refresh();
  };
  const list = region(async () => {
    const { order, search, goal, conclusion, kind, offset, version } = state;
    const page = await get("rules", { search, goal, conclusion, kind, offset, version, sort: order.replace("-", ""), descending: order.endsWith("-"), limit: PAGE });
    const stated = [...page.formulas, ...page.assertions];
    const found = page.count < page.total ? `${number(page.count)} of ` : "";
    return [
      h("p.muted", { role: "status" }, found + counted(page.total, "rule"), !page.complete && " (learning was cut short)"),
      stated.length > 0 && h("ul.rules", {}, stated.map((text) => h("li", {}, h(".line", {}, ruleText(text))))),
      page.count ? ruleList(page.rules, { version: page.version, actions: base.read_only ? null : changes }) : !stated.length && muted("No rule fits this search."),
      pager(Number(offset ?? 0), PAGE, page.count, (to) => {
        change({ offset: to });
        scrollTo(0, 0);
      }),
    ];
  });
  const files = base.files.map((file) => link(url("/rules", { file }), `${base.read_only ? "Read" : "Edit"} ${file}`));
  return [
    heading("Rules", "Open a learned rule to see the rows behind it.",
      files, !base.read_only && link("/rules?file=", "Write or upload rules", "primary")),
    h(".card", {}, filters(base, state, change), list, !base.read_only && sources(base)),
  ];
}

const remove = (name, title) => button(title, async () => {
  if (!confirm(`${title}? This makes a new version, and History keeps the one before.`)) return;
  await post("remove", { names: [name] });
  go(location.pathname + location.search);
}, "small");

const changes = (rule) => h(".tools", {},
  link(`/rules?file=&${new URLSearchParams({ start: `${rule.id}: ${rule.text}\n` })}`, "Override it with a written rule", "small"),
  remove(rule.id, `Remove rule ${rule.id}`));

const sources = ({ files, decisions }) =>
  h("details.more", {}, h("summary", {}, "Remove a file or a learned decision"),
    h(".tools.spaced", {}, [...files, ...decisions.filter((each) => each.learned).map((each) => each.name)].map((name) => remove(name, `Remove ${name}`))));

function filters(base, state, change) {
  const search = h("input", { type: "search", value: state.search, maxLength: 200, placeholder: "A column, a value, a rule's id…" });
  search.addEventListener("input", debounced(() => change({ search: search.value })));
  const outcomes = base.decisions.flatMap(({ name, values }) => [
    ...(base.decisions.length > 1 ? [[JSON.stringify([name, null]), name]] : []),
    ...values.slice(0, 50).map((value) => [JSON.stringify([name, value]), `${name} = ${value}`]),
  ]);
  const conclude = (choice) => {
    const [goal, conclusion] = JSON.parse(choice);
    change({ goal, conclusion });
  };
  return h(".filters", {},
    field("Search", search),
    field("Concludes", select([["[]", "Anything"], ...outcomes], JSON.stringify([state.goal, state.conclusion]), conclude)),
    field("Kind", select(KINDS, state.kind, (kind) => change({ kind }))),
    field("Order", select(ORDERS, state.order, (order) => change({ order }))));
}
