function drawAccuracy({ source, problem, kernel, predicted_us: predicted, time_us: observed }) {
  const all = [...predicted, ...observed];
  const ends = [Math.min(...all) / 2, Math.max(...all) * 2];
  const equal = {
    mode: "lines",
    x: ends,
    y: ends,
    line: { color: colour("quiet"), width: 1, dash: "dot" },
    hoverinfo: "skip",
  };
  const describe = (us, i) =>
    hover(
      DATA.problems[problem[i]].name,
      kernel[i],
      sourced(us, source),
      sourced(predicted[i], "predicted"),
    );
  const many = observed.length > 200;
  const points = {
    mode: "markers",
    x: predicted,
    y: observed,
    hovertext: observed.map(describe),
    hoverinfo: "text",
    marker: { color: colour(source), size: many ? 4 : 7, opacity: many ? 0.4 : 0.6 },
  };
  return plot("accuracy-chart", [equal, points], [source], {
    xaxis: logAxis("Predicted time, µs", all),
    yaxis: logAxis(`${source[0].toUpperCase()}${source.slice(1)} time, µs`, all),
  });
}
