// Making elements. A string only ever becomes a text node, so users' text stays text.

export function h(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  fill(element, ...children);
  for (const [key, value] of Object.entries(properties ?? {})) {
    if (value === undefined || value === null) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.startsWith("--")) element.style.setProperty(key, value);
    else if (key.includes("-") || key === "list") element.setAttribute(key, value);
    else element[key] = value;
  }
  return element;
}

/** Replace an element's children, leaving out null, false and undefined. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Run `action` once calls have paused. */
export function debounced(action, milliseconds = 150) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

export const number = (n) => n.toLocaleString("en");
export const counted = (n, noun, plural = `${noun}s`) => `${number(n)} ${n === 1 ? noun : plural}`;
export const moment = (time) =>
  new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** A share that is not quite all or nothing never reads as 100% or 0%. */
export function percent(share) {
  if (share > 0.995 && share < 1) return ">99%";
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

/** Write the value of a case. */
export function shown(value) {
  if (value === null) return "missing";
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}
