"use strict";
// Text from the target reaches the page only through textContent.

const all = (selector) => [...document.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const formatPercent = (share) => (share * 100).toFixed(share < 0.1 ? 2 : 1) + "%";

function setUpTheme() {
  byId("theme").addEventListener("click", () => {
    const root = document.documentElement;
    const dark = root.className ? root.className === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.className = dark ? "light" : "dark";
  });
}

// Pointing at one chart shows the values at the same time in all of them.
function setUpCharts() {
  const start = Number(document.body.dataset.start);
  const end = Number(document.body.dataset.end);
  const charts = all(".chart").map((figure) => {
    const [value, aside, pointer] = ["figcaption b", "figcaption small", ".pointer"].map((s) => figure.querySelector(s));
    return { value, aside, pointer, readings: figure.dataset.readings.split("|"), last: value.textContent, peak: aside.textContent };
  });
  const showValuesAt = (share) => {
    for (const chart of charts) {
      const isOutside = share === null;
      chart.pointer.hidden = isOutside;
      chart.pointer.style.left = share * 100 + "%";
      chart.value.textContent = isOutside ? chart.last : chart.readings[Math.floor(share * chart.readings.length)] || "not measured";
      chart.aside.textContent = isOutside ? chart.peak : "at " + new Date(start + share * (end - start)).toISOString().slice(11, 19);
    }
  };
  for (const plot of all(".plot")) {
    plot.addEventListener("pointermove", (event) => {
      const box = plot.getBoundingClientRect();
      showValuesAt(Math.min(0.999, Math.max(0, (event.clientX - box.left) / box.width)));
    });
    plot.addEventListener("pointerleave", () => showValuesAt(null));
  }
}

class Flame {
  // A frame narrower than this share of the view cannot be seen or clicked.
  static minWidth = 0.001;

  constructor(data, figure) {
    this.data = data;
    this.box = figure.querySelector(".frames");
    const path = [];
    this.nodes = data.nodes.map(([depth, index, weight], position) => {
      const parent = path[depth - 1];
      const start = parent ? parent.filled : 0;
      if (parent) parent.filled += weight;
      return (path[depth] = { depth, weight, parent, start, filled: start, function: data.functions[index], base: data.base?.[position] });
    });
    this.root = this.zoomed = this.nodes[0];
  }

  name(node, form) {
    return node === this.root ? "all: " + this.data.amounts[node.weight] : node.function[form];
  }

  describe(node) {
    const share = formatPercent(node.weight / this.root.weight);
    let change = "";
    if (node.base !== undefined) change = node.base ? `; ${formatPercent(node.weight / node.base)} of the baseline` : "; not in the baseline";
    return [this.name(node, "name"), `${this.data.amounts[node.weight]}, ${share} of all${change}`, node.function.file].join("\n").trim();
  }

  draw(matches) {
    const { start, weight, depth } = this.zoomed;
    const frames = [];
    let rows = 0;
    for (const node of this.nodes) {
      const left = Math.max(0, (node.start - start) / weight);
      const width = Math.min(1, (node.start + node.weight - start) / weight) - left;
      if (width < Flame.minWidth) continue;
      const frame = document.createElement("div");
      frame.node = node;
      frame.className = "o" + node.function.origin;
      frame.classList.toggle("above", node.depth < depth);
      frame.classList.toggle("culprit", node !== this.root && node.function.name === this.data.culprit);
      frame.classList.toggle("match", matches(node.function.name));
      frame.style.cssText = `left:${left * 100}%;width:${width * 100}%;--depth:${node.depth}`;
      if (node.base !== undefined) {
        // A change counts in proportion to the frame, unless the frame is so small that its samples are noise.
        const change = (node.weight - node.base) / Math.max(node.weight, node.base, this.root.weight / 10);
        const color = change > 0 ? "var(--red)" : "var(--blue)";
        frame.style.setProperty("--fill", `color-mix(in srgb, ${color} ${Math.round(60 * Math.abs(change))}%, light-dark(#e1e5eb, #333a48))`);
      }
      if (width > 0.025) frame.textContent = this.name(node, "short");
      frames.push(frame);
      rows = Math.max(rows, node.depth + 1);
    }
    this.box.style.setProperty("--rows", rows);
    this.box.replaceChildren(...frames);
  }

  // getMatchedShare counts a stack once, however many of its frames match.
  getMatchedShare(matches) {
    let total = 0;
    let counted = 0;
    for (const node of this.nodes) {
      if (node.start >= counted && matches(node.function.name)) {
        total += node.weight;
        counted = node.start + node.weight;
      }
    }
    return total / this.root.weight;
  }
}

// A query matches as plain text, since names are full of "(*T)", and also as a regular expression.
function newMatcher(query) {
  let pattern = null;
  try {
    pattern = new RegExp(query, "i");
  } catch {
    // It is plain text only.
  }
  const text = query.toLowerCase();
  return (name) => query !== "" && name !== "" && (name.toLowerCase().includes(text) || (pattern !== null && pattern.test(name)));
}

function setUpFlames() {
  const figures = all(".flame");
  if (figures.length === 0) return;
  const flames = JSON.parse(byId("flame-data").textContent).map((data, i) => new Flame(data, figures[i]));
  const [tabs, search, reset, tip] = [all("[role=tab]"), byId("search"), byId("reset"), byId("tip")];
  let current;

  const draw = () => {
    const matches = newMatcher(search.value.trim());
    const share = current.getMatchedShare(matches);
    current.draw(matches);
    byId("matched").textContent = search.value.trim() === "" ? "" : share > 0 ? formatPercent(share) + " match" : "no match";
    reset.disabled = current.zoomed === current.root;
  };
  const zoom = (node) => {
    current.zoomed = node;
    tip.hidden = true;
    draw();
  };
  const select = (index) => {
    current = flames[index];
    tabs.forEach((tab, i) => tab.setAttribute("aria-selected", i === index));
    figures.forEach((figure, i) => figure.classList.toggle("shown", i === index));
    draw();
  };
  const showTooltip = (event) => {
    tip.hidden = !event.target.node;
    if (tip.hidden) return;
    tip.textContent = current.describe(event.target.node);
    tip.style.left = Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)) + "px";
    tip.style.top = Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4) + "px";
  };

  tabs.forEach((tab, i) => tab.addEventListener("click", () => select(i)));
  for (const { box } of flames) {
    box.addEventListener("click", (event) => event.target.node && zoom(event.target.node));
    box.addEventListener("pointermove", showTooltip);
    box.addEventListener("pointerleave", () => (tip.hidden = true));
  }
  search.addEventListener("input", draw);
  reset.addEventListener("click", () => zoom(current.root));
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") zoom(current.root);
    if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  });
  addEventListener("beforeprint", () => flames.forEach((flame) => flame.draw(newMatcher(search.value.trim()))));
  select(0);
}

setUpTheme();
setUpCharts();
setUpFlames();
