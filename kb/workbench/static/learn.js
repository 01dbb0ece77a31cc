// Learn: choose a file, see how it is read, and follow the learning.

import { get, post, send, url } from "./api.js";
import { counted, fill, h, number } from "./dom.js";
import {
  button, card, empty, field, grid, heading, link, muted, noteList, problem, region, replace, select,
} from "./parts.js";

const METHODS = [
  ["cover", "A few exact rules", "Short rules that together explain every row. Start here."],
  ["weighted", "Scored rules", "A handful of rules that vote. Best for large or noisy tables."],
  ["minimal", "Every minimal rule", "All that the table supports. There may be very many."],
  ["possible", "Every possible rule", "Also those that contradictory rows support only in part."],
];
const KINDS = [["symbol", "category"], "number", ["integer", "whole number"], "date", "interval"];
const LAYOUT = ["separator", "header", "encoding", "sheet"];
// Pawlak's six patients.
const EXAMPLE = `headache,muscle_pain,temperature,flu
no,yes,high,yes
yes,no,high,yes
yes,yes,very high,yes
no,yes,very high,yes
yes,no,high,no
no,yes,normal,no
`;

export default function learn(base) {
  const top = heading("Learn", "Turn a table of past cases into rules. Each row is a case, and one column is its outcome.");
  if (base.read_only) return [top, empty("This server is read-only, so it cannot learn.")];
  const stage = h(".stack");
  const page = { base, stage };
  if (base.job) follow(page, base.job, () => fill(stage, dropZone(page)));
  else fill(stage, dropZone(page));
  return [top, stage];
}

function dropZone(page) {
  const status = h("div");
  async function take(file) {
    if (!file) return;
    fill(status, h("p.waiting", {}, `Sending ${file.name}…`));
    try {
      const { upload } = await send("POST", url("uploads", { name: file.name }), file);
      fill(page.stage, review(page, upload, file.name));
      page.stage.querySelector("button").focus();
    } catch (error) {
      fill(status, problem(error));
    }
  }
  const over = (event) => {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer.files[0]);
  };
  const zone = h("label.drop", { ondragover: over, ondragleave: over, ondrop: over },
    h("strong", {}, "Drop a spreadsheet here"),
    h("span.button.primary", {}, "Choose a file"),
    h("small", {}, "CSV, Excel, Parquet, JSON or ARFF, up to 256 MiB"),
    h("input.unseen", { type: "file", onchange: (event) => take(event.target.files[0]) }));
  const example = button("Try a small example", () => take(new File([EXAMPLE], "flu.csv")));
  return [zone, status, h(".tools.centred", {}, example, link("/rules?file=", "Write rules instead"))];
}

function review(page, upload, name) {
  const options = { method: "cover" };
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
    change(same ? changes : { ...changes, decision: null, types: null, ignore: null });
  };
  const more = readingOptions(reread);
  const outcome = h(".outcome");
  const sample = region(async () => {
    start.disabled = true;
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
    start.disabled = false;
    replace(outcome, outcomeChoice(page.base, good, change));
    return [failure, howRead(good, change)];
  }, "Reading…", false);
  async function begin() {
    const { job } = await post("learn", { upload, reading, ...options });
    follow(page, job, () => fill(page.stage, steps));
  }
  const start = button("Learn the rules", begin, "primary");
  const another = button("Choose another file", () => fill(page.stage, dropZone(page)));
  const message = h("input", { maxLength: 2000, oninput: () => (options.message = message.value) });
  const steps = [
    h("section.card", {},
      h(".heading", {}, h("h2", {}, `1. How ${name} was read`), another),
      sample,
      more),
    card("2. What to learn", null,
      h(".stack", {},
        outcome,
        methods(options),
        h(".tools.bottom", {}, field("A note for the history (optional)", message), start))),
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
    muted(`${counted(read.count, "row")} and ${columns}${read.count > read.rows.length ? "; these are the first" : ""}.`),
    grid(read, head),
    read.unused.length > 0 && h(".tools.spaced", {},
      h("span.muted", {}, "Left out:"),
      read.unused.map((name) => button(`Use ${name}`, () => keep(name, ignored(name) ? null : "symbol"), "small"))),
    noteList(read.notes),
  ];
}

function outcomeChoice(base, { read, reading }, change) {
  const { name } = read.columns.at(-1);
  const choose = (decision) => change({ decision, types: without(reading.types, decision) });
  const known = base.decisions.some((each) => each.name === name && each.learned);
  const hint = [
    `It has ${counted(read.classes, "value")}.`,
    read.classes > 20 && 2 * read.classes > read.count && " Nearly every row differs: is this the right column?",
    known && " This table will replace its earlier one, which stays in History.",
  ];
  const names = read.columns.map((column) => column.name);
  return field("The outcome to decide", select(names, name, choose), hint);
}

function readingOptions(change) {
  const text = (key, placeholder, read = (value) => value) =>
    h("input", { placeholder, onchange: ({ target }) => change({ [key]: target.value ? read(target.value) : null }) });
  const choice = (key, values, read = (value) => value) =>
    select(values, "", (value) => change({ [key]: value ? read(value) : null }));
  const guess = ["", "guess"];
  return h("details.more", {}, h("summary", {}, "Reading options"),
    h(".fields", {},
      field("Separator", choice("separator", [guess, [",", "comma"], [";", "semicolon"], ["\t", "tab"], ["|", "bar"]])),
      field("First row", choice("header", [guess, ["true", "column names"], ["false", "data"]], JSON.parse)),
      field("Encoding", text("encoding", "utf-8")),
      field("Sheet", text("sheet", "the first with a table")),
      field("Decimal mark", choice("decimal", [guess, [".", "point"], [",", "comma"]])),
      field("Dates", choice("date_order", [guess, ["dmy", "day first"], ["mdy", "month first"]])),
      field("Also means missing", text("na", "such as NA, -999", (value) => value.split(","))),
      field("A missing cell", choice("missing", [["", "is a value of its own"], ["any", "matches anything"], ["drop", "drops its row"]]))));
}

const methods = (options) =>
  h("fieldset.choices", {}, h("legend", {}, "The kind of rules"),
    METHODS.map(([value, title, about]) =>
      h("label.choice", {},
        h("input", { type: "radio", name: "method", checked: value === options.method, onchange: () => (options.method = value) }),
        h("span", {}, h("strong", {}, title), h("small", {}, about)))));

async function follow({ stage }, id, back) {
  const step = h("p.about", { role: "status" }, "Starting…");
  const bar = h("progress", { "aria-label": "Progress" });
  const cancel = button("Cancel", () => send("DELETE", `jobs/${id}`));
  fill(stage, card("Learning", null, step, bar, h(".tools.spaced", {}, cancel)));
  cancel.focus();
  let job;
  do {
    await new Promise((done) => setTimeout(done, 150));
    job = await get(`jobs/${id}`).catch((error) => ({ state: "failed", error: error.message }));
    step.textContent = job.step + (job.done ? `: ${number(job.done)}` : "") + (job.total ? ` of ${number(job.total)}` : "");
    if (job.total) bar.value = job.done / job.total;
    else bar.removeAttribute("value");
  } while (job.state === "running" && stage.isConnected);
  if (job.state === "done") {
    dispatchEvent(new Event("changed"));
    fill(stage, learned(job.version)).querySelector("a").focus();
  } else {
    back();
    stage.prepend(job.error ? problem(new Error(job.error)) : h("p.notice", { role: "status" }, "Cancelled. Nothing was stored."));
  }
}

const learned = (version) =>
  card(`Learned ${counted(version.rules, "rule")} from ${version.source}`,
    `They are stored as version ${version.version}.` +
      (version.complete ? "" : " The search reached its limit, so there are more rules than these."),
    h(".tools", {},
      link("/decide", "Decide a case", "primary"),
      link("/rules", "Read the rules"),
      link("/data", "Explore the data")),
    noteList(version.notes));
