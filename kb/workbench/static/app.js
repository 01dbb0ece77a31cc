// Shows the view that the URL names. A view is a function from the base and the URL to elements.

import { get } from "./api.js";
import check from "./check.js";
import data from "./data.js";
import decide from "./decide.js";
import { fill, h } from "./dom.js";
import graph from "./graph.js";
import grid from "./grid.js";
import versions from "./history.js";
import { follow, unseenJob } from "./jobs.js";
import learn from "./learn.js";
import { button, empty, field, heading, link, problem, refocus } from "./parts.js";
import rules from "./rules.js";

const VIEWS = { learn, data, rules, grid, decide, graph, check, history: versions };
const main = document.getElementById("main");
const menu = [...document.querySelector("nav").querySelectorAll("a")];
let turn = 0;
let shownAddress;

async function render({ focus = true } = {}) {
  const mine = ++turn;
  main.ariaBusy = "true";
  let content;
  try {
    content = await view(await overview());
  } catch (error) {
    content = error.status === 401 ? signIn() : h(".stack", {}, problem(error), h(".tools", {}, button("Try again", render, "primary"), link("/", "Start afresh")));
  }
  if (mine !== turn) return;
  const sameView = shownAddress && new URL(shownAddress).pathname === location.pathname;
  const focused = sameView && main.contains(document.activeElement) && document.activeElement;
  shownAddress = location.href;
  fill(main, content).ariaBusy = "false";
  if (focused) refocus(main, focused);
  else if (focus) main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

async function overview() {
  const base = await get("base");
  const state = base.version ? `version ${base.version}` : "empty";
  document.getElementById("base-name").textContent = base.name;
  document.getElementById("base-state").textContent = state + (base.read_only ? " · read-only" : "");
  document.getElementById("sign-out").hidden = !sessionStorage.getItem("token");
  for (const each of menu) each.hidden = base.decide_only && each.pathname !== "/decide";
  if (base.job ?? unseenJob()) follow(base.job ?? unseenJob());
  return base;
}

function view(base) {
  if (location.pathname === "/") history.replaceState(null, "", base.version ? "/decide" : "/learn");
  const name = location.pathname.slice(1);
  if (!Object.hasOwn(VIEWS, name)) throw new Error("There is no such page.");
  const parameters = Object.fromEntries(new URLSearchParams(location.search));
  for (const each of menu) {
    each.ariaCurrent = each.pathname === location.pathname ? "page" : null;
  }
  const title = name[0].toUpperCase() + name.slice(1);
  document.title = `${title} · ${base.name}`;
  const needsRules = name === "history" ? !base.version : !base.decisions.length;
  if (needsRules && name !== "learn" && !("file" in parameters)) {
    const start = [link("/learn", "Learn from a table", "primary"), link("/rules?file=", "Write rules")];
    return [heading(title), empty("There are no rules yet.", !base.read_only && start)];
  }
  return VIEWS[name](base, parameters);
}

function signIn() {
  const token = h("input", { type: "password", required: true, pattern: "[!-~]+" });
  const onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", token.value);
    render();
  };
  return [
    heading("Sign in", "This server asks for the token that it was started with."),
    h("form.card.stack.narrow", { onsubmit },
      sessionStorage.getItem("token") && problem(new Error("That token was not accepted.")),
      field("Token", token),
      h("button.primary", {}, "Sign in")),
  ];
}

/** A view with unsaved work cancels the event `leaving`. */
const unsaved = () => main.firstElementChild?.dispatchEvent(new Event("leaving", { cancelable: true })) === false;
const mayLeave = () => !unsaved() || confirm("Leave without saving your changes?");

function open(address) {
  if (!mayLeave()) return;
  if (address !== location.pathname + location.search) history.pushState(null, "", address);
  render();
}

addEventListener("click", (event) => {
  const anchor = event.target instanceof Element && event.target.closest("a[href^='/']");
  if (!(anchor instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  open(anchor.pathname + anchor.search);
});
document.querySelector(".skip").addEventListener("click", (event) => {
  event.preventDefault();
  main.focus();
});
document.getElementById("sign-out").addEventListener("click", () => {
  sessionStorage.clear();
  location.assign("/");
});
addEventListener("go", (/** @type {CustomEvent} */ event) => open(event.detail));
addEventListener("changed", () => overview().catch(() => {}));
addEventListener("popstate", () => (mayLeave() ? render() : history.pushState(null, "", shownAddress)));
addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
render({ focus: false });
