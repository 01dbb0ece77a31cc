// Following the job that learns, whichever view is open.

import { get } from "./api.js";
import { number } from "./dom.js";

const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
const followed = new Map();

/** The job whose result has not been seen yet. It outlasts a reload. */
export const unseenJob = () => Number(sessionStorage.getItem("job")) || null;

export function markSeen() {
  sessionStorage.removeItem("job");
  document.getElementById("job").textContent = "";
}

export const progressText = ({ step, done, total }) =>
  step + (done ? `: ${number(done)}` : "") + (total ? ` of ${number(total)}` : "");

/** Resolve to the job as it ended. Until then, each look at it is the event `job`. */
export function follow(id) {
  if (!followed.has(id)) followed.set(id, poll(id));
  return followed.get(id);
}

async function poll(id) {
  sessionStorage.setItem("job", id);
  const status = document.getElementById("job");
  let job;
  do {
    // The job goes on though the server is out of reach for a while.
    job = await get(`jobs/${id}`).catch((error) =>
      (error.status ? { state: "failed", error: error.message } : { state: "running", step: "Waiting for the server" }));
    status.textContent = { running: "Learning…", done: "Learning is done", failed: "Learning failed" }[job.state] ?? "";
    dispatchEvent(new CustomEvent("job", { detail: job }));
    if (job.state === "running") await pause(job.job ? 150 : 1000);
  } while (job.state === "running");
  if (job.state === "done") dispatchEvent(new Event("changed"));
  return job;
}
