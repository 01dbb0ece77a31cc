// Learn: choose a file, see how it is read, and follow the learning.

import { get, post, send, url } from "./api.js";
import { counted, fill, h } from "./dom.js";
import { follow, markSeen, progressText, unseenJob } from "./jobs.js";
import { button, card, empty, field, heading, link, muted, noteList, problem, region, replace, rowTable, select } from "./parts.js";
import { heldOutPlots } from "./quality.js";
import { dropZone, readingOptions } from "./upload.js";
import { LEARNING } from "./words.js";

const KINDS = [["symbol", "category"], "number", ["integer", "whole number"], ["boolean", "true or false"], "date", ["time", "time of day"], "interval"];
const LAYOUT = ["separator", "header", "encoding", "sheet", "skip"];
// Pawlak's six patients.
const EXAMPLE = `headache,muscle_pain,temperature,flu
no,yes,high,yes
yes,no,high,yes
yes,yes,very high,yes
no,yes,very high,yes
yes,no,high,no
no,yes,normal,no
`;

// One stage serves every visit to this view, so that an upload and its choices outlast leaving it.
const page = { base: null, stage: h(".stack"), busy: false };

export default async function learn(base) {
  const top = heading("Learn", "Turn a table of past cases into rules. Each row is a case, and one column is its outcome.");
  if (base.read_only) return [top, empty("This server is read-only, so it cannot learn.")];
  Object.assign(page, { base, methods: page.methods ?? (await get("methods")).methods });
  if (!page.busy) {
    if (unseenJob()) watch(unseenJob(), start);
    else start();
  } else if (page.done) {
    Object.assign(page, { busy: false, done: false });
    markSeen();
  }
  return [top, page.stage];
}

function start() {
  page.busy = false;
  const zone = dropZone("Drop a spreadsheet here", async (file) => {
    const { upload } = await send("POST", url("uploads", { name: file.name }), file);
    const { sheets } = await get("sheets", { upload });
    page.busy = true;
    fill(page.stage, review(upload, file.name, sheets)).querySelector("button").focus();
  });
  const example = button("Try a small example", () => zone.send(new File([EXAMPLE], "flu.csv")));
  replace(page.stage, [zone, h(".tools.centred", {}, example, link("/rules?file=", "Write rules instead"))]);
}

function review(upload, name, sheets) {
  const options = {};
  let reading = {};
  let good = null;
  const change = (changes) => {
    reading = { ...reading, ...changes };
    sample.refresh();
  };
  // Another way of reading the file may give other columns, so choices about them start afresh.
  const reread = (changes) => {
    good = null;
    const same = Object.keys(changes).every((key) => !LAYOUT.includes(key));
    change(same ? changes : { ...changes, decision: null, types: null, ignore: null, increasing: null, decreasing: null });
  };
  const more = readingOptions(reread, (choice) =>
    field("A missing cell", choice("missing", [["", "is a value of its own"], ["any", "matches anything"], ["drop", "drops its row"]])), true);
  const outcome = h(".outcome.stack");
  const sample = region(async () => {
    learnButton.disabled = true;
    let failure;
    try {
      good = { reading, read: await post("read", { upload, reading }) };
    } catch (error) {
      failure = problem(error);
      more.open ||= !good;
      if (!good) return failure;
      // A choice that the table does not bear is taken back.
      reading = good.reading;
    }
    learnButton.disabled = false;
    options.append = null;
    replace(outcome, [outcomeChoice(good, change), directions(good, change, outcome.querySelector("details")?.open), inTheWay(good.read, options, sample.refresh)]);
    return [failure, howRead(good, change)];
  }, "Reading…", false);
  async function begin() {
    const { replaces, cycle } = good.read;
    if (cycle.length) throw new Error(`First remove ${cycle.join(" and ")}, or leave it out of this table.`);
    if (replaces && options.append === null) throw new Error("Choose whether to add these rows or to replace the stored table.");
    const { job } = await post("learn", { upload, reading, ...options, append: Boolean(options.append) });
    watch(job, () => fill(page.stage, steps));
  }
  const learnButton = button("Learn the rules", begin, "primary");
  const another = button("Choose another file", start);
  const message = h("input", { maxLength: 2000, oninput: () => (options.message = message.value) });
  const steps = [
    h("section.card", {},
      h(".heading", {}, h("h2", {}, `1. How ${name} was read`), another),
      sheets.length > 1 && h(".narrow.past", {}, field("Sheet", select([["", "The first with a table"], ...sheets], "", (sheet) => reread({ sheet: sheet || null })))),
      sample,
      more),
    card("2. What to learn", null,
      h(".stack", {},
        outcome,
        methods(options),
        h(".tools.bottom", {}, field("A note for the history (optional)", message), learnButton))),
  ];
  sample.refresh();
  return steps;
}

const without = (types, name) => Object.fromEntries(Object.entries(types ?? {}).filter(([each]) => each !== name));

function howRead({ read, reading }, change) {
  const outcome = read.columns.at(-1);
  const ignored = (name) => reading.ignore?.includes(name);
  const keep = (name, kind) => change({
    types: { ...without(reading.types, name), ...(kind && { [name]: kind }) },
    ignore: [...(reading.ignore ?? []).filter((each) => each !== name), ...(kind === "" ? [name] : [])],
  });
  const head = (column) => [
    column.name,
    column === outcome
      ? h("small", {}, "outcome")
      : select([...KINDS, ["", "leave out"]], column.kind, (kind) => keep(column.name, kind), `Kind of ${column.name}`),
  ];
  const columns = counted(read.columns.length + read.hidden, "column");
  return [
    muted(`${counted(read.count, "row")} and ${columns}${read.count > read.rows.length ? `. The first ${read.rows.length} rows are shown` : ""}.`),
    rowTable(read, head),
    read.unused.length > 0 && h(".tools.spaced", {},
      h("span.muted", {}, "Left out:"),
      read.unused.map((name) => button(`Use ${name}`, () => keep(name, ignored(name) ? null : "symbol"), "small"))),
    noteList(read.notes),
  ];
}

function outcomeChoice({ read, reading }, change) {
  const { name } = read.columns.at(-1);
  const choose = (decision) => change({ decision, types: without(reading.types, decision) });
  const hint = [
    `It has ${counted(read.classes, "value")}.`,
    read.classes > 20 && 2 * read.classes > read.count && " Nearly every row differs: is this the right column?",
  ];
  const names = read.columns.map((column) => column.name).sort((a, b) => a.localeCompare(b));
  return field("The outcome to decide", select(names, name, choose), hint);
}

/** Which way each ordered column may move the outcome. */
function directions({ read, reading }, change, open) {
  const { name: goal } = read.columns.at(-1);
  const ordered = read.columns.slice(0, -1).filter(({ kind }) => ["number", "integer", "date", "time"].includes(kind));
  const ways = ["increasing", "decreasing"];
  const set = (name, chosen) => change(Object.fromEntries(ways.map((way) =>
    [way, [...(reading[way] ?? []).filter((each) => each !== name), ...(way === chosen ? [name] : [])]])));
  const choices = [["", "may do either"], ["increasing", `never lowers ${goal}`], ["decreasing", `never raises ${goal}`]];
  return ordered.length > 0 && h("details.more", { open }, h("summary", {}, "Directions that the rules must keep"),
    h(".fields", {}, ordered.map(({ name }) =>
      field(`More ${name}`, select(choices, ways.find((way) => reading[way]?.includes(name)), (way) => set(name, way))))));
}

const radios = (legend, name, choices, onchange) =>
  h("fieldset.choices", {}, h("legend", {}, legend),
    choices.map(({ value, title, about, checked }) =>
      h("label.choice", {},
        h("input", { type: "radio", name, checked, onchange: () => onchange(value) }),
        h("span", {}, h("strong", {}, title), h("small", {}, about)))));

/** What the base already holds that this table would replace, or clash with. */
function inTheWay({ replaces, cycle, columns, count }, options, reread) {
  const outcome = columns.at(-1).name;
  const remove = (name) => button(`Remove the decision ${name}`, async () => {
    await post("remove", { names: [name] });
    dispatchEvent(new Event("changed"));
    reread();
  }, "small");
  return [
    cycle.map((name) => h(".problem.heading", {},
      h("span", {}, `The base decides ${name} from ${outcome}, so it cannot also learn ${outcome} from ${name}.`), remove(name))),
    replaces && radios(`${outcome} was already learned from ${replaces.source}`, "append", [
      { value: true, title: "Add these rows", about: `Learn again from all ${counted(replaces.rows + count, "row")}.` },
      { value: false, title: "Replace it", about: `${replaces.source} goes, with its ${counted(replaces.rows, "row")} and ${counted(replaces.rules, "rule")}. History keeps it.` },
    ], (append) => (options.append = append)),
  ];
}

/** The first method is the default. It is not sent, so that added rows keep the stored method. */
function methods(options) {
  const fields = h(".fields.wide");
  const sized = page.methods.filter((each) => each.options.some(({ keyword }) => keyword === "max_rules"));
  const elsewhere = muted(`To set both the size and the costs of mistakes, choose ${sized.map((each) => each.name).join(" or ")}.`);
  function choose(method) {
    for (const { keyword } of page.methods.flatMap((each) => each.options)) delete options[keyword];
    options.method = method === page.methods[0] ? null : method.name;
    elsewhere.hidden = sized.includes(method);
    fill(fields, method.options.map(({ keyword, help }) => {
      const [label, hint, example] = LEARNING[keyword] ?? [keyword.replaceAll("_", " "), help];
      const oninput = ({ target }) => (options[keyword] = target.value.trim() || null);
      return field(label, h("input", { placeholder: example && `such as ${example}`, oninput }), hint);
    }));
  }
  choose(page.methods[0]);
  const choices = page.methods.map((each, at) => ({ value: each, title: each.name, about: each.about, checked: !at }));
  return h("div", {},
    radios("The kind of rules", "method", choices, choose),
    h("details.more", {}, h("summary", {}, "Size, costs and other options of this method"), fields, h(".spaced", {}, elsewhere)));
}

async function watch(id, back) {
  const { stage } = page;
  const step = h("p.about", { role: "status" }, "Starting…");
  const bar = h("progress", { "aria-label": "Progress" });
  const cancel = button("Cancel", () => send("DELETE", `jobs/${id}`));
  const show = (/** @type {CustomEvent} */ { detail: job }) => {
    step.textContent = job.state === "running" ? progressText(job) : "";
    if (job.total) bar.value = job.done / job.total;
    else bar.removeAttribute("value");
  };
  page.busy = true;
  fill(stage, card("Learning", null, step, bar, h(".tools.spaced", {}, cancel)));
  cancel.focus();
  addEventListener("job", show);
  const job = await follow(id);
  removeEventListener("job", show);
  if (job.state === "done") {
    fill(stage, learned(job)).querySelector("a").focus();
    // A result that ends out of sight waits for the next visit.
    Object.assign(page, { busy: !stage.isConnected, done: !stage.isConnected });
  } else {
    back();
    stage.prepend(job.error ? problem(new Error(job.error)) : h("p.notice", { role: "status" }, "Cancelled. Nothing was stored."));
  }
  if (stage.isConnected || job.state !== "done") markSeen();
}

const learned = ({ version, decision: goal, choice }) =>
  card(`Learned ${counted(version.rules, "rule")} from ${version.source}`,
    `They are stored as version ${version.version}.` +
      (version.complete ? "" : " The search reached its limit, so there are more rules than these."),
    choice && h("p.notice", {}, choice),
    h(".tools.spaced", {},
      link(url("/decide", { goal }), "Decide a case", "primary"),
      link(url("/rules", { goal }), "Read the rules"),
      link(url("/data", { goal }), "Explore the data"),
      button("Learn another table", start)),
    heldOutPlots({ goal, version: version.version }),
    noteList(version.notes));
