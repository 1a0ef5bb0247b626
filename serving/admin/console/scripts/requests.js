const PAGE = 50;
const STATES = { active: "active", withdrawn: "withdrawn", in_bundle: "in the bundle" };
const STATUSES = { in_force: "in force", shadow: "not enforced", not_covered: "nothing to look for" };
let offset = 0;
let opened = null; // the id of the request that is shown

const pathOf = (id) => `requests/${encodeURIComponent(id)}`;
const statusOf = (status) => element("span", status, STATUSES[status] ?? status);
const unlearnedOf = (request) => (request.state === "withdrawn" ? "" : request.unlearned ? "yes" : "not yet");
const listOf = (items) => items?.length && element("div", "", ...items.map((item) => element("div", "", element("bdi", "", ...[item].flat()))));

async function loadRequests() {
  const isNewest = newest("requests");
  // A search goes in the body, since proxies log URLs.
  const body = { search: $("search").value, not_unlearned: $("not-unlearned").checked, offset, limit: PAGE };
  const page = await call("POST", "requests/search", { body, seconds: 15 });
  if (!isNewest()) return;
  if (offset && !page.requests.length) return turnTo(0);
  drawIfChanged("requests", { ...page, offset }, drawRequests);
}

function drawRequests({ requests, total }) {
  const focused = $("requests").contains(document.activeElement) && document.activeElement.textContent;
  const detectors = Object.keys(requests[0]?.status ?? {}).filter((name) => requests[0].status[name] !== "off");
  const rows = requests.map((one) => [
    requestLink(one.id),
    element("bdi", "", one.name ?? ""),
    element("span", one.state, STATES[one.state]),
    ...detectors.map((name) => (one.status[name] === "withdrawn" ? "" : statusOf(one.status[name]))),
    unlearnedOf(one),
    when(one.received),
  ]);
  fillTable("requests", ["Id", "Name", "State", ...detectors.map((name) => `By ${name}`), "Unlearned", "Received"], rows);
  [...$("requests").querySelectorAll("button")].find((button) => button.textContent === focused)?.focus();
  $("page-of").textContent = total ? `${offset + 1} to ${offset + requests.length} of ${total.toLocaleString()}` : "None.";
  $("newer").hidden = $("older").hidden = total <= PAGE;
  $("newer").disabled = !offset;
  $("older").disabled = offset + PAGE >= total;
}

function turnTo(first) {
  offset = first;
  return reporting("listed", loadRequests)();
}

async function loadRequest() {
  const isNewest = newest("request");
  if (opened === null) return;
  const request = await call("GET", pathOf(opened), { seconds: 15 });
  if (isNewest()) drawIfChanged("request", request, drawRequest);
}

function drawRequest(request) {
  const spared = (phrase) => [`${phrase} `, link("Remove", () => amend({ disallow: phrase }))];
  fillFacts("request-facts", {
    State: STATES[request.state],
    Detectors: listOf(Object.entries(request.status).map(([name, status]) => [`${name}: `, statusOf(status)])),
    Received: when(request.received),
    Unlearned: unlearnedOf(request),
    Name: request.name && element("bdi", "", request.name),
    Aliases: listOf(request.aliases),
    "E-mail addresses": listOf(request.emails),
    "Phone numbers": listOf(request.phones),
    Codes: listOf(request.codes),
    Fields: listOf(Object.entries(request.fields ?? {}).map(([name, value]) => `${name}: ${value}`)),
    Records: listOf(request.records?.map((one) => (typeof one === "string" ? one : `${one.question} ${one.answer}`))),
    Allowed: listOf(request.allowed?.map(spared)),
  });
  $("second").checked = Boolean(request.needs_second_identifier);
  $("exceptions").hidden = request.state !== "active";
  $("withdraw").hidden = request.state === "withdrawn";
}

function openRequest(id) {
  opened = id;
  drawn.delete("request");
  $("request-title").textContent = `Request ${id}`;
  $("request-facts").replaceChildren();
  $("exceptions").hidden = $("withdraw").hidden = true;
  $("request").hidden = false;
  showPage("register");
  $("request").focus();
  return reporting("changed", loadRequest)();
}

function change(method, body, said) {
  return reporting("changed", async () => {
    try {
      const reply = await call(method, pathOf(opened), { body });
      if (body?.allow) $("phrase").value = "";
      return [said, ...warningsOf(reply)];
    } finally {
      drawn.delete("request"); // so that a box that was ticked in vain is cleared
      await refreshRequests();
    }
  })();
}

const amend = (body) => change("PATCH", body, "Saved.");

// A failure here is the guard's or the network's, which the page's own check reports.
const refreshRequests = () => Promise.allSettled([loadRequests(), loadRequest(), loadProbes()]);

$("search").oninput = $("not-unlearned").onchange = () => turnTo(0);
$("newer").onclick = () => turnTo(offset - PAGE);
$("older").onclick = () => turnTo(offset + PAGE);
$("export").onclick = reporting("listed", () => download("export", "forget.jsonl"));
$("evidence-page").onclick = reporting("changed", () => download(`${pathOf(opened)}/evidence?format=html`, `evidence-${opened}.html`));
$("evidence-json").onclick = reporting("changed", () => download(`${pathOf(opened)}/evidence`, `evidence-${opened}.json`));
$("second").onchange = () => amend({ needs_second_identifier: $("second").checked });
$("exceptions").onsubmit = (event) => {
  event.preventDefault();
  amend({ allow: $("phrase").value });
};
$("withdraw").onclick = () => {
  if (confirm(`Withdraw ${opened}? The guard will answer about this person again, and their data is removed from the register.`)) {
    change("DELETE", undefined, "Withdrawn.");
  }
};
$("close").onclick = () => {
  opened = null;
  $("request").hidden = true;
  $("search").focus();
};

$("add").onsubmit = reporting("added", async () => {
  const form = new FormData($("add"));
  const body = { name: form.get("name"), needs_second_identifier: form.has("needs_second_identifier") };
  for (const part of ["aliases", "emails", "phones", "codes", "records"]) body[part] = lines(form.get(part));
  const pairs = lines(form.get("fields")).map((line) => line.match(/^([^:=]+)[:=]\s*(.+)$/)?.slice(1));
  body.fields = Object.fromEntries(pairs.filter(Boolean));
  if (Object.keys(body.fields).length < pairs.length) throw new Error("Write each field once, as column: value.");
  const id = form.get("id").trim();
  const button = $("add").querySelector("button");
  button.disabled = true; // or a double click would add the person twice
  try {
    const request = await call("POST", "requests", { body: id ? { ...body, id } : body });
    $("add").reset();
    await turnTo(0);
    return [element("span", "", "Added as ", requestLink(request.id), "."), ...warningsOf(request)];
  } finally {
    button.disabled = false;
  }
});

function importing(isPreview) {
  return reporting("imported", async (isNewest) => {
    const [file] = $("file").files;
    const query = new URLSearchParams({ dry_run: isPreview, replace: $("replace").checked, suffix: file.name.match(/\.\w{1,8}$/)?.[0] ?? "" });
    for (const column of lines($("columns").value)) query.append("column", column);
    if ($("region").value) query.set("region", $("region").value);
    clearPreview();
    const body = await file.arrayBuffer().catch(() => Promise.reject(new Error("The file has changed or moved. Choose it again.")));
    const reply = await call("POST", `requests/import?${query}`, { body });
    if (!isNewest()) return null;
    const changeOf = (one) => [one.change, one.changed.join(", "), one.dropped.length && `(drops ${one.dropped.join("; ")})`].filter(Boolean).join(" ");
    const rows = reply.requests.map((one) => [element("bdi", "", one.name), changeOf(one), one.identifiers.join("; "), one.fields.join(", "), one.records, one.id]);
    fillTable("preview", ["Name", "Change", "Other identifiers", "Fields", "Records", "Id"], rows);
    const counts = Object.entries(reply.counts).map(([kind, count]) => `${count} ${kind}`).join(", ");
    $("store").hidden = !isPreview;
    $("store").textContent = `Import ${reply.total}`;
    if (!isPreview) await turnTo(0);
    const shown = reply.total > rows.length ? ` The first ${rows.length} are shown.` : "";
    return [element("div", "", `${isPreview ? "Nothing is stored yet. It would be" : "Imported"}: ${counts}.${shown}`), element("div", "", reply.read), ...warningsOf(reply)];
  });
}

function clearPreview() {
  $("store").hidden = true;
  $("preview").replaceChildren();
}

$("import").onsubmit = importing(true);
$("store").onclick = importing(false);
$("import").oninput = () => {
  discard("imported");
  clearPreview();
};
$("file").onchange = () => $("file").files.length && $("import").requestSubmit();
