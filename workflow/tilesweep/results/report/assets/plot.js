// What the charts share.
"use strict";

const DATA = JSON.parse(document.getElementById("data").textContent);
const STYLE = getComputedStyle(document.body);
const colour = (name) => STYLE.getPropertyValue(`--${name}`).trim();
const FOUR_DIGITS = new Intl.NumberFormat("en", {
  minimumSignificantDigits: 4,
  maximumSignificantDigits: 4,
});
const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const figure = (value) => (value < 1000 ? FOUR_DIGITS : WHOLE).format(value);
const micros = (us, source) => `${source === "predicted" ? "~" : ""}${figure(us)} µs`;
const sourced = (us, source) => `${micros(us, source)}, ${source}`;

// Plotly reads tags and entities in any text, and %{...} in templates.
const plain = (text) => text.replace(/[&<>%]/g, (char) => `&#${char.charCodeAt(0)};`);
const hover = (...lines) => lines.map(plain).join("<br>");

function axis(title, more) {
  const lines = { gridcolor: colour("line"), zeroline: false, automargin: true };
  return { title: { text: plain(title), standoff: 8 }, ...lines, ...more };
}

// Plotly's own ticks would label both 20 and 200 as 2.
function logAxis(title, values) {
  const [low, high] = [Math.min(...values), Math.max(...values)].map(Math.log10);
  const decades = high - low;
  const room = 0.05 + decades / 25;
  const range = [low - room, high + room];
  const close = decades > 0.4 ? [1, 1.5, 2, 3, 5, 7] : [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9];
  const steps = decades > 2.5 ? [1] : decades > 1 ? [1, 2, 5] : close;
  const tickvals = [];
  for (let power = Math.floor(range[0]) - 1; power <= range[1] + 1; power++) {
    tickvals.push(...steps.map((step) => step * 10 ** power));
  }
  return axis(title, { type: "log", range, tickvals, ticktext: tickvals.map(SHORT.format) });
}

// They are part of the chart, so that no picture of it lacks them.
function stamps(sources, watermark) {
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
  if (!watermark || unreal.length < sources.length) return [corner];
  const across = {
    ...paper,
    ...{ x: 0.5, y: 0.5, textangle: -16, opacity: 0.11 },
    text: `<b>${unreal.join("<br>").toUpperCase()}</b>`,
    font: { size: 40, color: colour("ink") },
  };
  return [corner, across];
}

function plot(id, traces, sources, { annotations = [], watermark = true, ...layout }) {
  const shared = {
    font: { family: STYLE.fontFamily, size: 12, color: colour("quiet") },
    margin: { l: 56, r: 12, t: 28, b: 44 },
    hovermode: "closest",
    hoverlabel: { align: "left", bgcolor: "white", font: { color: colour("ink") } },
    showlegend: false,
    // A finger must be able to scroll past.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    annotations: [...(sources.length ? stamps(sources, watermark) : []), ...annotations],
  };
  const config = { displayModeBar: false, responsive: true, doubleClick: "reset" };
  return Plotly.react(id, traces, { ...shared, ...layout }, config);
}
