const REFRESH_MS = 2000;
const PATIENCE_SECONDS = 5;
let page = "console";
let failure = null; // why `state` is out of date

async function refresh() {
  const isNewest = newest("state");
  try {
    const fresh = await call("GET", "state", { seconds: PATIENCE_SECONDS });
    if (!isNewest()) return;
    if (failure) clearErrors();
    [state, failure] = [fresh, null];
  } catch (error) {
    if (!isNewest()) return;
    if (error.status === 401 || error.status === 403) [key, state] = ["", null];
    failure = error.message + (state ? " What is shown may be out of date." : "");
  }
  draw();
}

function draw() {
  const problems = failure ? [failure] : (state?.problems ?? []);
  drawIfChanged("problems", problems, () => $("problem").replaceChildren(...problems.map((text) => element("p", "", text))));
  document.body.classList.toggle("stale", Boolean(failure));
  $("sign-in").hidden = Boolean(key);
  $("pages").hidden = $("mode").hidden = !state;
  for (const button of $("pages").children) {
    $(button.dataset.page).hidden = !state || button.dataset.page !== page;
    button.ariaCurrent = button.dataset.page === page ? "page" : null;
  }
  if (!state) return;
  const mode = state.shadow ? ["change", "Shadow mode: nothing is refused"] : ["answer", "Enforcing"];
  const [kind, text] = failure ? ["error", "No contact"] : state.is_serving ? mode : ["error", "Not serving"];
  Object.assign($("mode"), { className: `badge ${kind}`, textContent: text });
  drawThreshold();
  drawRecent();
  drawIfChanged("facts", [state.bundle, state.register], drawFacts);
}

function drawFacts([bundle, register]) {
  const waiting = Object.entries(register.pending).map(([name, count]) => `; ${count} still to come in ${name}`);
  fillFacts("facts", {
    Identity: element("code", "", bundle.identity.slice(0, 12)),
    Fitted: when(bundle.created),
    Covers: `${bundle.subjects} subjects, ${bundle.identifiers} identifiers`,
    "Fitted on": `${bundle.forget_rows} forgotten and ${bundle.retain_rows} retained rows`,
    Register: `${register.requests} active in ${register.location}${waiting.join("")}`,
    Detectors: bundle.detectors.join(", "),
    Method: `${bundle.preset} preset, ${bundle.policy} policy`,
    Taps: `block ${bundle.layer}, ${bundle.linked ? "read from the models" : "inside the bundle"}`,
    "Served model": bundle.model,
    "Reply check": bundle.reply_check ? "on" : "off",
  });
}

function showPage(name) {
  page = name;
  draw();
  if (page === "register") turnTo(offset);
}

// Each round waits for the last. Overlapping ones would each discard the one before, and a hang would never show.
async function keepFresh() {
  try {
    if (key && !document.hidden) await refresh();
    if (state && !failure && !document.hidden && page === "register") await refreshRequests();
  } finally {
    setTimeout(keepFresh, REFRESH_MS);
  }
}

for (const button of $("pages").children) button.onclick = () => showPage(button.dataset.page);
$("reload").onclick = reporting("reloaded", async () => {
  try {
    return `Bundle ${(await call("POST", "reload", { seconds: 600 })).bundle.slice(0, 12)} is in use.`;
  } finally {
    await refresh();
  }
});
$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  key = $("key").value.trim().replace(/[^ -~]/g, "?");
  $("key").value = "";
  refresh();
};

// A fragment is never sent to a server, and this takes it out of the address bar.
key = new URLSearchParams(location.hash.slice(1)).get("key") ?? "";
history.replaceState(null, "", location.pathname);
$("sign-in").hidden = Boolean(key);
keepFresh();
