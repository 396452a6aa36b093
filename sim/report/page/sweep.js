// The report of a sweep.
const { axes, tuned, pareto_columns: costs, rows } = data;
const MOST_TABLE_ROWS = 1000, MOST_FILTER_VALUES = 200;
const ran = rows.filter((row) => row.status === "ok");
const valuesOf = (name, among = rows) => [...new Set(among.map((row) => row[name]))];
const isNumber = (name) => ran.every((row) => typeof row[name] === "number");
const shown = (value) => (value === null ? "default" : String(value));
const describe = (row) =>
  [...axes, ...tuned].map((name) => `${name}=${shown(row[name])}`).concat(`${row.time_us.toFixed(2)} µs`).join("\n");
const measures = ["time_us", "cycles", "hbm_bytes", "l2_hit_ratio", "instructions"].filter(isNumber);
const varying = costs.filter((name) => isNumber(name) && valuesOf(name, ran).length > 1);

const view = {
  across: axes.at(-1),
  colour: axes.slice(0, -1).findLast((name) => valuesOf(name).length <= PALETTE.length),
  up: measures[0],
  cost: varying[0],
  only: new Map(),
};
const kept = (among) => among.filter((row) => [...view.only].every(([name, value]) => row[name] === value));

// Gives a plot's axis for a column, and a row's place on it.
function axisFor(name, among, fromZero) {
  const values = valuesOf(name, among);
  if (!isNumber(name)) {
    const places = new Map(values.map((value, index) => [value, index]));
    const every = Math.ceil(values.length / 8), names = values.map((value, index) => (index % every ? "" : shown(value)));
    return [{ name, low: -0.5, high: values.length - 0.5, names }, (row) => places.get(row[name])];
  }
  const low = least(values), high = most(values), margin = (high - low || Math.abs(high) || 1) / 20;
  const log = low > 0 && high / low >= (fromZero ? 50 : 12);
  const range = log ? { low: low / 1.2, high: high * 1.2 } : { low: fromZero ? 0 : low - margin, high: high + margin };
  return [{ name, log, ...range }, (row) => row[name]];
}

function drawTrend(among) {
  const [across, x] = axisFor(view.across, among), [up, y] = axisFor(view.up, among, true);
  const { picture, line, dot } = plot(across, up, 620, 340);
  const series = view.colour ? valuesOf(view.colour) : [];
  const colour = (row) => PALETTE[Math.max(series.indexOf(row[view.colour]), 0) % PALETTE.length];
  const others = axes.filter((name) => name !== view.across), lines = new Map();
  for (const row of among) {
    const key = JSON.stringify(others.map((name) => row[name]));
    lines.set(key, lines.get(key) ?? []).get(key).push(row);
  }
  for (const points of lines.values())
    if (points.length > 1 && !across.names)
      line(points.map((row) => [x(row), y(row)]).sort((a, b) => a[0] - b[0]), { stroke: colour(points[0]), opacity: 0.6 });
  for (const row of among) dot(x(row), y(row), describe(row), { fill: colour(row), r: among.length > 500 ? 2 : 4 });
  return [picture, legend(series.slice(0, PALETTE.length).map((value, index) =>
    ({ colour: PALETTE[index], name: `${view.colour}=${shown(value)}` })))];
}

// A point can be on the front for a cost that is not plotted, so colours show one more.
function drawFront(among) {
  const [across, x] = axisFor(view.cost, among), [up, y] = axisFor("time_us", among, true);
  const { picture, dot } = plot(across, up, 620, 340);
  const hidden = varying.find((name) => name !== view.cost && valuesOf(name, ran).length <= PALETTE.length);
  const levels = hidden ? valuesOf(hidden, ran).sort((a, b) => a - b) : [undefined], beaten = "#c5cbd4";
  for (const row of [...among].sort((a, b) => a.pareto - b.pareto))
    dot(x(row), y(row), describe(row),
      row.pareto ? { fill: PALETTE[levels.indexOf(row[hidden])], class: "front" } : { fill: beaten, r: 3 });
  return [picture, legend([{ colour: beaten, name: "beaten" }, ...levels.map((level, index) =>
    ({ colour: PALETTE[index], name: `${index ? "" : `on the front${hidden ? `, with ${hidden} ` : ""}`}${hidden ? compact(level) : ""}` }))]),
  note(`The front weighs time_us against ${costs.join(", ")}.`)];
}

function drawTable(among) {
  const names = [...axes, ...tuned, "cycles", "time_us", ...(tuned.length ? ["default_time_us"] : []), "bottleneck", "limit"];
  const cell = (row, name) => (row[name] === null ? "" : name.endsWith("time_us") ? row[name].toFixed(2) : String(row[name]));
  const first = among.slice(0, MOST_TABLE_ROWS);
  return [table([...names.map((name) => (isNumber(name) ? `#${name}` : name)), "note"], first.map((row) =>
    [...names.map((name) => cell(row, name)), row.status === "ok" ? row.message : `${row.status}: ${row.message}`]),
  (index) => (first[index].pareto ? "best" : "")),
  note(`Bold rows are on the Pareto front.${first.length < among.length ? ` These are the first ${whole(first.length)} of ${whole(among.length)}.` : ""}`)];
}

const panels = [];
const redraw = () => panels.forEach((draw) => draw());
const choose = (label, key, options) => chooser(label, options.map((option) => option ?? "none"), options.indexOf(view[key]),
  (index) => { view[key] = options[index]; redraw(); });

function panel(title, wide, controls, among, draw) {
  const body = html("div", {});
  section(title, wide, controls.length > 0 && html("div", { class: "controls" }, controls), body);
  panels.push(() => {
    const chosen = kept(among);
    body.replaceChildren(...(chosen.length ? draw(chosen) : [note("No such point ran.")]));
  });
}

function showFilters() {
  const filters = axes.map((name) => [name, valuesOf(name)]).filter(([, values]) => values.length <= MOST_FILTER_VALUES);
  if (axes.length > 1 && filters.length)
    section("Points shown", true, html("div", { class: "controls" }, filters.map(([name, values]) =>
      chooser(name, ["all", ...values.map(shown)], 0, (index) => {
        if (index) view.only.set(name, values[index - 1]);
        else view.only.delete(name);
        redraw();
      }))));
}

const times = ran.map((row) => row.time_us), sampled = rows.length < data.points;
heading(data.program, `A sweep${axes.length ? ` over ${axes.join(", ")}` : ""}${tuned.length ? ", tuned at each point" : ""}.` +
  (sampled ? ` This page has a sample of ${whole(rows.length)} points, and the CSV has them all.` : ""), [
  [whole(data.points), "points"],
  [whole(rows.length - ran.length), `illegal or at fault${sampled ? ", in the sample" : ""}`],
  ...(ran.length ? [[`${least(times).toFixed(2)} µs`, "fastest"], [`${most(times).toFixed(2)} µs`, "slowest"]] : []),
]);
showFilters();
if (axes.length)
  panel("Along an axis", false, [choose("plot", "up", measures), choose("against", "across", axes),
    choose("colour", "colour", [undefined, ...axes.filter((name) => valuesOf(name).length <= PALETTE.length)])], ran, drawTrend);
if (varying.length) panel("Pareto front", false, [choose("time against", "cost", varying)], ran, drawFront);
panel("Rows", true, [], rows, drawTable);
redraw();
