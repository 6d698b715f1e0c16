const AXIS_TITLES = { l1_m: "Tile M (l1_m)", l1_n: "Tile N (l1_n)" };

// The axes are categories, so that uneven sizes get even cells.
function gridOf(map) {
  const sorted = (values) => [...new Set(values)].sort((a, b) => a - b || String(a).localeCompare(b, "en", { numeric: true }));
  const across = map.x ?? map.y.map(() => 0);
  const [xs, ys] = [sorted(across), sorted(map.y)];
  const cells = map.us.map((us, i) => ({
    column: xs.indexOf(across[i]),
    row: ys.indexOf(map.y[i]),
    us,
    tried: map.tried[i],
    kernel: DATA.heat.kernels[map.kernel[i]],
  }));
  return { xs, ys, cells };
}

function cellsTrace({ xs, ys }, timed, source, label) {
  const matrix = (valueOf) => {
    const rows = ys.map(() => xs.map(() => null));
    for (const cell of timed) rows[cell.row][cell.column] = valueOf(cell);
    return rows;
  };
  const speed = (cell) => (100 * timed[0].us) / cell.us;
  const describe = (cell) =>
    hover(
      cell.kernel,
      sourced(cell.us, source),
      `${speed(cell).toFixed(1)}% of the best speed`,
      `the fastest of ${cell.tried} here`,
    );
  const shades = ["-lightest", "-light", "", "-dark"].map((shade) => colour(source + shade));
  return {
    type: "heatmap",
    x: xs.map((_, i) => i),
    y: ys.map((_, i) => i),
    z: matrix(speed),
    text: matrix(label).map((row) => row.map((text) => text ?? "")),
    texttemplate: "%{text}",
    textfont: { size: 11 },
    hovertext: matrix(describe),
    hoverinfo: "text",
    hoverongaps: false,
    ...{ xgap: 2, ygap: 2, zmax: 100, zmin: Math.min(90, speed(timed.at(-1))) },
    colorscale: [0, 0.55, 0.88, 1].map((stop, i) => [stop, shades[i]]),
    colorbar: {
      ...{ thickness: 10, outlinewidth: 0, ticksuffix: "%", xpad: 4 },
      title: { text: "Of the best speed", side: "right" },
    },
  };
}

function failuresTrace(failed) {
  return {
    mode: "markers",
    x: failed.map((cell) => cell.column),
    y: failed.map((cell) => cell.row),
    hovertext: failed.map((cell) => hover(cell.kernel, `none of ${cell.tried} here worked`)),
    hoverinfo: "text",
    marker: { symbol: "x-thin", size: 7, line: { color: colour("bad"), width: 1.5 } },
  };
}

function winnerOutline({ xs, ys }, [down, across], problem) {
  const [x, y] = [across ? xs.indexOf(problem.axes[across]) : 0, ys.indexOf(problem.axes[down])];
  if (!problem.kernel || x < 0 || y < 0) return [];
  const box = { x0: x - 0.5, x1: x + 0.5, y0: y - 0.5, y1: y + 0.5 };
  const lines = [{ color: "white", width: 6 }, { color: colour("ink"), width: 2.5 }];
  return lines.map((line) => ({ type: "rect", ...box, line }));
}

// A few cells keep a modest size, in the middle.
function sizesAxis(name, values, pixels, [least, most]) {
  const every = Math.ceil((values.length * least) / pixels);
  const tickvals = values.map((_, i) => i).filter((i) => i % every === 0);
  const spare = Math.max(0.1, (pixels / most - values.length) / 2);
  return axis(AXIS_TITLES[name] ?? name ?? "", {
    tickvals,
    ticktext: tickvals.map((i) => plain(String(values[i]))),
    tickangle: typeof values[0] === "string" ? "auto" : 0,
    range: [-0.5 - spare, values.length - 0.5 + spare],
    visible: Boolean(name),
    fixedrange: true,
  });
}

function heatCaption(map, problem, timed, failed) {
  const pick = problem.source === "predicted" ? "the model's pick" : "the winner";
  return [
    timed && `A cell is its fastest kernel's ${problem.source} time, in µs. Darker is faster.`,
    problem.kernel && `The outline is ${pick}.`,
    failed && "A cross is where none worked.",
    map.us.length < map.cells
      ? `Only the fastest ${map.us.length} of ${map.cells} cells are shown.`
      : "Empty cells were not tried.",
  ];
}

function drawHeat(index) {
  const [map, problem] = [DATA.heat.maps[index], DATA.problems[index]];
  const chart = document.getElementById("heat-chart");
  const say = (...sentences) => {
    document.getElementById("heat-caption").textContent = sentences.filter(Boolean).join(" ");
  };
  chart.hidden = !map;
  if (!map) {
    Plotly.purge(chart);
    return say("No tile has a time or a failure for this problem.");
  }

  const grid = gridOf(map);
  const [timed, failed] = [grid.cells.filter((c) => c.us), grid.cells.filter((c) => !c.us)];
  say(...heatCaption(map, problem, timed.length, failed.length));
  const height = Math.min(560, Math.max(340, 90 + 26 * grid.ys.length));
  const width = chart.clientWidth - 130;
  const fits = (x, y) => width / grid.xs.length > x && (height - 70) / grid.ys.length > y;
  const roomy = fits(72, 36);
  const label = ({ us }) => {
    if (roomy) return `${micros(us, problem.source)}<br>${problem.source}`;
    return fits(38, 15) ? figure(us) : "";
  };
  const traces = timed.length ? [cellsTrace(grid, timed, problem.source, label)] : [];
  chart.style.height = `${height}px`;
  return plot(chart, [...traces, failuresTrace(failed)], timed.length ? [problem.source] : [], {
    height,
    watermark: !roomy,
    xaxis: sizesAxis(map.axes[1], grid.xs, width, [32, 110]),
    yaxis: sizesAxis(map.axes[0], grid.ys, height - 70, [16, 64]),
    shapes: winnerOutline(grid, map.axes, problem),
  });
}
