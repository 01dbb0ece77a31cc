// The guided mode of Decide: one question at a time, and only those that can matter.

import { answerCard, reasonsCard } from "./answer.js";
import { parse, post } from "./api.js";
import { counted, fill, h } from "./dom.js";
import { control } from "./inputs.js";
import { button, caseChips, link, problem, region } from "./parts.js";

const MOST_BUTTONS = 12;

export default function guided(page) {
  const { given, question, address, keep, inputs } = page;
  const asked = parse(page.parameters.asked ?? "[]").filter((name) => inputs.some((each) => each.name === name));
  const step = () => post("consult", { ...question(), skipped: asked.filter((name) => !given.has(name)) });

  /** Each step has an address of its own, so that the browser's Back takes one reply back. */
  function moved(state) {
    history.pushState(null, "", location.href);
    keep({ asked: asked.length && JSON.stringify(asked) });
    stage.refresh(state);
  }
  /** A reply that the server refuses is taken back, and the question stays open. */
  async function reply(name, value) {
    if (asked.includes(name)) return;
    asked.push(name);
    if (value !== undefined) given.set(name, value);
    try {
      moved(await step());
    } catch (error) {
      given.delete(asked.pop());
      throw error;
    }
  }
  function back(steps) {
    for (const name of asked.splice(-steps)) given.delete(name);
    moved();
  }

  const stage = region(async (state) => {
    state ??= await step();
    const trail = (asked.length > 0 || given.size > 0) && h(".card.stack", {},
      given.size > 0 && caseChips(question().case, 100),
      h(".tools", {},
        asked.length > 0 && [button("Back", () => back(1)), button("Start again", () => back(asked.length))],
        link(address({ mode: "" }), "Open in the form")));
    if (!state.done) return h(".stack", {}, ask(page, state.question, asked.length + 1, reply), trail);
    const answer = await post("derivation", question());
    return h(".stack", {},
      h("p.muted", { tabIndex: -1, autofocus: true }, `No more to ask after ${counted(asked.length, "question")}.`),
      answerCard(page, answer), trail, reasonsCard(page, answer));
  });
  // The second click of a double click would land on the next question.
  stage.addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), { capture: true });
  return h(".guided", {}, stage);
}

function ask({ inputs }, { attribute, choices, optional, why }, place, reply) {
  const input = inputs.find((each) => each.name === attribute);
  const few = choices.length > 0 && choices.length <= MOST_BUTTONS;
  const give = (value) => () => reply(attribute, value);
  const answers = few
    ? h(".tools", {}, choices.map((value) => button(value, give(value), "large")), input.other && button("Something else", give(input.other), "large"))
    : typed(input, reply);
  // No button takes the focus, so that a second Enter answers nothing.
  const title = h("h2", { tabIndex: -1 }, `What is ${attribute}?`);
  (answers.querySelector("input, select") ?? title).autofocus = true;
  return h("section.card.stack.question", {},
    h("div", {}, h("small", {}, `Question ${place}`), title),
    answers,
    h(".tools", {}, button("I don't know", give(undefined), "small"), optional && button("There is no value", give(null), "small")),
    h("details.more", {}, h("summary", {}, "Why is this asked?"), h("p.told.muted", {}, why)));
}

function typed(input, reply) {
  let value;
  const failure = h("div");
  const onsubmit = (event) => {
    event.preventDefault();
    if (value !== undefined) reply(input.name, value).catch((error) => fill(failure, problem(error)));
  };
  const box = control(input, undefined, (each) => (value = each));
  box.firstElementChild.ariaLabel = input.name;
  return h("form.tools", { onsubmit }, box, h("button.primary", {}, "Next"), failure);
}
