const BINS = 25;
let proposed = null; // the slider's threshold, until it is applied or reset

function drawThreshold() {
  const threshold = proposed ?? state.threshold;
  const scores = { live: state.live, ...state.calibration };
  $("slider").value = threshold;
  $("apply").textContent = `Apply ${threshold.toFixed(3)}`;
  $("apply").disabled = $("reset").disabled = threshold === state.threshold;
  drawHistogram(scores[$("source").value], threshold);

  const rows = [...$("source").options].map((option) => {
    const risks = scores[option.value];
    const [now, then] = [state.threshold, threshold].map((limit) => risks.filter((risk) => risk >= limit).length);
    const share = (count) => (risks.length ? element("span", count ? "abstain" : "", `${count} (${((100 * count) / risks.length).toFixed(1)}%)`) : "–");
    const change = then === now ? "none" : element("span", "change", `${Math.abs(then - now)} ${then > now ? "more" : "fewer"}`);
    return [`${option.text} (${risks.length})`, share(now), share(then), change];
  });
  fillTable("effect", [state.shadow ? "Would abstain on" : "Abstains on", "Now", `At ${threshold.toFixed(3)}`, "Change"], rows);
  const unknown = state.upper_bounds.filter((bound) => bound >= threshold).length;
  const doubt = unknown ? ` Whether ${unknown} of them would be refused at ${threshold.toFixed(3)} is not known; they are counted as refused.` : "";
  $("bounds").hidden = !state.upper_bounds.length;
  $("bounds").textContent = `For ${state.upper_bounds.length} live requests the base model was not needed, and the risk shown is an upper bound.${doubt}`;
}

function drawHistogram(risks, threshold) {
  // Each score is coloured as the table counts it, so a bar that a threshold runs through has several colours.
  const bins = Array.from({ length: BINS }, () => ({ answer: 0, change: 0, abstain: 0 }));
  for (const risk of risks) {
    const [now, then] = [state.threshold, threshold].map((limit) => risk >= limit);
    bins[Math.min(BINS - 1, Math.floor(risk * BINS))][now !== then ? "change" : then ? "abstain" : "answer"] += 1;
  }
  const totals = bins.map((bin) => bin.answer + bin.change + bin.abstain);
  // Heights are logarithmic: nearly all traffic is in the first bin, and the few requests elsewhere are the point.
  const tallest = Math.log1p(Math.max(1, ...totals));
  const bars = bins.map((bin, at) => {
    const kinds = Object.keys(bin).filter((kind) => bin[kind]);
    const parts = kinds.map((kind) => Object.assign(element("div", kind), { title: `${bin[kind]} ${kind}` }));
    const bar = element("div", "bar", ...parts, element("span", "", totals[at] || ""));
    bar.style.height = `${(100 * Math.log1p(totals[at])) / tallest}%`;
    return bar;
  });
  const line = (className, at, label) => {
    const node = element("div", `line ${className} ${at > 0.8 ? "far" : ""}`, element("span", "", label));
    node.style.left = `${100 * at}%`;
    return node;
  };
  const marks = [line("", threshold, threshold.toFixed(3))];
  if (threshold !== state.threshold) marks.push(line("current", state.threshold, "now"));
  $("histogram").replaceChildren(...bars, ...marks, ...(risks.length ? [] : [element("div", "empty", "Nothing yet")]));
}

function propose(threshold) {
  proposed = threshold;
  discard("applied");
  drawThreshold();
}

$("slider").oninput = () => propose(Math.max(0.001, Number($("slider").value)));
$("reset").onclick = () => propose(null);
$("source").onchange = drawThreshold;
$("apply").onclick = reporting("applied", async (isNewest) => {
  await call("PUT", "threshold", { body: { threshold: proposed } });
  if (isNewest()) proposed = null;
  await refresh();
  return "Written to the bundle.";
});
