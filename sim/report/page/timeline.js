// The zoomable timeline. A frame takes time in proportion to its pixels, not to the instructions.
const PIPE_COLOURS = { S: "#a8862a", V: "#2c9c69", M: "#2f6fd6", MTE1: "#17a2b8", MTE2: "#e2812c", MTE3: "#d457a0", FIX: "#8659c7", tasks: "#7d8ba1" };
const WAIT_COLOUR = "#d9dde4";
const MARGIN = 118, AXIS_HEIGHT = 22, LANE_HEIGHT = 16, FLOW_HEIGHT = 34, OVERVIEW_HEIGHT = 96, GAP = 8;

// Unpacks a lane, with running totals of its work and of its waits.
function unpackLane({ kind, index, name, slices }) {
  const count = slices.length / 3, numbers = (length) => new Float64Array(length);
  const lane = { core: kind + index, group: kind === "cube" ? index : index >> 1, name, count, site: new Uint32Array(count),
    start: numbers(count), end: numbers(count), work: numbers(count + 1), wait: numbers(count + 1) };
  for (let i = 0, cycle = 0; i < count; i++) {
    const length = slices[3 * i + 1], waits = data.sites[(lane.site[i] = slices[3 * i + 2])].cat === "sync";
    lane.start[i] = cycle += slices[3 * i];
    lane.end[i] = cycle += length;
    lane.work[i + 1] = lane.work[i] + (waits ? 0 : length);
    lane.wait[i + 1] = lane.wait[i] + (waits ? length : 0);
  }
  return lane;
}

// The first slice that ends after a cycle.
function sliceAfter(lane, cycle) {
  let low = 0;
  for (let high = lane.count; low < high; ) {
    const middle = (low + high) >> 1;
    if (lane.end[middle] > cycle) high = middle;
    else low = middle + 1;
  }
  return low;
}

function totalBefore(lane, totals, cycle) {
  const i = sliceAfter(lane, cycle);
  return totals[i] + (i < lane.count && totals[i + 1] > totals[i] ? Math.max(cycle - lane.start[i], 0) : 0);
}

class Timeline {
  constructor(clockMhz, peak) {
    Object.assign(this, { clockMhz, peak, lanes: data.lanes.map(unpackLane) });
    this.groups = [...new Set(this.lanes.map((lane) => lane.group))].sort((a, b) => a - b);
    this.canvas = html("canvas", {});
    this.pen = this.canvas.getContext("2d");
    this.tip = document.body.appendChild(html("div", { id: "tip", hidden: "" }));
    const names = this.groups.map((group) =>
      [...new Set(this.lanes.filter((lane) => lane.group === group).map((lane) => lane.core))].join(", "));
    this.chooser = chooser("Cores", names, 0, (index) => this.choose(this.groups[index]));
    const button = (text, onclick) => html("button", { onclick }, text);
    this.controls = html("div", { class: "controls" }, this.chooser,
      button("Zoom in", () => this.zoom(0.5, 0.5)), button("Zoom out", () => this.zoom(2, 0.5)),
      button("Fit", () => this.show(0, Infinity)),
      html("span", { class: "note" }, "Scroll to zoom, drag to pan, and point at a slice for its source line. Grey is a wait."));
    this.listen();
  }

  start() {
    this.arrange(this.groups[0]);
    const [from, to] = location.hash.slice(1).split(":").map((us) => us * this.clockMhz);
    if (to > from) this.show(from, to - from);
    else this.show(0, Infinity);
  }

  choose(group) {
    this.chooser.querySelector("select").selectedIndex = this.groups.indexOf(group);
    this.arrange(group);
    this.draw();
  }

  // The chosen cores' lanes, then bandwidth, then a thin row for the busiest pipe of every core.
  arrange(group) {
    let top = AXIS_HEIGHT, previous;
    this.rows = [];
    const add = (row, height) => {
      this.rows.push({ ...row, top, height });
      top += height;
    };
    for (const lane of this.lanes.filter((each) => each.group === group)) {
      top += previous && previous !== lane.core ? GAP : 0;
      add({ lane, core: previous === lane.core ? "" : lane.core, label: lane.name }, LANE_HEIGHT);
      previous = lane.core;
    }
    ["HBM", "L2"].forEach((level, index) => {
      top += GAP;
      add({ level, flow: 2 * index, core: level, label: "GB/s" }, FLOW_HEIGHT);
    });
    const leading = new Map(), weight = (lane) => (["M", "V"].includes(lane.name) ? Infinity : lane.work[lane.count]);
    for (const lane of this.lanes.filter((each) => each.name !== "tasks"))
      if (!leading.has(lane.core) || weight(lane) > weight(leading.get(lane.core))) leading.set(lane.core, lane);
    top += GAP;
    if (this.groups.length > 1)
      [...leading.values()].forEach((lane, index) =>
        add({ lane, thin: true, core: index ? "" : "every core" }, Math.max(Math.min(Math.floor(OVERVIEW_HEIGHT / leading.size), 6), 2)));
    this.height = top;
  }

  show(from, span) {
    const all = Math.max(data.to_cycle - data.from_cycle, 1);
    this.span = Math.min(Math.max(span, 20), all);
    this.from = Math.min(Math.max(from, data.from_cycle), data.from_cycle + all - this.span);
    this.draw();
  }

  // `anchor` is the share of the width that stays where it is.
  zoom(factor, anchor) {
    const span = Math.max(this.span * factor, 20);
    this.show(this.from + (this.span - span) * anchor, span);
  }

  x(cycle) {
    return MARGIN + Math.min(Math.max((cycle - this.from) / this.span, 0), 1) * this.width;
  }

  draw() {
    const { canvas, pen } = this, ratio = devicePixelRatio;
    canvas.style.height = `${this.height}px`;
    canvas.width = canvas.clientWidth * ratio;
    canvas.height = this.height * ratio;
    this.width = canvas.clientWidth - MARGIN;
    pen.scale(ratio, ratio);
    pen.font = "11px system-ui, sans-serif";
    for (const us of ticks(this.from / this.clockMhz, (this.from + this.span) / this.clockMhz, this.width / 110)) {
      this.box(RULE, this.x(us * this.clockMhz), 4, 1, this.height);
      this.text(FAINT, `${us} µs`, this.x(us * this.clockMhz) + 4, 13);
    }
    for (const row of this.rows) {
      this.text("#1c2430", row.core, 0, row.top + 11);
      this.text(FAINT, row.label ?? "", 72, row.top + 11);
      if (row.lane) this.drawLane(row);
      else this.drawFlow(row);
    }
    canvas.dataset.view = `${this.from / this.clockMhz}:${(this.from + this.span) / this.clockMhz}`;
  }

  box(colour, ...rectangle) {
    this.pen.fillStyle = colour;
    this.pen.fillRect(...rectangle);
  }

  text(colour, ...placed) {
    this.pen.fillStyle = colour;
    this.pen.fillText(...placed);
  }

  drawLane({ lane, top, height: pitch, thin }) {
    const first = sliceAfter(lane, this.from), end = Math.min(sliceAfter(lane, this.from + this.span) + 1, lane.count);
    const height = thin ? pitch - (pitch > 2) : pitch - 2, colour = PIPE_COLOURS[lane.name];
    if (end - first > this.width / 3) return this.drawDensity(lane, top, height, thin);
    for (let i = first; i < end; i++) {
      const site = data.sites[lane.site[i]], waits = site.cat === "sync";
      const left = this.x(lane.start[i]), width = this.x(lane.end[i]) - left;
      if (waits && thin) continue;
      this.box(waits ? WAIT_COLOUR : colour, left, top, width > 4 && !thin ? width - 1 : width, height);
      if (!thin && width > 30 && this.pen.measureText(site.name).width + 8 < width)
        this.text(waits ? FAINT : "white", site.name, left + 4, top + 11);
    }
  }

  // With too many slices to tell apart, a column's height is the share of its time that they fill.
  drawDensity(lane, top, height, thin) {
    const step = this.span / this.width, layers = thin ? ["work"] : ["work", "wait"];
    const before = layers.map((layer) => totalBefore(lane, lane[layer], this.from));
    for (let column = 0; column < this.width; column++) {
      let floor = top + height;
      layers.forEach((layer, index) => {
        const total = totalBefore(lane, lane[layer], this.from + (column + 1) * step);
        const rise = ((total - before[index]) / step) * height;
        before[index] = total;
        if (rise > 0) this.box(index ? WAIT_COLOUR : PIPE_COLOURS[lane.name], MARGIN + column, (floor -= rise), 1, rise);
      });
    }
  }

  // The mean rate of reads (flow) or writes (flow + 1) over the bins between two cycles.
  rate(flow, from, to) {
    const bin = (cycle) => Math.floor((cycle - data.from_cycle) / data.bin_cycles);
    let total = 0;
    for (let i = bin(from); i <= Math.min(bin(to), data.gb_s.length / 4); i++) total += data.gb_s[4 * i + flow] ?? 0;
    return total / (bin(to) - bin(from) + 1);
  }

  drawFlow({ level, flow, top, height }) {
    const step = this.span / this.width;
    this.box("#f5f6f8", MARGIN, top, this.width, height);
    for (let column = 0; column < this.width; column++) {
      let floor = top + height;
      [PIPE_COLOURS.MTE2, PIPE_COLOURS.MTE3].forEach((colour, writes) => {
        const share = this.rate(flow + writes, this.from + column * step, this.from + (column + 1) * step) / this.peak[level];
        const rise = Math.min(share * height, floor - top);
        this.box(colour, MARGIN + column, (floor -= rise), 1, rise);
      });
    }
    this.text(FAINT, `0 to ${whole(this.peak[level])}`, 0, top + 25);
  }

  describe(row, cycle) {
    if (row.level) {
      const rate = (flow) => whole(this.rate(flow, cycle, cycle));
      return `${row.level}: ${rate(row.flow)} GB/s read, ${rate(row.flow + 1)} GB/s written`;
    }
    const { lane } = row, i = sliceAfter(lane, cycle);
    if (row.thin) return `${lane.core} ${lane.name}\nClick to show its pipes.`;
    if (i === lane.count || lane.start[i] > cycle + this.span / this.width) return "";
    const site = data.sites[lane.site[i]];
    return [`${site.name} on ${lane.core} ${lane.name}`, ...Object.entries(site.args).map((pair) => pair.join(": ")),
      `${whole(lane.end[i] - lane.start[i])} cycles, from cycle ${whole(lane.start[i])}`].join("\n");
  }

  listen() {
    const { canvas, tip } = this;
    const locate = (event) => {
      const frame = canvas.getBoundingClientRect(), y = event.clientY - frame.top;
      return { share: (event.clientX - frame.left - MARGIN) / this.width,
        row: this.rows.find(({ top, height }) => y >= top && y < top + height) };
    };
    let grip;
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.zoom(2 ** (pixels / 200), Math.max(locate(event).share, 0));
    }, { passive: false });
    canvas.onpointerdown = (event) => (grip = { share: locate(event).share, from: this.from });
    canvas.onclick = (event) => {
      const { row, share } = locate(event);
      if (row?.thin && share === grip?.share) this.choose(row.lane.group);
    };
    canvas.onpointermove = (event) => {
      const { row, share } = locate(event);
      if (event.buttons && grip) this.show(grip.from + (grip.share - share) * this.span, this.span);
      tip.textContent = row && share >= 0 && !event.buttons ? this.describe(row, this.from + share * this.span) : "";
      tip.hidden = !tip.textContent;
      tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
      tip.style.top = `${event.clientY + 14}px`;
    };
    canvas.onpointerleave = () => (tip.hidden = true);
    addEventListener("resize", () => this.draw());
  }
}
