// The editor of written rules: mistakes are shown in place, and the effect before saving.

import { get, go, post } from "./api.js";
import { difference } from "./diff.js";
import { debounced, fill, h } from "./dom.js";
import { button, card, field, heading, link, muted, region } from "./parts.js";

const IMPORTED = /\.(dmn|xml|json)$/i;
const LANGUAGE = `attribute age: integer
attribute pregnant: yes, no
policy advice: priority

frail: if age >= 65 or pregnant = yes then risk = high
if 18 <= age < 65 and pregnant = no then risk = low
if risk = high then advice = "see a doctor" priority 10
  because "guideline 4.2"
otherwise advice = rest`;

export default async function editor(base, file) {
  let saved = file ? (await get("file", { name: file, version: base.version })).text : "";
  const name = h("input", { value: file || freeName(base.files), disabled: Boolean(file) });
  const message = h("input", { maxLength: 2000 });
  const imported = IMPORTED.test(file);
  const locked = base.read_only || imported;
  const code = codeArea(saved, locked);
  saved = code.text.value;
  const content = () => ({ name: name.value, text: code.text.value });
  const unsaved = () => code.text.value !== saved;

  const save = button("Save as a new version", async () => {
    await post("add", { ...content(), message: message.value, based_on: base.version ?? 0 });
    saved = code.text.value;
    go("/rules?kind=written");
  }, "primary");
  save.disabled = true;
  const effect = region(async () => {
    const asked = content();
    code.mark(null);
    if (!unsaved()) return muted("As you type, this shows which answers would change. Nothing is stored until you save.");
    if (!file && base.files.includes(asked.name)) throw new Error(`There is already a file named ${asked.name}.`);
    try {
      const diff = await post("preview", asked);
      save.disabled = asked.text !== code.text.value;
      return difference(diff);
    } catch (error) {
      if (asked.text === code.text.value) code.mark(error);
      return muted("Mend the mistake to see what would change.");
    }
  });
  const later = debounced(effect.refresh, 400);
  const oninput = () => {
    save.disabled = true;
    later();
  };
  code.text.addEventListener("input", oninput);
  name.addEventListener("input", oninput);

  const top = heading(file || "Write rules", "A written rule can build on a learned decision, and takes a learned rule's place if it has its id.", link("/rules", "Back to the rules"));
  top.addEventListener("leaving", (event) => unsaved() && event.preventDefault());
  return [
    top,
    h(".editing", {},
      h(".card.stack", {},
        !file && field("File name", name),
        imported && muted("These rules were imported. To change them, edit that file and add it again."),
        code.element,
        !locked && h(".tools.bottom", {}, field("Why this change? (optional)", message), save),
        h("details.more", { open: !file }, h("summary", {}, "The rule language by example"), h("pre.scroll", {}, LANGUAGE))),
      !locked && card("What would change", null, effect)),
  ];
}

function freeName(taken) {
  let name = "my.rules";
  for (let n = 2; taken.includes(name); n++) name = `my-${n}.rules`;
  return name;
}

/** A text area with line numbers, which can point at the line and column of a mistake. */
function codeArea(value, readOnly) {
  const text = h("textarea", { value, readOnly, spellcheck: false, wrap: "off", "aria-label": "Rules", placeholder: "if … then …" });
  const [numbers, flag, mistake] = [h("pre.numbers", { ariaHidden: true }), h(".flag", { hidden: true }), h("div")];
  const box = h(".code", {}, flag, numbers, text);
  const count = () => (numbers.textContent = text.value.split("\n").map((_, at) => at + 1).join("\n"));
  text.addEventListener("input", count);
  text.addEventListener("scroll", () => {
    box.style.setProperty("--down", `${text.scrollTop}px`);
    box.style.setProperty("--across", `${text.scrollLeft}px`);
  });
  count();

  function jump({ line, column }) {
    const offset = text.value.split("\n", line - 1).reduce((sum, each) => sum + each.length + 1, column - 1);
    text.focus();
    text.setSelectionRange(offset, offset + 1);
    text.scrollTop = (line - 4) * parseFloat(getComputedStyle(text).lineHeight);
  }
  function mark(error) {
    flag.hidden = !error?.line;
    flag.style.setProperty("--line-number", error?.line ?? 1);
    flag.style.setProperty("--column", error?.column ?? 1);
    text.ariaInvalid = Boolean(error);
    fill(mistake, error && h(".problem.heading", { role: "alert" },
      h("span", {}, error.line ? error.message.split("\n")[0] : error.message),
      error.line && button("Go there", () => jump(error), "small")));
  }
  return { text, mark, element: [box, mistake] };
}
