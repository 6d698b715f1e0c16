// What the charts share.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const STYLE = getComputedStyle(document.body);
const colour = (name) => STYLE.getPropertyValue(`--${name}`).trim();
const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 });
const micros = (us, source) => `${source === "predicted" ? "~" : ""}${figure(us)} µs, ${source}`;

// Plotly reads tags and entities in any text, and %{...} in templates.
const plain = (text) => text.replace(/[&<>%]/g, (char) => `&#${char.charCodeAt(0)};`);
const hover = (...lines) => lines.map(plain).join("<br>");

function axis(title, more) {
  const lines = { gridcolor: colour("line"), zeroline: false, automargin: true };
  return { title: { text: plain(title), standoff: 8 }, ...lines, ...more };
}

// Its range is rounded outwards, and its ticks are whole numbers that don't crowd.
function logAxis(title, values) {
  const range = [Math.log10(Math.min(...values) / 1.5), Math.log10(Math.max(...values) * 1.5)];
  const decades = range[1] - range[0];
  const steps = decades > 3 ? [1] : decades > 1 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const tickvals = [];
  for (let power = Math.floor(range[0]) - 1; power <= range[1] + 1; power++) {
    tickvals.push(...steps.map((step) => step * 10 ** power));
  }
  return axis(title, { type: "log", range, tickvals, ticktext: tickvals.map(figure) });
}

// They are part of the chart, so that no picture of it lacks them.
function stamps(sources) {
  const unreal = sources.filter((source) => source !== "measured");
  const paper = { xref: "paper", yref: "paper", showarrow: false };
  const corner = {
    ...paper,
    ...{ x: 0, y: 1, xanchor: "left", yanchor: "bottom", yshift: 4 },
    text: sources
      .map((each) => `<b style="color:${colour(each)}">${each.toUpperCase()}</b>`)
      .join(" and ")
      .concat(unreal.length === sources.length ? ", not measured" : ""),
  };
  if (unreal.length < sources.length) return [corner];
  const across = {
    ...paper,
    ...{ x: 0.5, y: 0.5, textangle: -16, opacity: 0.13 },
    text: `<b>${unreal.join("<br>").toUpperCase()}</b>`,
    font: { size: 40, color: colour(unreal[0]) },
  };
  return [corner, across];
}

function plot(id, traces, sources, { annotations = [], ...layout }) {
  const shared = {
    font: { family: STYLE.fontFamily, size: 12, color: colour("quiet") },
    margin: { l: 56, r: 12, t: 28, b: 44 },
    hovermode: "closest",
    hoverlabel: { align: "left", bgcolor: "white", font: { color: colour("ink") } },
    showlegend: false,
    // A finger must be able to scroll past.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    annotations: [...(sources.length ? stamps(sources) : []), ...annotations],
  };
  const config = { displayModeBar: false, responsive: true, doubleClick: "reset" };
  return Plotly.react(id, traces, { ...shared, ...layout }, config);
}
