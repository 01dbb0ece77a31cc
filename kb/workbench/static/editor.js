// The editor of written rules: mistakes are shown in place, and the effect before saving.

import { get, go, post, send, url } from "./api.js";
import { completing } from "./completion.js";
import { debounced, fill, h } from "./dom.js";
import { effectOf, flawsOf } from "./draft.js";
import { button, card, field, heading, link, muted, notice, region } from "./parts.js";
import { dropZone } from "./upload.js";

const IMPORTED = /\.(dmn|xml|json|xlsx|csv)$/i;
const WORDS = /(#.*|"(?:[^"\\\n]|\\.)*"|[\p{L}\p{N}_]+(?:[-.][\p{L}\p{N}_]+)*)/u;
const LANGUAGE = `attribute age: integer from 0 to 120
attribute pregnant: yes, no
let bmi = weight / height ^ 2
policy advice: priority

frail: if age >= 65 or pregnant = yes or bmi < 16 then risk = high
otherwise risk = low
if risk = high then advice = "see a doctor" priority 10
  because "guideline 4.2"
otherwise advice = rest`;

export default async function editor(base, file, start) {
  let saved = file ? (await get("file", { name: file, version: base.version })).text : "";
  const name = h("input", { value: file || freeName(base.files), disabled: Boolean(file) });
  const message = h("input", { maxLength: 2000 });
  const imported = IMPORTED.test(file);
  const locked = base.read_only || imported;
  const code = codeArea(saved, locked, new Map(Object.entries((await get("vocabulary")).names)));
  saved = code.text.value;
  if (start && !file) code.text.setRangeText(start);
  let basedOn = base.version ?? 0;
  let doubts = [];
  let uploaded = null;
  const clash = h("div");
  const content = () => ({ name: name.value, text: code.text.value });
  const unsaved = () => code.text.value !== saved;

  const save = button("Save as a new version", async () => {
    const asked = { ...content(), based_on: basedOn };
    if (doubts.length && !confirm(`${doubts.join("\n")}\n\nSave all the same?`)) return;
    try {
      basedOn = (await post("add", { ...asked, message: message.value })).version;
    } catch (error) {
      if (error.field !== "based_on") throw error;
      return fill(clash, notice("Someone has saved this file since you opened it.", button("Merge their changes into mine", merge, "small")));
    }
    [saved, file, name.disabled] = [asked.text, asked.name, true];
    dispatchEvent(new Event("changed"));
    // What was typed while the file was being saved stays, to be saved next.
    if (!unsaved() && save.isConnected) go("/rules?kind=written");
  }, "primary");
  async function merge() {
    const merged = await post("merge", { ...content(), based_on: basedOn });
    [basedOn, saved, code.text.value] = [merged.version, merged.theirs, merged.text];
    fill(clash, merged.clashes > 0 && notice("You both changed the same lines. Keep one side of each part between <<<<<<< and >>>>>>>."));
    code.text.dispatchEvent(new Event("input"));
    code.text.focus();
  }
  save.disabled = true;
  const upload = dropZone("Or drop a file of rules", async (sent) => {
    const read = await send("POST", url("rule-file", { name: sent.name }), sent);
    if (unsaved() && !confirm(`Replace what you have typed with ${read.name}?`)) return;
    [uploaded, name.value, code.text.value] = [read.name, read.name, read.text];
    fill(clash, base.files.includes(uploaded) && notice(`Saving replaces the ${uploaded} that the base has.`));
    code.text.dispatchEvent(new Event("input"));
  }, "A spreadsheet with a rule to a row, DMN, or the rule language, up to 16 MiB");
  const flaws = region(flawsOf, "Checking…", false);
  const effect = region(async () => {
    const asked = content();
    code.mark(null);
    flaws.hidden = true;
    if (!unsaved()) return muted("As you type, this shows which answers would change. Nothing is stored until you save.");
    if (!file && base.files.includes(asked.name) && asked.name !== uploaded) throw new Error(`There is already a file named ${asked.name}.`);
    try {
      const { diff, content: changes } = await effectOf(asked);
      save.disabled = asked.text !== code.text.value;
      doubts = diff.doubts;
      code.underline(diff.unknown);
      flaws.hidden = false;
      flaws.refresh(asked);
      return [diff.unknown.length > 0 && h("p.muted.past", {}, `Underlined, as the base does not know them: ${diff.unknown.join(", ")}.`), changes];
    } catch (error) {
      if (error.status !== 422) throw error;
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
  if (unsaved()) code.text.dispatchEvent(new Event("input"));

  const top = heading(file || "Write rules", "A written rule can build on a learned decision, and takes a learned rule's place if it has its id.", link("/rules", "Back to the rules"));
  top.addEventListener("leaving", (event) => unsaved() && event.preventDefault());
  return [
    top,
    h(".editing", {},
      h(".card.stack", {},
        !file && field("File name", name),
        imported && muted("These rules were imported. To change them, edit that file and add it again."),
        code.element,
        clash,
        !locked && h(".tools.bottom", {}, field("Why this change? (optional)", message), save),
        !file && !locked && upload,
        h("details.more", { open: !file }, h("summary", {}, "The rule language by example"), h("pre.scroll", { tabIndex: 0 }, LANGUAGE))),
      !locked && card("What would change", null, effect, flaws)),
  ];
}

function freeName(taken) {
  let name = "my.rules";
  for (let n = 2; taken.includes(name); n++) name = `my-${n}.rules`;
  return name;
}

/** A text area with line numbers, which can point at the line and column of a mistake. */
function codeArea(value, readOnly, names) {
  const text = h("textarea", { value, readOnly, spellcheck: false, wrap: "off", "aria-label": "Rules", placeholder: "if … then …" });
  const [numbers, flag, mistake] = [h("pre.numbers", { ariaHidden: true }), h(".flag", { hidden: true }), h("div")];
  const backdrop = h("pre.backdrop", { ariaHidden: true });
  const box = h(".code", {}, flag, numbers, backdrop, text, completing(text, names));
  let unknown = [];
  function underline(words) {
    unknown = words;
    const parts = words.length ? text.value.split(WORDS) : [];
    fill(backdrop, parts.map((part) => (words.includes(part.replace(/^"|"$/g, "")) ? h("mark", {}, part) : part)));
  }
  text.addEventListener("input", () => underline(unknown));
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
  return { text, mark, underline, element: [box, mistake] };
}
