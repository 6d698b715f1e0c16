const picker = document.querySelector(".picker select");

function drawPicked() {
  listFastest(picker.value);
  return drawHeat(picker.value);
}

function pick(index) {
  picker.value = index;
  drawPicked();
  document.getElementById("tiles").scrollIntoView();
}

picker.addEventListener("change", drawPicked);
addEventListener("resize", drawPicked);
for (const button of document.querySelectorAll(".picker button")) {
  button.hidden = picker.length === 1;
  button.addEventListener("click", () => {
    const next = picker.selectedIndex + Number(button.dataset.step);
    picker.selectedIndex = (next + picker.length) % picker.length;
    drawPicked();
  });
}
document.addEventListener("click", ({ target }) => {
  const link = target.closest("a[data-problem]");
  if (link) pick(link.dataset.problem);
});

setUpWinners(document.getElementById("winners"));
Promise.all([
  drawPicked(),
  DATA.ranges.length && setUpRanges(document.getElementById("ranges")),
  DATA.roofline && drawRoofline(DATA.roofline, pick),
  DATA.accuracy && drawAccuracy(DATA.accuracy),
]).then(() => document.body.classList.add("drawn"));
