"use strict";

const $ = (id) => document.getElementById(id);

let key = "";
let state = null;

// Children are appended as nodes or as plain text, so nothing that a user typed is ever parsed as HTML.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

const tableRow = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
const link = (text, onclick) => Object.assign(element("button", "link", text), { type: "button", onclick });
const when = (time) => (time ? new Date(time).toLocaleString() : "");
const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);
const warningsOf = (reply) => reply.warnings.map((warning) => element("div", "warning", warning));

function fillTable(id, header, rows) {
  $(id).replaceChildren(...(header && rows.length ? [tableRow("th", header)] : []), ...rows.map((cells) => tableRow("td", cells)));
}

function fillFacts(id, facts) {
  const rows = Object.entries(facts).filter(([, value]) => value);
  fillTable(id, null, rows.map(([name, value]) => [element("span", "note", name), value]));
}

// Drawing again would take the focus and the selection away, so it waits for a change.
const drawn = new Map();
function drawIfChanged(name, value, draw) {
  if (drawn.get(name) !== JSON.stringify(value)) draw(value);
  drawn.set(name, JSON.stringify(value));
}

async function call(method, path, { body, seconds = 60, asFile = false } = {}) {
  const options = { method, headers: { Authorization: `Bearer ${key}` }, signal: AbortSignal.timeout(1000 * seconds) };
  let response;
  let reply;
  try {
    response = await fetch(path, { ...options, body: body instanceof ArrayBuffer ? body : JSON.stringify(body) });
    reply = await (asFile && response.ok ? response.blob() : response.json());
  } catch {
    if (options.signal.aborted) throw new Error(`The guard has not answered for ${seconds} seconds.`);
    throw new Error(`The guard cannot be reached${response ? ` (status ${response.status})` : ""}.`);
  }
  if (response.ok) return reply;
  throw Object.assign(new Error(reply.error?.message ?? `The guard answered with status ${response.status}.`), { status: response.status });
}

// Replies can overtake each other. Only the call that began last under a name may draw its result.
const tickets = new Map();
function newest(name) {
  const ticket = Symbol(name);
  tickets.set(name, ticket);
  return () => tickets.get(name) === ticket;
}

function clearErrors() {
  for (const error of document.querySelectorAll("[role=status] > .error")) error.remove();
}

// `action` is told whether it is still the newest, and returns what to say in the element `id`.
function reporting(id, action) {
  return async (event) => {
    if (event?.type === "submit") event.preventDefault();
    const isNewest = newest(id);
    clearErrors();
    $(id).textContent = "…";
    try {
      const said = await action(isNewest);
      if (isNewest()) $(id).replaceChildren(...[said ?? []].flat());
    } catch (error) {
      if (isNewest()) $(id).replaceChildren(element("span", "error", error.message));
    }
  };
}

function discard(id) {
  newest(id);
  $(id).replaceChildren();
}

async function download(path, name) {
  const href = URL.createObjectURL(await call("GET", path, { asFile: true }));
  Object.assign(element("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}
