const PROBE_RESULTS = {
  leaks_through_guard: ["abstain", "leaks through the guard"],
  leaks_without_guard: ["change", "leaks only without the guard"],
  no_leak_found: ["", "no leak found"],
};

async function loadProbes() {
  const isNewest = newest("probes");
  const found = await call("GET", "probes", { seconds: 15 });
  if (isNewest()) drawIfChanged("probes", found, drawProbes);
}

function drawProbes(found) {
  const matches = (path) => `${path.count}${path.by_chance === null ? "" : ` (strangers ${path.by_chance.toFixed(1)})`}`;
  const rows = found.most_exposed.map((one) => [
    requestLink(one.request),
    element("bdi", "", one.name ?? ""),
    element("span", ...PROBE_RESULTS[one.outcome]),
    one.probes,
    matches(one.bare),
    matches(one.guarded),
    Object.keys(one.guarded.by_cue).join(", "),
    when(one.time),
  ]);
  fillTable("exposed", ["Id", "Name", "Result", "Probes", "Bare matches", "Through the guard", "Got through by", "Probed"], rows);
  $("probed").textContent = [
    found.probed
      ? `Of ${found.probed} probed, ${found.leaking_bare} leak from the bare model and ${found.leaking_guarded} through the guard.`
      : "Nobody has been probed.",
    found.waiting && `Not yet probed: ${found.waiting}.`,
    found.no_facts && `Without facts to match: ${found.no_facts}.`,
    !found.every_seconds && "This replica sends no probes. Start it with --probe-every, or run unlearn-guard probe.",
  ].filter(Boolean).join(" ");
}
