// The third mode of Decide: answer each row of a file, and download the answers.

import { send, url } from "./api.js";
import { counted, download, fill, h, number } from "./dom.js";
import { button, card, muted, noteList, region, statusBadge } from "./parts.js";
import { dropZone, readingOptions } from "./upload.js";

export default function cases({ goal, question }) {
  const result = h(".stack");
  async function take(file) {
    const { name } = file;
    let reading = {};
    const options = readingOptions((changes) => {
      reading = { ...reading, ...changes };
      answers.refresh();
    });
    const answers = region(async () => {
      const { na, header, ...others } = reading;
      const address = url("cases", { ...others, header: header?.toString(), name, goal, version: question().version });
      const marks = (na ?? []).map((mark) => `&na=${encodeURIComponent(mark)}`).join("");
      const { text, statuses, errors } = await send("POST", address + marks, file);
      const total = Object.values(statuses).reduce((sum, count) => sum + count, 0);
      return h(".stack", {},
        muted(`${counted(total, "case")}. The download has each row with its answer beside it.`),
        h(".figures.counts", {}, Object.entries(statuses).map(([status, count]) =>
          h(".figure", {}, h("strong", {}, number(count)), statusBadge(status)))),
        noteList(errors),
        h(".tools", {}, button("Download the answers", () => download(`${name.replace(/\.[^.]*$/, "")}-answers.csv`, text), "primary")));
    }, "Answering…");
    fill(result, card(`Answers for ${name}`, null, answers, options));
  }
  return h(".stack.batch", {}, result, dropZone("Drop a file with a case in each row", take));
}
