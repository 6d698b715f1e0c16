function listFastest(index) {
  const [fastest, { source, kernel }] = [DATA.heat.fastest[index], DATA.problems[index]];
  const winner = document.getElementById("heat-winner");
  winner.hidden = !kernel;
  winner.firstChild.textContent = source === "predicted" ? "The model's pick:" : "Winner:";
  winner.lastChild.textContent = kernel;

  const panel = document.getElementById("fastest");
  panel.hidden = !fastest;
  if (!fastest) return;
  panel.className = panel.querySelector(".tag").textContent = source;
  const items = fastest.us.map((us, i) => {
    const item = document.getElementById("fast-kernel").content.cloneNode(true);
    const [family, tile] = DATA.heat.kernels[fastest.kernel[i]].split("\n");
    const behind = i ? `+${(100 * (us / fastest.us[0] - 1)).toFixed(1)}%, ` : "";
    const texts = [tile, family, micros(us, source), behind + source];
    item.querySelectorAll("code, small, b").forEach((each, n) => (each.textContent = texts[n]));
    return item;
  });
  panel.querySelector("ol").replaceChildren(...items);
}
