// Draws the chart by layer and the chosen row. Text enters the page as text nodes only.
"use strict";

const { rows, charts, chartsInputs } = JSON.parse(document.getElementById("data").textContent);
const chartBox = document.getElementById("chart");
const detailBox = document.getElementById("detail");
const tableRows = [...document.querySelectorAll("#rows tbody tr")];
const ofKind = (kind) => [...rows.keys()].filter((i) => rows[i].kind === kind);
const layers = [...(chartsInputs ? ofKind("input") : []), ...ofKind("layer")];
const state = { row: -1, view: 0, chart: 0, result: null, search: "" };

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else if (value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
const key = (color, text) => html("span", { class: "key", style: `--swatch: ${color}` }, text);

function spell(value) {
  if (value === null) return "unknown";
  if (typeof value === "string") return value;
  if (Number.isInteger(value) && Math.abs(value) < 1e9) return value.toLocaleString("en");
  const plain = Math.abs(value) >= 1e-3 && Math.abs(value) < 1e9;
  return plain ? Number(value.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 5 })
    : value.toExponential(1);
}

function tabs(titles, current, choose) {
  return titles.map((title, i) =>
    html("button", { "aria-pressed": String(i === current), onclick: () => choose(i) }, title));
}

// Maps values to 0..1. On a logarithmic scale, 0 stands one step below 1.
function makeScale(values, logarithmic) {
  const finite = values.filter(Number.isFinite);
  const most = finite.reduce((a, b) => Math.max(a, b), 0);
  if (logarithmic) {
    const decades = Math.max(1, Math.ceil(Math.log10(Math.max(most, 1))));
    const powers = Array.from({ length: decades + 1 }, (_, i) => 10 ** i);
    const at = (value) => (value <= 0 ? 0 : Math.max(0, Math.log10(value) + 0.5) / (decades + 0.5));
    return { ticks: [0, ...powers.filter((_, i) => i % Math.ceil(decades / 8) === 0)], at };
  }
  const least = finite.reduce((a, b) => Math.min(a, b), 0);
  const span = most - least || 1;
  const unit = 10 ** Math.floor(Math.log10(span / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * unit).find((size) => span / size <= 5.001);
  const low = Math.floor(least / step);
  const steps = Math.max(1, Math.ceil((least + span) / step) - low);
  return {
    ticks: Array.from({ length: steps + 1 }, (_, i) => (low + i) * step),
    at: (value) => (value / step - low) / steps,
  };
}

// An empty plot with its grid; `y` gives a value's height in it. Infinities stand at the edges.
function makePlot(width, height, scale, description) {
  const plot = { left: 48, right: width - 8, top: 12, bottom: height - 36 };
  const share = (value) => (value === "inf" ? 1 : typeof value === "string" ? 0 : scale.at(value));
  plot.y = (value) => plot.bottom - share(value) * (plot.bottom - plot.top);
  plot.node = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description },
    scale.ticks.map((tick) => [
      svg("line", { class: "grid", x1: plot.left, x2: plot.right, y1: plot.y(tick), y2: plot.y(tick) }),
      label(plot.left - 6, plot.y(tick) + 4, "end", Math.abs(tick) >= 1e4 && Math.abs(tick) < 1e15
        ? tick.toLocaleString("en", { notation: "compact" }) : spell(tick)),
    ]));
  // A value above 0 is never too low to see.
  plot.bar = (x, barWidth, value, style) => {
    const size = Math.max(Math.abs(plot.y(value) - plot.y(0)), 2);
    return svg("rect", { class: style, x, width: barWidth, height: size,
      y: value < 0 ? plot.y(0) : plot.y(0) - size });
  };
  return plot;
}

function drawChart() {
  if (charts.length === 0 || layers.length === 0) return;
  chartBox.hidden = false;
  const { title, logarithmic, higherIsBetter, cumulative, isolated, baselineCumulative, baselineIsolated } =
    charts[state.chart];
  const series = [cumulative, isolated, baselineCumulative, baselineIsolated];
  chartBox.className = higherIsBetter ? "higher-is-better" : "";
  const scale = makeScale(layers.flatMap((i) => series.map((values) => values?.[i])), logarithmic);
  const plot = makePlot(Math.max(chartBox.clientWidth - 36, 320), 220, scale, `${title} by layer`);
  const slot = (plot.right - plot.left) / layers.length;
  const barWidth = Math.max(1, Math.min(slot * 0.6, 36));
  const labelEvery = Math.ceil(32 / slot);
  // A line breaks where a value is unknown.
  const line = (values, style) => svg("path", { class: style, d: layers.map((i, n) => (values[i] === null ? ""
    : `${n > 0 && values[layers[n - 1]] !== null ? "L" : "M"}${plot.left + (n + 0.5) * slot} ${plot.y(values[i])}`
  )).join("") });
  const marks = [];
  layers.forEach((i, n) => {
    const x = plot.left + n * slot;
    const middle = x + slot / 2;
    const column = { x, width: slot, y: plot.top, height: plot.bottom - plot.top };
    if (isolated?.[i] === "inf") marks.push(label(middle, plot.top + 12, "middle", "∞"));
    else if (isolated?.[i]) plot.node.append(plot.bar(middle - barWidth / 2, barWidth, isolated[i], "isolated"));
    if (cumulative[i] === null) {
      marks.push(svg("rect", { ...column, class: "gap" }));
    } else {
      // An unknown isolated value must not look like 0.
      if (isolated?.[i] === null && slot > 6) marks.push(label(middle, plot.top + 12, "middle", "?"));
      const y = plot.y(cumulative[i]);
      marks.push(svg("circle", { class: "cumulative", cx: middle, cy: y, r: slot > 6 ? 3 : 1.5 }));
    }
    const earlier = baselineIsolated?.[i];
    if (Number.isFinite(earlier)) {
      marks.push(svg("line", { class: "baseline-isolated", x1: middle - barWidth / 2 - 1,
        x2: middle + barWidth / 2 + 1, y1: plot.y(earlier), y2: plot.y(earlier) }));
    }
    let values = isolated ? `cumulative ${spell(cumulative[i])}, isolated ${spell(isolated[i])}`
      : spell(cumulative[i]);
    if (baselineCumulative) values += `\nbaseline: cumulative ${spell(baselineCumulative[i])}, isolated ${spell(earlier)}`;
    marks.push(
      svg("rect", { class: `strip ${rows[i].status}`, x, width: slot > 4 ? slot - 1 : slot,
        y: plot.bottom + 8, height: 7 }),
      n % labelEvery === 0 && label(middle, plot.bottom + 30, "middle",
        rows[i].kind === "input" ? "in" : String(rows[i].layer ?? n)),
      svg("rect", { ...column, height: column.height + 16, onclick: () => choose(i),
        class: i === state.row ? "target chosen" : "target" },
      svg("title", {}, `${rows[i].name}: ${rows[i].result}\n${values}`)));
  });
  fill(plot.node, {}, [baselineCumulative && line(baselineCumulative, "baseline"),
    line(cumulative, "cumulative"), marks]);
  const results = new Map(layers.map((i) => [rows[i].result, rows[i].status]));
  chartBox.replaceChildren(
    html("div", { class: "bar" }, html("h2", {}, "By layer"), html("span", { class: "spacer" }),
      tabs(charts.map((chart) => chart.title), state.chart, (i) => { state.chart = i; drawChart(); })),
    plot.node,
    html("div", { class: "bar faint" },
      isolated && [key("var(--accent)", "line: cumulative"), key("var(--isolated)", "bars: isolated"),
        layers.some((i) => isolated[i] === null && cumulative[i] !== null) && "?: isolated unknown"],
      baselineCumulative && key("var(--ink)", "dashed line and ticks: the baseline's"),
      html("span", { class: "spacer" }),
      [...results].map(([result, status]) => key(`var(--${status}-strip, var(--${status}))`, result))));
}

const EQUAL_COLOR = "#f4f6f8";
const UNSEEN_COLOR = "#9aa4b1";
const LEVELS = 26;
const levelOf = (letter) => letter.charCodeAt(0) - "a".charCodeAt(0) + 1;
const levelColor = (level) => `hsl(${50 - (level / LEVELS) * 54} 92% ${66 - (level / LEVELS) * 30}%)`;

function heatMap(map, title, across, down) {
  const canvas = html("canvas", { width: map.columns, height: map.rows, role: "img", "aria-label": title });
  const context = canvas.getContext("2d");
  [...map.cells].forEach((cell, i) => {
    context.fillStyle = cell === "." ? EQUAL_COLOR : cell === "-" ? UNSEEN_COLOR : levelColor(levelOf(cell));
    context.fillRect(i % map.columns, Math.floor(i / map.columns), 1, 1);
  });
  const places = (cell, cells, size) => {
    const [first, end] = [cell, cell + 1].map((edge) => Math.ceil((edge * size) / cells));
    return end - first > 1 ? `${first}–${end - 1}` : first;
  };
  const cellAt = (share, cells) => Math.max(0, Math.min(cells - 1, Math.floor(share * cells)));
  canvas.onmousemove = (event) => {
    const x = cellAt(event.offsetX / canvas.clientWidth, map.columns);
    const y = cellAt(event.offsetY / canvas.clientHeight, map.rows);
    const cell = map.cells[y * map.columns + x];
    const value = cell === "." ? "equal" : cell === "-" ? "not compared"
      : `mean difference up to ${spell(map.peak * (levelOf(cell) / LEVELS) ** 2)}`;
    canvas.title = `${across} ${places(x, map.columns, map.width)}, ` +
      `${down} ${places(y, map.rows, map.height)}: ${value}`;
  };
  const axis = (direction, name, size) => html("div", { class: `axis ${direction}` },
    ["0", name, String(size - 1)].map((text) => html("span", {}, text)));
  const ramp = [1, LEVELS / 2, LEVELS].map(levelColor).join(", ");
  return html("figure", {}, html("h3", {}, title),
    html("div", { class: "heat" }, axis("down", down, map.height), canvas, axis("across", across, map.width)),
    html("p", { class: "faint" }, key(EQUAL_COLOR, "equal"),
      map.cells.includes("-") && key(UNSEEN_COLOR, "not compared"), "mean difference: above 0",
      html("span", { class: "ramp", style: `background: linear-gradient(to right, ${ramp})` }),
      spell(map.peak)));
}

function histogram({ below, above, width, integers, equal, notFinite }) {
  const reach = Math.max(4, below.findLastIndex((count, i) => count + above[i] > 0) + 1);
  const differing = [...below, ...above].reduce((sum, count) => sum + count, notFinite);
  const plot = makePlot(660, 250, makeScale([...below, ...above], true), "Histogram of differences");
  const middle = (plot.left + plot.right) / 2;
  const slot = (middle - plot.left - 16) / reach;
  const labelEvery = 2 ** Math.max(0, Math.ceil(Math.log2((integers ? 44 : 64) / slot)));
  const single = integers && width === 1;
  const side = (counts, direction, sign) => counts.slice(0, reach).map((count, i) => {
    const end = sign + spell((i + 1) * width);
    const range = single ? end : `${sign}${spell(i * width + Number(integers))} to ${end}`;
    const centre = middle + direction * (i + 0.5) * slot;
    return [
      count > 0 && fill(plot.bar(centre - 0.42 * slot, 0.84 * slot, count, "cumulative"), {},
        [svg("title", {}, `${range}: ${spell(count)}`)]),
      (i + 1) % labelEvery === 0 &&
        label(single ? centre : centre + (direction * slot) / 2, plot.bottom + 15, "middle", end),
    ];
  });
  fill(plot.node, {}, [
    svg("line", { class: "grid", x1: middle, x2: middle, y1: plot.top, y2: plot.bottom + 4 }),
    label(middle, plot.bottom + 32, "middle", "actual − expected"),
    side(below, -1, "−"), side(above, 1, "+"),
  ]);
  return html("figure", { id: "histogram" }, html("h3", {}, "Histogram of differences"), plot.node,
    html("p", { class: "faint" }, `Differing: ${spell(differing)}. Equal: ${spell(equal)}.`,
      notFinite > 0 && ` Infinite or NaN differences: ${spell(notFinite)}.`));
}

function firstValues(first) {
  return html("figure", { id: "first" }, html("h3", {}, "First differing values"),
    html("table", {},
      html("thead", {}, html("tr", {}, ["Place", "Expected", "Actual"].map((text) => html("th", {}, text)))),
      html("tbody", {}, first.map(([place, ...values]) =>
        html("tr", {}, html("th", {}, place), values.map((text) => html("td", {}, text)))))));
}

function viewPanels(view) {
  const channels = view.channels && heatMap(view.channels, "By position and channel", "position", "channel");
  if (channels && !view.plane) channels.className = "wide";
  return html("div", { class: "panels" }, channels,
    view.plane && heatMap(view.plane, "By row and column, over all channels", "column", "row"),
    view.histogram && histogram(view.histogram), view.first.length > 0 && firstValues(view.first));
}

function drawDetail() {
  const row = rows[state.row];
  if (!row) return;
  const step = (text, to) => html("button", { disabled: !rows[to] && "", onclick: () => choose(to) }, text);
  detailBox.hidden = false;
  detailBox.replaceChildren();
  fill(detailBox, {}, [
    html("div", { class: "bar" }, html("h2", {}, row.name),
      html("span", { class: `badge ${row.status}` }, row.result), html("span", { class: "spacer" }),
      tabs(row.views.map((view) => view.title), state.view, (i) => { state.view = i; drawDetail(); }),
      step("← Previous", state.row - 1), step("Next →", state.row + 1)),
    html("p", {}, row.message),
    html("p", { class: "lines" }, row.details.join("\n")),
    row.views.length > 0 && viewPanels(row.views[state.view]),
  ]);
}

function show(index) {
  tableRows[state.row]?.classList.remove("chosen");
  tableRows[index]?.classList.add("chosen");
  Object.assign(state, { row: index, view: 0 });
  drawChart();
  drawDetail();
}

// The address keeps the choice, so that a link can lead to a layer.
function choose(index) {
  if (!rows[index]) return;
  show(index);
  history.replaceState(null, "", `#row-${index}`);
}

function filterTable() {
  for (const button of document.querySelectorAll("[data-result]")) {
    button.setAttribute("aria-pressed", button.dataset.result === state.result);
  }
  tableRows.forEach((line, i) => {
    line.hidden = (state.result !== null && rows[i].result !== state.result) ||
      !line.textContent.toLowerCase().includes(state.search);
  });
}

const rowIn = (address) => Number(/^#row-(\d+)$/.exec(address)?.[1] ?? -1);

document.addEventListener("click", (event) => {
  const result = event.target.closest("[data-result]")?.dataset.result;
  const link = event.target.closest("article > a, #rows tbody tr");
  if (result !== undefined) {
    state.result = state.result === result ? null : result;
    filterTable();
  } else if (link && getSelection().isCollapsed) {
    event.preventDefault();
    choose(rowIn(link.hash ?? `#${link.id}`));
    detailBox.scrollIntoView({ block: "nearest" });
  }
});
document.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && !event.altKey && event.target.tagName !== "INPUT") choose(state.row + step);
});
document.querySelector("#rows .bar")?.append(html("span", { class: "spacer" }),
  html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the table",
    oninput: (event) => { state.search = event.target.value.toLowerCase(); filterTable(); } }));
addEventListener("resize", drawChart);

function start() {
  const linked = rowIn(location.hash);
  const highlighted = rowIn(document.querySelector("article > a")?.hash);
  show([linked, highlighted].find((i) => rows[i]) ?? rows.findIndex((row) => row.views.length > 0));
  if (rows[linked]) requestAnimationFrame(() => detailBox.scrollIntoView());
}
addEventListener("hashchange", start);
start();
