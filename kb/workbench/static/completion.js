// Completing names and values in a text area.

import { fill, h } from "./dom.js";

const MOST = 8;
const WORD = String.raw`"(?:[^"\\]|\\.)*"|[\p{L}\p{N}_]+`;
const TYPED = /(?:"[^"]*|[\p{L}\p{N}_]*)$/u;
const BEFORE_VALUE = new RegExp(String.raw`(${WORD})\s*(?:!?=|\sis\s|\s(?:not\s+)?in\s*\{[^}]*)\s*$`, "u");
const bare = (word) => word.replace(/^"/, "").toLowerCase();

/** What may finish the last word of a line: a value after `name =`, and else a name. */
function suggestions(line, names) {
  const closed = line.replace(/"(?:[^"\\]|\\.)*"/g, (text) => " ".repeat(text.length));
  const typed = line.slice(closed.search(TYPED));
  const [, name] = line.slice(0, line.length - typed.length).match(BEFORE_VALUE) ?? [];
  const words = closed.includes("#") ? [] : names.get(name) ?? (typed ? [...names.keys()] : []);
  return { typed, words: words.includes(typed) ? [] : words.filter((each) => bare(each).startsWith(bare(typed))).slice(0, MOST) };
}

/** Return the list of suggestions for `text`. Arrows choose one, Tab or Enter takes it, and Escape closes the list. */
export function completing(text, names) {
  const list = h("ul.suggestions", { id: "suggestions", role: "listbox", "aria-label": "Suggestions", hidden: true });
  let found = { typed: "", words: [] };
  let chosen = 0;
  function show(next, at = 0) {
    [found, chosen] = [next, at];
    list.hidden = !found.words.length;
    fill(list, found.words.map((word, index) =>
      h("li", { id: `suggestion-${index}`, role: "option", ariaSelected: index === chosen, onmousedown: (event) => take(event, word) }, word)));
    if (list.hidden) text.removeAttribute("aria-activedescendant");
    else text.setAttribute("aria-activedescendant", `suggestion-${chosen}`);
  }
  const close = () => show({ typed: "", words: [] });
  function take(event, word) {
    event.preventDefault();
    text.setRangeText(word, text.selectionEnd - found.typed.length, text.selectionEnd, "end");
    text.dispatchEvent(new Event("input"));
  }
  text.setAttribute("aria-autocomplete", "list");
  text.setAttribute("aria-controls", list.id);
  text.addEventListener("input", (event) => {
    if (!event.inputType) return close();
    const lines = text.value.slice(0, text.selectionEnd).split("\n");
    show(suggestions(lines.at(-1), names));
    list.style.setProperty("--line-number", lines.length);
    list.style.setProperty("--column", lines.at(-1).length - found.typed.length);
  });
  text.addEventListener("keydown", (event) => {
    if (list.hidden) return;
    const step = { ArrowDown: 1, ArrowUp: found.words.length - 1 }[event.key];
    if (step !== undefined) {
      event.preventDefault();
      show(found, (chosen + step) % found.words.length);
    } else if (["Tab", "Enter"].includes(event.key) && !event.shiftKey) take(event, found.words[chosen]);
    else if (event.key !== "Shift") close();
  });
  text.addEventListener("blur", close);
  text.addEventListener("click", close);
  return list;
}
