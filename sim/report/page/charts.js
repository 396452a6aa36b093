// What the pages share. Text from the data only ever becomes text nodes and attribute values.
const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
const PALETTE = ["#2f6fd6", "#e2812c", "#2c9c69", "#c9372c", "#8659c7", "#17a2b8", "#a8862a", "#d457a0"];
const FAINT = "#66707f", RULE = "#e6e9ee";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const sum = (values) => values.reduce((a, b) => a + b, 0);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const whole = (value) => Math.round(value).toLocaleString("en");
const rounded = (value) => (Math.abs(value) >= 1000 ? whole(value) : String(Number(value.toPrecision(3))));
const compact = (value) => (Math.abs(value) < 1e5 ? rounded(value)
  : value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 6 }).replace("B", "G"));
const percent = (share) => `${Math.round(100 * share)}%`;
const note = (text) => html("p", { class: "note" }, text);

function heading(title, subtitle, figures) {
  document.title = `${title} · ptosim`;
  main.append(html("header", {}, html("h1", {}, title), note(subtitle),
    html("div", { class: "figures" }, figures.map(([value, name]) =>
      html("div", {}, html("b", {}, value), html("span", { class: "note" }, name))))));
}

function section(title, wide, ...children) {
  return main.appendChild(html("section", { class: wide ? "wide" : "" }, html("h2", {}, title), children));
}

// A heading that starts with # is over numbers.
function table(headings, rows, rowClass = () => "") {
  const style = (column) => ({ class: headings[column][0] === "#" ? "number" : "" });
  return html("div", { class: "scroll" }, html("table", {},
    html("tr", {}, headings.map((text, column) => html("th", style(column), text.replace(/^#/, "")))),
    rows.map((row, index) =>
      html("tr", { class: rowClass(index) }, row.map((cell, column) => html("td", style(column), cell))))));
}

// Each part has a share of the whole bar, a colour and a name.
const bar = (parts) => html("div", { class: "bar" }, parts.map(({ share, colour, name }) =>
  html("div", { style: `width:${100 * share}%;background:${colour}`, title: `${name}: ${percent(share)}` })));

const legend = (parts) => html("div", { class: "legend" }, parts.map(({ colour, name }) =>
  html("span", {}, html("i", { style: `background:${colour}` }), name)));

const chooser = (name, options, chosen, onchange) => html("label", {}, `${name} `,
  html("select", { "aria-label": name, onchange: (event) => onchange(event.target.selectedIndex) },
    options.map((text, index) => html("option", index === chosen ? { selected: "" } : {}, text))));

function ticks(low, high, count) {
  const rough = (high - low) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const values = [];
  for (let i = Math.ceil(low / step); i * step <= high; i++) values.push(Number((i * step).toPrecision(12)));
  return values;
}

function axisTicks({ low, high, log, names }) {
  if (names) return names.map((_, index) => index);
  if (!log) return ticks(low, high, 7);
  const values = [], steps = high / low > 1000 ? [1] : [1, 2, 5];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++)
    values.push(...steps.map((step) => step * 10 ** power));
  return values.filter((value) => value >= low && value <= high);
}

// Axes, each {name, low, high, log, names}. Gives the picture and the position of a value on each.
function plot(across, up, width, height) {
  const left = 64, right = width - 20, top = 10, bottom = height - 42;
  const scale = ({ low, high, log }, from, to) => {
    const warp = log ? Math.log : (value) => value;
    return (value) => from + ((warp(value) - warp(low)) / (warp(high) - warp(low))) * (to - from);
  };
  const x = scale(across, left, right), y = scale(up, bottom, top);
  const label = (text, attributes) => svg("text", { fill: FAINT, "text-anchor": "middle", ...attributes }, text);
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img" },
    axisTicks(across).map((value) => [
      svg("line", { x1: x(value), x2: x(value), y1: top, y2: bottom, stroke: RULE }),
      label(across.names ? across.names[value] : compact(value), { x: x(value), y: bottom + 16 })]),
    axisTicks(up).map((value) => [
      svg("line", { x1: left, x2: right, y1: y(value), y2: y(value), stroke: RULE }),
      label(compact(value), { x: left - 6, y: y(value) + 4, "text-anchor": "end" })]),
    label(across.name, { x: (left + right) / 2, y: height - 5 }),
    label(up.name, { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }));
  const line = (points, attributes) => picture.append(svg("polyline",
    { points: points.map(([a, b]) => `${x(a)},${y(b)}`).join(" "), fill: "none", "stroke-width": 2, ...attributes }));
  const dot = (a, b, title, attributes) =>
    picture.append(svg("circle", { cx: x(a), cy: y(b), r: 4, ...attributes }, svg("title", {}, title)));
  return { picture, line, dot };
}
