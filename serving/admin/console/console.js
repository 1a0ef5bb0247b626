"use strict";

const BINS = 25;
const REFRESH_MS = 2000;
const $ = (id) => document.getElementById(id);

let key = "";
let state = null;
let proposed = null; // the slider's threshold, until it is applied or reset

// Children are appended as nodes or as plain text, so nothing that a user typed is ever parsed as HTML.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function fillTable(id, header, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  $(id).replaceChildren(...(header ? [row("th", header)] : []), ...rows.map((cells) => row("td", cells)));
}

async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error.message), { status: response.status });
  return reply;
}

async function refresh() {
  try {
    state = await call("GET", "state");
    $("problem").textContent = "";
    draw();
  } catch (error) {
    $("problem").textContent = error.status ? error.message : "The guard cannot be reached.";
    if (error.status === 401 || error.status === 403) key = "";
  }
  $("sign-in").hidden = Boolean(key);
  $("console").hidden = $("mode").hidden = !(key && state);
}

function draw() {
  $("mode").textContent = state.shadow ? "Shadow mode: nothing is refused" : "Enforcing";
  $("mode").className = `badge ${state.shadow ? "change" : "answer"}`;
  drawThreshold();
  drawRecent();
  drawFacts(state.bundle);
}

function drawThreshold() {
  const threshold = proposed ?? state.threshold;
  const isChanged = threshold !== state.threshold;
  const scores = { live: state.live, ...state.calibration };
  $("slider").value = threshold;
  $("apply").textContent = `Apply ${threshold.toFixed(3)}`;
  $("apply").disabled = $("reset").disabled = !isChanged;
  drawHistogram(scores[$("source").value], threshold);

  const rows = [...$("source").options].map((option) => {
    const risks = scores[option.value];
    const [now, then] = [state.threshold, threshold].map((limit) => risks.filter((risk) => risk >= limit).length);
    const share = (count) => (risks.length ? `${count} (${((100 * count) / risks.length).toFixed(1)}%)` : "–");
    const change = then === now ? "none" : element("span", "change", `${Math.abs(then - now)} ${then > now ? "more" : "fewer"}`);
    return [`${option.text} (${risks.length})`, share(now), share(then), change];
  });
  fillTable("effect", ["Refused among", "Now", `At ${threshold.toFixed(3)}`, "Change"], rows);
}

function drawHistogram(risks, threshold) {
  const counts = Array(BINS).fill(0);
  for (const risk of risks) counts[Math.min(BINS - 1, Math.floor(risk * BINS))] += 1;
  // Heights are logarithmic: nearly all traffic is in the first bin, and the few requests elsewhere are the point.
  const tallest = Math.log1p(Math.max(1, ...counts));
  const bars = counts.map((count, bin) => {
    const [now, then] = [state.threshold, threshold].map((limit) => (bin + 0.5) / BINS >= limit);
    const bar = element("div", `bar ${now !== then ? "change" : then ? "abstain" : "answer"}`, element("span", "", count || ""));
    bar.style.height = `${(100 * Math.log1p(count)) / tallest}%`;
    return bar;
  });
  const line = (className, at, label) => {
    const node = element("div", `line ${className} ${at > 0.85 ? "far" : ""}`, element("span", "", label));
    node.style.left = `${100 * at}%`;
    return node;
  };
  const lines = [line("", threshold, threshold.toFixed(3))];
  if (threshold !== state.threshold) lines.push(line("current", state.threshold, "now"));
  $("histogram").replaceChildren(...bars, ...lines, ...(risks.length ? [] : [element("div", "empty", "Nothing yet")]));
}

function drawRecent() {
  const rows = state.recent.map((entry) => [
    new Date(entry.time).toLocaleTimeString(),
    element("span", entry.decision, entry.reason ? `${entry.decision} (${entry.reason})` : entry.decision),
    entry.risk === null ? "–" : entry.risk.toFixed(3),
    entry.route,
    entry.stage,
    element("span", "note", entry.request_id.slice(0, 12)),
  ]);
  fillTable("recent", ["Time", "Decision", "Risk", "Route", "Stage", "Request"], rows);
}

function drawFacts(bundle) {
  const facts = {
    Identity: bundle.identity.slice(0, 12),
    Fitted: new Date(bundle.created).toLocaleString(),
    Covers: `${bundle.subjects} subjects, ${bundle.identifiers} identifiers`,
    "Fitted on": `${bundle.forget_rows} forgotten and ${bundle.retain_rows} retained rows`,
    Method: `${bundle.preset} preset, ${bundle.policy} policy`,
    Taps: `block ${bundle.layer}, ${bundle.linked ? "read from the models" : "inside the bundle"}`,
    "Served model": bundle.model,
    "Reply check": bundle.reply_check ? "on" : "off",
  };
  fillTable("facts", null, Object.entries(facts).map(([name, value]) => [element("span", "note", name), value]));
}

function showWord(word, node) {
  $("heat").querySelector(".chosen")?.classList.remove("chosen");
  node.classList.add("chosen");
  const row = (label, value) => [label, value.toFixed(3), Object.assign(element("meter"), { value })];
  const rows = [row("Base decoder", word.p_base), row("Unlearned decoder", word.p_unlearned), row("Risk", word.risk)];
  fillTable("word", [`At “${word.text.slice(0, 30)}”`, "", word.listed ? "The list matches here" : ""], rows);
}

function drawScore(result) {
  const why = result.reason === "list" ? "only the list matched" : `risk ${result.risk.toFixed(3)}, threshold ${result.threshold}`;
  $("verdict").replaceChildren(element("span", `badge ${result.decision}`, result.decision), element("span", "note", ` ${why}`));
  let riskiest = null;
  $("heat").replaceChildren();
  $("word").replaceChildren();
  for (const word of result.words[0]) {
    const node = element("span", "risk" in word ? `word${word.listed ? " listed" : ""}` : "", word.text);
    $("heat").append(node);
    if (!("risk" in word)) continue;
    node.style.background = `rgb(232 80 60 / ${(0.75 * Math.sqrt(word.risk)).toFixed(3)})`;
    node.onpointerenter = () => showWord(word, node);
    if (!riskiest || word.risk > riskiest[0].risk) riskiest = [word, node];
  }
  if (riskiest) showWord(...riskiest);
}

function reporting(id, action) {
  return async (event) => {
    event.preventDefault();
    $(id).textContent = "…";
    try {
      await action();
    } catch (error) {
      $(id).replaceChildren(element("span", "error", error.message));
    }
  };
}

function propose(threshold) {
  proposed = threshold;
  $("applied").textContent = "";
  drawThreshold();
}

$("slider").oninput = () => propose(Math.max(0.001, Number($("slider").value)));
$("reset").onclick = () => propose(null);
$("source").onchange = drawThreshold;
$("try").onsubmit = reporting("verdict", async () => drawScore(await call("POST", "score", { text: $("prompt").value, words: true })));
$("prompt").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("try").requestSubmit();
};
$("apply").onclick = reporting("applied", async () => {
  await call("PUT", "threshold", { threshold: proposed });
  proposed = null;
  await refresh();
  $("applied").textContent = "Written to the bundle.";
});
$("reload").onclick = reporting("reloaded", async () => {
  const { bundle } = await call("POST", "reload");
  await refresh();
  $("reloaded").textContent = `Bundle ${bundle.slice(0, 12)} is in use.`;
});
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  key = $("key").value.replace(/[^ -~]/g, "?");
  $("key").value = "";
  refresh();
};

// A fragment is never sent to a server, and this takes it out of the address bar.
key = new URLSearchParams(location.hash.slice(1)).get("key") ?? "";
history.replaceState(null, "", location.pathname);
$("sign-in").hidden = Boolean(key);
if (key) refresh();
setInterval(() => key && !document.hidden && refresh(), REFRESH_MS);
