// Requests to the server, and the URLs of views.

class Problem extends Error {
  constructor(status, { error, field = null, line = null, column = null }) {
    super(error);
    Object.assign(this, { status, field, line, column });
  }
}

/** Add parameters to a path, leaving out the empty ones. */
export function url(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** Read JSON. A number with more digits than JavaScript's numbers hold stays its text. */
export const parse = (text) =>
  JSON.parse(text, (_key, value, { source = "" } = {}) =>
    (typeof value === "number" && /^[^e]{16}/i.test(source) && String(value) !== source ? source : value));

/** Read the case that a link holds. */
export function caseOf(text) {
  try {
    return parse(text ?? "{}") ?? {};
  } catch {
    throw new Error("The case in this link is damaged; perhaps only a part of it was copied.");
  }
}

/** Write a case, held as a Map, for a link. */
export const caseText = (given) => (given.size ? JSON.stringify(Object.fromEntries(given)) : null);

async function request(method, path, body) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (body && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const reply = await fetch(`/api/${path}`, { method, headers, body }).catch(() => {
    throw new Problem(0, { error: "The server does not answer. Check the connection, and that it is still running." });
  });
  if (reply.ok) return reply;
  throw new Problem(reply.status, await reply.json().catch(() => ({ error: `The server failed (${reply.status}).` })));
}

export const send = async (method, path, body) => parse(await (await request(method, path, body)).text());
export const getFile = async (path, parameters) => (await request("GET", url(path, parameters))).blob();
export const get = (path, parameters) => send("GET", url(path, parameters));
export const post = (path, body) => send("POST", path, body);

/** Open a view. */
export function go(address) {
  dispatchEvent(new CustomEvent("go", { detail: address }));
}

/** Keep the state of a view in its URL, so that it can be reloaded and shared. */
export function remember(view, parameters) {
  if (location.pathname === view) history.replaceState(null, "", url(view, parameters));
}

export const decideUrl = (given, others) => url("/decide", { ...others, case: JSON.stringify(given) });
