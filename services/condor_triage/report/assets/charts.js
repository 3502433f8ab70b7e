// Shows every panel's value at the time under the pointer. Pages are complete without it.
let inspected = null;

function inspect(plot, share) {
  const time = +plot.dataset.start + share * (plot.dataset.end - plot.dataset.start);
  for (const figure of plot.querySelectorAll("figure")) {
    const output = figure.querySelector("output");
    const value = JSON.parse(figure.dataset.values)[Math.floor((time - figure.dataset.start) / figure.dataset.step)];
    output.dataset.peak ??= output.textContent;
    output.textContent = share < 0 ? output.dataset.peak : (value?.toLocaleString("en") ?? "not observed");
    for (const end of ["x1", "x2"]) figure.querySelector(".cursor").setAttribute(end, `${share * 100}%`);
  }
}

document.addEventListener("pointermove", (event) => {
  const plot = event.target.closest?.(".plot") ?? null;
  if (inspected && inspected !== plot) inspect(inspected, -1);
  inspected = plot;
  if (!plot) return;
  const box = plot.getBoundingClientRect();
  inspect(plot, (event.clientX - box.left) / box.width);
});
