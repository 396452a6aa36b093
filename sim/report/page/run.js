// The report of a run.
const { result, launches, buffers, peak } = data.overview;
const MOST_ROWS = 1000;
const CAUSES = {
  busy: ["busy", "#2f6fd6"],
  bank_conflict: ["bank conflict", "#7a3b1d"],
  l2: ["L2 contention", "#ef8f84"],
  hbm: ["HBM contention", "#c9372c"],
  flag: ["flag", "#9aa3b1"],
  queue: ["full queue", "#e6c35c"],
  barrier: ["barrier", "#3d4655"],
  cross_flag: ["cross-core flag", "#b39ddb"],
  dispatch: ["not yet dispatched", "#cfd4dc"],
  task: ["task start or end", "#8fcfb0"],
};
const cause = (key) => ({ name: CAUSES[key][0], colour: CAUSES[key][1] });
const moved = (level) => result.traffic[level].read_bytes + result.traffic[level].written_bytes;
const microseconds = (cycles) => (cycles / result.clock_mhz).toFixed(2);

function bytes(count) {
  const power = count ? Math.min(Math.floor(Math.log2(count) / 10), 4) : 0;
  return `${rounded(count / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function showHeading() {
  const perSecond = (count) => count / (result.time_us || 1) / 1e6;
  heading(launches.length === 1 ? launches[0].title : `${launches.length} launches`,
    `${result.chip} at ${result.clock_mhz} MHz`, [
      [`${result.time_us.toFixed(2)} µs`, `time, with ${result.launch_us.toFixed(2)} µs to launch`],
      [whole(result.cycles), "cycles"],
      [whole(result.instructions), `instructions in ${whole(result.tasks)} tasks`],
      ...(result.cube_macs ? [[`${rounded(perSecond(2 * result.cube_macs))} TFLOP/s`, `on the cubes, of ${rounded(peak.cube_tops)}`]] : []),
      [`${whole(1000 * perSecond(moved("HBM")))} GB/s`, `at HBM, of ${whole(peak.HBM)}`],
      [result.golden, "golden check"],
      [String(result.faults.length), `faults, and ${result.warnings.length} warnings`],
    ]);
}

function showFindings() {
  const list = (severity, findings) => findings.map(({ kind, message, count }) =>
    html("pre", { class: severity }, `${severity}: ${kind}: ${message}${count > 1 ? ` (${count} times)` : ""}`));
  if (result.faults.length + result.warnings.length)
    section("Findings", true, html("div", { class: "scroll" }, list("fault", result.faults), list("warning", result.warnings)));
}

function showBottleneck() {
  if (!result.bottleneck) return;
  const { message, path_cycles: path, lines } = result.bottleneck, total = sum(Object.values(path));
  const parts = Object.entries(path).sort((a, b) => b[1] - a[1]).map(([key, cycles]) =>
    ({ share: cycles / total, ...(key in CAUSES ? cause(key) : { name: key, colour: PIPE_COLOURS[key] }) }));
  section("Bottleneck", false, html("p", {}, message), bar(parts),
    legend(parts.filter(({ share }) => share >= 0.005).map((part) => ({ ...part, name: `${part.name} ${percent(part.share)}` }))));
  section("Costliest lines on the critical path", false, table(["#share", "#cycles", "instruction", "line"],
    lines.slice(0, 5).filter(({ cycles }, index) => !index || cycles >= total / 200).map(({ file, line, op, cycles }) => [percent(cycles / total), whole(cycles), op, `${file}:${line}`])));
}

function showTimeline() {
  if (!data.lanes.length) return section("Timeline", true, note("Nothing ran on the chosen cores in the chosen window."));
  const timeline = new Timeline(result.clock_mhz, peak);
  section("Timeline", true, timeline.controls, timeline.canvas, data.cut &&
    note(`The run has too many instructions for one page, so this stops at ${microseconds(data.to_cycle)} µs. Choose a part with --window or --cores. The other figures cover the whole run.`));
  timeline.start();
}

function pipeParts(cores, pipe) {
  const cycles = { busy: sum(cores.map((core) => core.pipes[pipe].busy_cycles)) };
  for (const core of cores)
    for (const [stall, count] of Object.entries(core.pipes[pipe].stall_cycles)) cycles[stall] = (cycles[stall] ?? 0) + count;
  const keys = Object.keys(CAUSES);
  return Object.entries(cycles).map(([stall, count]) => {
    const key = stall === "unit_flag" ? "flag" : keys.find((each) => stall.startsWith(each));
    return { key, share: count / cores.length / result.cycles, colour: cause(key).colour, name: stall.replaceAll("_", " ") };
  }).sort((a, b) => keys.indexOf(a.key) - keys.indexOf(b.key));
}

function showPipes() {
  const rows = [], seen = new Set();
  for (const kind of ["cube", "vector"]) {
    const cores = result.cores.filter((core) => core.kind === kind);
    Object.keys(result.cycles && cores.length ? cores[0].pipes : {}).forEach((pipe, index) => {
      const parts = pipeParts(cores, pipe);
      parts.forEach(({ key, share }) => share >= 0.005 && seen.add(key));
      rows.push([index ? "" : `${cores.length} ${kind}`, pipe, percent(parts[0].share), bar(parts)]);
    });
  }
  section("Pipe use", false, table(["cores", "pipe", "#busy", "mean share of the run; the rest is idle"], rows),
    legend(Object.keys(CAUSES).filter((key) => seen.has(key)).map(cause)));
}

function showRoofline() {
  const [unit, operations, roof] = result.cube_macs
    ? ["cube FLOP", 2 * result.cube_macs, peak.cube_tops] : ["vector elements", result.vector_elements, peak.vector_tops];
  const levels = ["HBM", "L2"].filter(moved).map((name, index) =>
    ({ name, colour: PALETTE[index + 1], intensity: operations / moved(name), ridge: (1000 * roof) / peak[name] }));
  if (!operations || !levels.length) return section("Roofline", false, note("A roofline needs both arithmetic and traffic."));
  const rate = operations / result.time_us / 1e6, marks = levels.flatMap(({ intensity, ridge }) => [intensity, ridge]);
  const across = { name: `${unit} per byte`, low: least(marks) / 8, high: most(marks) * 4, log: true };
  const up = { name: `10¹² ${unit} per second`, low: Math.min(rate / 3, roof / 16), high: Math.max(roof, rate) * 2, log: true };
  const { picture, line, dot } = plot(across, up, 620, 270);
  for (const { name, colour, intensity, ridge } of levels) {
    const start = Math.max(across.low, (ridge * up.low) / roof);
    line([[start, (start / ridge) * roof], [ridge, roof]], { stroke: colour });
    dot(intensity, rate, `${rounded(intensity)} per byte of ${name}, at ${rounded(rate)}`, { fill: colour, r: 6 });
  }
  line([[least(levels.map(({ ridge }) => ridge)), roof], [across.high, roof]], { stroke: PALETTE[0] });
  section("Roofline", false, picture, legend([{ colour: PALETTE[0], name: `peak, ${rounded(roof)}` },
    ...levels.map(({ name, colour }) => ({ colour, name: `${name}'s roof, and this run against its bytes` }))]));
}

function showTraffic() {
  const levels = Object.keys(result.traffic).filter((level) => moved(level) || level === "HBM");
  const largest = Math.max(most(levels.map(moved)), 1), { hit_lines: hits, miss_lines: misses } = result.traffic.L2;
  section("Traffic", false, table(["level", "#read", "#written", ""], levels.map((level) => {
    const { read_bytes: read, written_bytes: written } = result.traffic[level];
    return [level, bytes(read), bytes(written), bar([{ share: read / largest, colour: PIPE_COLOURS.MTE2, name: "read" },
      { share: written / largest, colour: PIPE_COLOURS.MTE3, name: "written" }])];
  })), legend([{ colour: PIPE_COLOURS.MTE2, name: "read" }, { colour: PIPE_COLOURS.MTE3, name: "written" }]),
  hits + misses > 0 && note(`${percent(hits / (hits + misses))} of the lines asked of L2 were hits.`));
}

function showBuffers() {
  section("Buffer occupancy", false, table(["buffer", "#used", "#size", "the most that one task touches"],
    buffers.filter((buffer) => buffer.used_bytes).map(({ name, used_bytes: used, size_bytes: size }) =>
      [name, bytes(used), bytes(size), bar([{ share: used / size, colour: PALETTE[0], name }])])));
}

function showList(title, items, headings, row) {
  if (items.length > 1)
    section(title, true, table(headings, items.slice(0, MOST_ROWS).map(row)),
      items.length > MOST_ROWS && note(`These are the first ${whole(MOST_ROWS)} of ${whole(items.length)}.`));
}

showHeading();
showFindings();
showBottleneck();
showTimeline();
showPipes();
showRoofline();
showTraffic();
showBuffers();
showList("Launches", launches, ["program", "#start µs", "#time µs", "bottleneck"],
  (launch) => [launch.title, microseconds(launch.start_cycle), launch.time_us.toFixed(2), launch.bottleneck]);
const lastCycle = Math.max(most(result.operators.map((label) => label.last_cycle)), 1);
showList("Operators", result.operators, ["operator", "#start µs", "#time µs", "#tasks", ""],
  (label) => [label.name, microseconds(label.first_cycle), microseconds(label.last_cycle - label.first_cycle), whole(label.tasks),
    bar([{ share: label.first_cycle / lastCycle, colour: "none", name: "before" },
      { share: (label.last_cycle - label.first_cycle) / lastCycle, colour: PALETTE[0], name: label.name }])]);
