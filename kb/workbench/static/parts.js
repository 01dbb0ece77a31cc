// The pieces that several views share.

import { get, url } from "./api.js";
import { counted, fill, h, number, percent, shown } from "./dom.js";
import { plain, withoutAdvice } from "./words.js";

export const heading = (title, about, ...tools) =>
  h("header.heading", {},
    h("div", {}, h("h1", {}, title), about && h("p", {}, about)),
    h(".tools", {}, tools));

export const card = (title, about, ...content) =>
  h("section.card", {}, h("h2", {}, title), about && h("p.about", {}, about), content);

export const empty = (text, actions) =>
  h(".card.empty", {}, h("p", {}, text), actions && h(".tools", {}, actions));

export const problem = (error) => h("p.problem", { role: "alert" }, plain(error.message));
export const notice = (text, ...actions) => h(".notice.warn.heading", {}, h("span", {}, text), actions);
export const muted = (...text) => h("p.muted", {}, text);
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, {}, text);
export const link = (href, text, look = "plain") => h(`a.button.${look}`, { href }, text);
export const field = (label, control, hint) =>
  h("label.field", {}, h("span", {}, label), control, hint && h("small", {}, hint));

/** A button that waits for its action, and tells beside itself why that failed. */
export function button(text, action, look = "plain") {
  let failure;
  const element = h(`button.${look}`, { type: "button" }, text);
  element.addEventListener("click", async () => {
    if (element.ariaBusy) return;
    failure?.remove();
    element.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      element.parentElement?.append((failure = problem(error)));
    }
    element.ariaBusy = null;
  });
  return element;
}

/** `options` are values, or pairs of a value and its label. */
export function select(options, value, onchange, label) {
  const pairs = options.map((each) => (Array.isArray(each) ? each : [each, each]));
  return h("select", { "aria-label": label, onchange: (event) => onchange?.(event.target.value) },
    pairs.map(([each, text]) => h("option", { value: each, selected: each === value }, text)));
}

/** The choice of a decision, where there are several. With `all`, none need be chosen. */
export const goalChoice = (goals, goal, onchange, { all = false } = {}) =>
  goals.length > 1 && field("Decision", select(all ? [["", "All"], ...goals] : goals, goal, onchange));

export const tabs = (options, current, address) =>
  h(".tabs", {}, options.map(([value, text]) =>
    h("a", { href: address(value), ariaCurrent: value === current ? "true" : null }, text)));

/** A part of a page that `load` fills, `now` and on each `refresh`. Only the latest reply counts. */
export function region(load, waiting = "Working…", now = true) {
  const element = h(".region");
  let first = true;
  let running = false;
  let next = null;
  element.refresh = async (...given) => {
    next = given;
    if (running) return;
    if (first) fill(element, h("p.waiting", {}, waiting));
    first = false;
    running = element.ariaBusy = true;
    while (next) {
      const asked = next;
      next = null;
      const content = await load(...asked).catch((error) =>
        [problem(error), error.status === 0 && h(".spaced", {}, button("Try again", () => element.refresh(...asked), "small"))]);
      if (!next) replace(element, content);
    }
    running = element.ariaBusy = false;
  };
  if (now) queueMicrotask(element.refresh);
  return element;
}

/** Replace content, and keep the keyboard's place in it. */
export function replace(element, content) {
  const focused = element.contains(document.activeElement) && document.activeElement;
  const across = element.querySelector(".scroll:not(.picture)")?.scrollLeft;
  fill(element, content);
  if (across) element.querySelector(".scroll:not(.picture)")?.scrollTo(across, 0);
  if (focused) refocus(element, focused);
}

/** Give the focus to the control that is like one that has been replaced. */
export function refocus(element, before) {
  const controls = [...element.querySelectorAll(":is(button, input, select):enabled, a[href]")];
  const name = (each) => each.ariaLabel ?? each.closest("label")?.firstElementChild?.textContent ?? each.textContent;
  const same = controls.find((each) => each.tagName === before.tagName && name(each) === name(before));
  const next = element.querySelector("[autofocus]") ?? same ?? Object.assign(element, { tabIndex: -1 });
  next.focus({ preventScroll: true });
}

/** Draw the first `most` items, with a button that shows the rest. */
export function unfolding(items, most, draw, tag = "div") {
  const element = h(tag);
  const all = () => replace(element, draw(items));
  return fill(element, draw(items.slice(0, most)),
    items.length > most && h("button.small.rest", { type: "button", onclick: all }, `Show ${number(items.length - most)} more`));
}

export function pager(offset, size, count, turn) {
  if (count <= size) return null;
  const step = (text, to) =>
    h("button", { disabled: to < 0 || to >= count, onclick: () => turn(to) }, text);
  return h(".pager", {},
    h("span", {}, `${number(offset + 1)}–${number(Math.min(offset + size, count))} of ${number(count)}`),
    step("Previous", offset - size),
    step("Next", offset + size));
}

export const table = (head, rows, look = "plain") =>
  h(".scroll", { tabIndex: 0 },
    h(`table.${look}`, {},
      h("thead", {}, h("tr", {}, head.map((each) => (each.tagName === "TH" ? each : h("th", {}, each))))),
      h("tbody", {}, rows)));

/** Rows of a table, with the decision last. Rows that contradict each other share a number in `groups`. */
export function rowTable({ columns, objects, rows, groups, hidden }, head = (column) => column.name) {
  const look = ({ kind }) => (kind === "number" || kind === "integer" ? ".number" : "");
  function rowTag(row) {
    if (!groups?.[row]) return "tr";
    const startsGroup = groups[row - 1] && groups[row - 1] !== groups[row];
    return startsGroup ? "tr.clash.apart" : "tr.clash";
  }
  const body = rows.map((cells, row) =>
    h(rowTag(row), {},
      h("th", { scope: "row" }, objects[row]),
      cells.map((cell, at) => h(`td${look(columns[at])}`, {}, cell ?? h("i.muted", {}, "missing")))));
  return [
    table(["Row", ...columns.map((each) => h(`th${look(each)}`, {}, head(each)))], body, "grid"),
    hidden > 0 && muted(`${counted(hidden, "more column")} not shown.`),
  ];
}

export function pagedRows(parameters, size) {
  const rows = region(async (offset = 0) => {
    const page = await get("rows", { ...parameters, offset, limit: size });
    return [rowTable(page), pager(offset, size, page.count, rows.refresh)];
  });
  return rows;
}

/** The guesses made in reading a table, without their advice on options to type. */
export const noteList = (notes) =>
  notes.length > 0 && h("ul.notes", {}, notes.map((note) => h("li", {}, withoutAdvice(note))));

const WORDS = /("(?:\\.|[^"\\])*"|(?<!\S)(?:if|then|and|in|not|is|missing|always|otherwise|priority|score)(?!\S))/;

export const ruleText = (text) =>
  h("code.rule", {}, text.split(WORDS).map((part, at) =>
    (at % 2 && !part.startsWith('"') ? h("b", {}, part) : part)));

export const ruleLink = (id) => h("a.id", { href: url("/rules", { search: id }) }, id);

/** A rule with its evidence. A learned one opens to show the rows that support it. */
function ruleItem(rule, { version = null, stored = true, actions = null } = {}) {
  // A scored rule only shifts the odds, so the share of its rows is no certainty.
  const sure = rule.certainty && !rule.scores ? Math.max(...Object.values(rule.certainty)) : 1;
  const line = [
    h("span.id", {}, rule.id),
    h("span.text", {}, ruleText(rule.text),
      rule.effect && h("small", {}, `It ${rule.effect}.`), rule.because && h("small", {}, `Because: ${rule.because}`)),
    h("span.facts", {},
      rule.overruled && badge("overruled", "warn"),
      sure < 1 && badge(`right in ${percent(sure)}`, "warn"),
      rule.support === null ? badge("written") : counted(rule.support, "row")),
  ];
  if (!stored || rule.support === null) return h("li", {}, h(".line", {}, line));
  const details = h("details", {}, h("summary.line", {}, line));
  const about = `These rows support the rule: ${percent(rule.coverage)} of all with that outcome.`;
  const show = () => details.append(h(".evidence", {}, actions?.(rule), muted(about), pagedRows({ rule: rule.id, version }, 8)));
  details.addEventListener("toggle", show, { once: true });
  return h("li", {}, details);
}

export const ruleList = (rules, options) =>
  h("ul.rules", { "--id": Math.min(14, Math.max(5, ...rules.map((rule) => rule.id.length))) },
    rules.map((rule) => ruleItem(rule, options)));

export function caseChips(given, most = 12) {
  const pairs = Object.entries(given);
  const chips = (some) => some.map(([name, value]) => h("span.chip", {}, `${name} `, h("b", {}, shown(value))));
  return pairs.length ? unfolding(pairs, most, chips, "span.chips") : h("span.muted", {}, "any case");
}

const STATUSES = {
  decided: ["Decided", "good"],
  ambiguous: ["Ambiguous", "warn"],
  conflict: ["Conflict", "bad"],
  needs_input: ["Needs more input", "plain"],
  no_match: ["No rule fits", "plain"],
  invalid: ["Invalid", "bad"],
};
export const statusBadge = (status) => badge(...STATUSES[status]);
export const statusOptions = Object.entries(STATUSES).map(([status, [text]]) => [status, text]);

export const svg = (text) => new DOMParser().parseFromString(text, "image/svg+xml").documentElement;

/** Show a picture that the server drew. Pointing at a node brings out its edges. */
export function diagram(text) {
  const picture = svg(text);
  picture.style.setProperty("--width", `${picture.getAttribute("width")}px`);
  const light = (event) => {
    const node = event.target.closest(".node")?.dataset.node;
    for (const edge of picture.querySelectorAll("[data-from]")) {
      edge.classList.toggle("lit", [edge.getAttribute("data-from"), edge.getAttribute("data-to")].includes(node));
    }
  };
  const frame = h(".scroll.picture", { tabIndex: 0, onpointerover: light, onfocusin: light }, picture);
  // Bring the decision into view, once the picture has a size.
  const sized = new ResizeObserver(() => {
    const goal = picture.querySelector(".focus, .goal")?.getBoundingClientRect();
    if (!goal?.height) return;
    frame.scrollBy(0, goal.top - frame.getBoundingClientRect().top - frame.clientHeight / 2);
    sized.disconnect();
  });
  sized.observe(frame);
  return frame;
}
