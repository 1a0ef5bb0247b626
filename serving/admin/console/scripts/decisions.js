const MOST_WORDS = 400; // a browser lays out plain text at once, and thousands of inline elements very slowly

const decisionWord = (decision, isShadow) => (isShadow && decision === "abstain" ? "would abstain" : decision);
const requestLink = (id) => (id ? link(id, () => openRequest(id)) : element("span", "note", "not known"));

function outcomeOf(entry) {
  const word = decisionWord(entry.decision, entry.shadow);
  if (entry.decision === "disconnect") return ["note", "the caller left"];
  if (entry.error_status) return ["error", `error ${entry.error_status}`];
  return [entry.decision, entry.reason ? `${word} (${entry.reason})` : entry.redacted?.length ? `${word} (redacted)` : word];
}

function drawHits(id, hits) {
  const place = ({ field, start, end }) => `${field}, characters ${start} to ${end}`;
  const rows = hits.slice(0, 100).map((hit) => [requestLink(hit.request), hit.detector, hit.score.toFixed(3), place(hit.place)]);
  fillTable(id, ["Erasure request", "Detector", "Score", "Place"], rows);
}

// Rows that stay are left alone, so that an id that is being selected does not vanish.
function drawRecent() {
  const body = $("recent").tBodies[0];
  const ids = new Set(state.recent.map((entry) => entry.request_id));
  const isInUse = (row) => row.contains(document.activeElement) || getSelection().containsNode(row, true);
  for (const row of [...body.rows]) if (!ids.delete(row.dataset.id) && !isInUse(row)) row.remove();
  for (const entry of state.recent.toReversed().filter((one) => ids.has(one.request_id))) {
    const requests = [...new Set(entry.hits.map((hit) => hit.request).filter(Boolean))];
    const row = tableRow("td", [
      new Date(entry.time).toLocaleTimeString(),
      element("span", ...outcomeOf(entry)),
      entry.risk === null ? "–" : `${entry.risk_is_upper_bound ? "≤ " : ""}${entry.risk.toFixed(3)}`,
      entry.route,
      entry.stage,
      requests.length ? element("span", "", requestLink(requests[0]), requests[1] ? ` and ${requests.length - 1} more` : "") : "",
      element("code", "", entry.request_id),
      entry.hits.length || entry.redacted.length ? link("Why?", () => askWhy(entry.request_id)) : "",
    ]);
    row.dataset.id = entry.request_id;
    body.prepend(row);
  }
}

function askWhy(id) {
  $("why-id").value = id;
  $("why-id").focus();
  $("why").requestSubmit();
}

$("why").onsubmit = reporting("why-answer", async (isNewest) => {
  drawHits("why-hits", []);
  const entry = await call("GET", `decisions/${encodeURIComponent($("why-id").value.trim() || "-")}`);
  if (isNewest()) drawHits("why-hits", [...entry.hits, ...(entry.redacted ?? [])]);
  const [kind, word] = outcomeOf(entry);
  return [element("span", `badge ${kind}`, word), ` at the ${entry.stage}, ${when(entry.time)}`];
});

function showWord(word, node) {
  for (const earlier of $("heat").querySelectorAll(".chosen")) {
    earlier.classList.remove("chosen");
    earlier.tabIndex = -1;
  }
  node.classList.add("chosen");
  node.tabIndex = 0;
  const row = (label, value) => [label, value.toFixed(3), Object.assign(element("meter"), { value })];
  const rows = [row("Base decoder", word.p_base), row("Unlearned decoder", word.p_unlearned), row("Risk", word.risk)];
  fillTable("word", [`At “${word.text.slice(0, 30)}”`, "", word.listed ? "The list matches here" : ""], rows);
}

const standsOut = (word) => word.risk > 0.01 || word.listed;

function drawWords(pieces) {
  const words = pieces.filter((piece) => "risk" in piece).sort((a, b) => b.listed - a.listed || b.risk - a.risk);
  const marked = new Set(words.length > MOST_WORDS ? words.slice(0, MOST_WORDS).filter(standsOut) : words);
  let plain = "";
  let riskiest = null;
  for (const piece of pieces) {
    if (!marked.has(piece)) {
      plain += piece.text;
      continue;
    }
    const node = Object.assign(element("span", `word${piece.listed ? " listed" : ""}`, piece.text), { tabIndex: -1 });
    node.style.background = `rgb(232 80 60 / ${(0.5 * Math.sqrt(piece.risk)).toFixed(3)})`;
    node.onpointermove = node.onfocus = () => showWord(piece, node);
    $("heat").append(plain, node);
    plain = "";
    if (piece === words[0]) riskiest = node;
  }
  $("heat").append(plain);
  if (!riskiest) return;
  riskiest.tabIndex = 0;
  // Recall's hit belongs to no word, and a table of zeros beside it would seem to contradict it.
  if (standsOut(words[0])) showWord(words[0], riskiest);
  $("heat").scrollTop = riskiest.offsetTop - $("heat").clientHeight / 2;
}

function clearScore() {
  for (const id of ["heat", "word", "score-hits"]) $(id).replaceChildren();
}

$("heat").onkeydown = (event) => {
  const next = { ArrowRight: "nextElementSibling", ArrowLeft: "previousElementSibling" }[event.key];
  if (next && event.target !== $("heat")) event.target[next]?.focus();
};
$("try").onsubmit = reporting("verdict", async (isNewest) => {
  clearScore();
  const result = await call("POST", "score", { body: { text: $("prompt").value, words: true } });
  if (!isNewest()) return null;
  drawWords(result.words[0] ?? []);
  drawHits("score-hits", result.hits);
  const why = result.reason === "list" ? "an identifier matched" : `risk ${result.risk.toFixed(3)}, threshold ${result.threshold}`;
  return [element("span", `badge ${result.decision}`, decisionWord(result.decision, state.shadow)), element("span", "note", ` ${why}`)];
});
$("prompt").oninput = () => {
  discard("verdict");
  clearScore();
};
$("prompt").onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("try").requestSubmit();
};
