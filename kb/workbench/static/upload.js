// Choosing a table, and the options of reading it.

import { fill, h } from "./dom.js";
import { field, problem, select } from "./parts.js";

/** A place for a file. `take` gets it, and `element.send` stands in for a drop. */
export function dropZone(title, take, formats = "CSV, Excel, Parquet, JSON or ARFF, up to 256 MiB") {
  const status = h("div");
  async function upload(file) {
    if (!file) return;
    fill(status, h("p.waiting", {}, `Sending ${file.name}…`));
    try {
      await take(file);
      fill(status);
    } catch (error) {
      fill(status, problem(error));
    }
  }
  const over = (event) => {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") upload(event.dataTransfer.files[0]);
  };
  const chosen = ({ target }) => upload(target.files[0]).then(() => (target.value = ""));
  const zone = h("label.drop", { ondragover: over, ondragleave: over, ondrop: over },
    h("strong", {}, title),
    h("span.button.primary", {}, "Choose a file"),
    h("small", {}, formats),
    h("input.unseen", { type: "file", onchange: chosen }));
  return Object.assign(h(".stack", {}, zone, status), { send: upload });
}

/** `more` is given the maker of a list, and returns further fields. */
export function readingOptions(change, more, sheetsListed = false) {
  const text = (key, placeholder, read = (value) => value) =>
    h("input", { placeholder, onchange: ({ target }) => change({ [key]: target.value ? read(target.value) : null }) });
  const choice = (key, values, read = (value) => value) =>
    select(values, "", (value) => change({ [key]: value ? read(value) : null }));
  const guess = ["", "guess"];
  return h("details.more", {}, h("summary", {}, "Reading options"),
    h(".fields", {},
      field("Separator", choice("separator", [guess, [",", "comma"], [";", "semicolon"], ["\t", "tab"], ["|", "bar"]])),
      field("First row", choice("header", [guess, ["true", "column names"], ["false", "data"]], JSON.parse)),
      field("Lines to skip", text("skip", "guess")),
      field("Encoding", text("encoding", "utf-8")),
      !sheetsListed && field("Sheet", text("sheet", "its name or number")),
      field("Decimal mark", choice("decimal", [guess, [".", "point"], [",", "comma"]])),
      field("Dates", choice("date_order", [guess, ["dmy", "day first"], ["mdy", "month first"]])),
      field("Also means missing", text("na", "such as NA, -999", (value) => value.split(",").map((each) => each.trim()))),
      more?.(choice)));
}
