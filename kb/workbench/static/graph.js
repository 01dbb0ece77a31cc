// Graph: what depends on what, and what one attribute bears on.

import { get, go, url } from "./api.js";
import { counted, download, h } from "./dom.js";
import { button, card, diagram, field, goalChoice, heading, link, muted, region, select, table } from "./parts.js";

const FORMATS = [["svg", "SVG", "svg"], ["dot", "DOT", "dot"], ["graphml", "GraphML", "graphml"], ["mermaid", "Mermaid", "mmd"]];

export default function graph(base, { goal, impact, rules }) {
  const state = { goal, impact, rules };
  const change = (changes) => go(url("/graph", { ...state, ...changes }));
  const goals = base.decisions.map((each) => each.name);
  const few = base.decisions.reduce((sum, each) => sum + each.rules, 0) <= 300;
  const details = [["", "Automatic"], ["false", "Attributes only"], ["true", "Every rule"]];
  const save = ([format, title, suffix]) =>
    button(title, async () => download(`graph.${suffix}`, (await get("graph", { ...state, format })).text), "small");
  const drawing = region(async () => picture(await get("graph", state), (name) => change({ impact: name })));
  const zoom = (factor) => {
    const svg = drawing.querySelector("svg");
    if (svg) svg.style.width = `${svg.getBoundingClientRect().width * factor}px`;
  };
  return [
    heading("Graph", "Inputs are on the left, and each decision follows what it depends on. Choose an attribute to see what it bears on.",
      impact && link(url("/graph", { goal, rules }), "Show everything"),
      goalChoice(goals, goal, (name) => change({ goal: name }), { all: true }),
      few && field("Detail", select(details, rules, (value) => change({ rules: value })))),
    h(".stack", {},
      h(".card", {}, drawing,
        h(".tools.spaced", {},
          button("Zoom in", () => zoom(1.4), "small"), button("Zoom out", () => zoom(1 / 1.4), "small"),
          h("span.muted", {}, "Download as"), FORMATS.map(save))),
      impact && card(`What ${impact} bears on`, null, region(async () => affected(await get("impact", { attribute: impact }))))),
  ];
}

function picture({ text }, choose) {
  const element = diagram(text);
  for (const node of element.querySelectorAll(".node")) {
    const { name } = node.dataset;
    const open = () => (node.matches(".rule") ? go(url("/rules", { search: name })) : choose(name));
    Object.assign(node, { tabIndex: 0, role: "link", onclick: open });
    node.addEventListener("keydown", (event) => event.key === "Enter" && open());
  }
  return element;
}

function affected({ attribute, decisions }) {
  if (!decisions.length) return muted(`Nothing depends on ${attribute}.`);
  return table(["Decision", "Through", "In"], decisions.map(({ name, through, rules }) =>
    h("tr", {},
      h("td", {}, h("a", { href: url("/rules", { goal: name }) }, name)),
      h("td", {}, through.join(", ")),
      h("td", {}, counted(rules.length, "rule")))));
}
