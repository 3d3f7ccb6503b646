// Draws a chapter's interactive chart, whose specification and rounds `remeasure book` has written beside the pages.
document.addEventListener("DOMContentLoaded", () => {
  const explorer = document.querySelector(".explorer");
  if (!explorer) return;
  const form = explorer.querySelector("form");
  const target = explorer.querySelector(".explorer-chart");
  const distinct = (values) => [...new Set(values)];
  const ticked = (name) => [...form.elements[name].querySelectorAll("input:checked")].map((box) => box.value);
  const rounds = () => window.remeasureChart.comparisons[form.elements.comparison.selectedIndex].rounds;
  let drawn = Promise.resolve();

  const load = (source) =>
    new Promise((onload, onerror) => {
      document.head.append(Object.assign(document.createElement("script"), { src: source, onload, onerror }));
    });

  const fillSelect = (name, texts) => {
    const select = form.elements[name];
    const chosen = select.value;
    select.replaceChildren(...texts.map((text) => new Option(text, text, false, text === chosen)));
  };

  const fillBoxes = (name, texts, isTicked) => {
    const labels = texts.map((text) => {
      const label = document.createElement("label");
      const box = Object.assign(document.createElement("input"), { type: "checkbox", value: text });
      box.checked = isTicked(text);
      label.append(box, " ", text);
      return label;
    });
    form.elements[name].replaceChildren(form.elements[name].querySelector("legend"), ...labels);
  };

  const fillControls = () => {
    const controls = rounds().filter((round) => round.isControl);
    fillSelect("measure", distinct(rounds().flatMap((round) => Object.keys(round.values))));
    fillBoxes("servers", distinct(rounds().map((round) => round.server)), () => true);
    fillBoxes("arms", distinct(rounds().map((round) => round.arm)), (arm) => !controls.some((c) => c.arm === arm));
  };

  const specification = () => {
    const measure = form.elements.measure.value;
    const [servers, arms] = [ticked("servers"), ticked("arms")];
    const data = rounds()
      .filter((round) => servers.includes(round.server) && arms.includes(round.arm) && measure in round.values)
      .map((round) => ({ ...round, value: round.values[measure], row: `${round.case}\n${round.arm}`.trim() }));
    const values = data.map((round) => round.value);
    const isWide = Math.min(...values) > 0 && Math.max(...values) > 20 * Math.min(...values);
    const ink = getComputedStyle(explorer).color;
    const chart = structuredClone(window.remeasureChart.specification);
    chart.datasets = { rounds: data };
    chart.height = distinct(data.map((round) => round.row)).length * Math.max(30, 9 * servers.length + 10);
    chart.width = explorer.clientWidth;
    chart.autosize = { type: "fit-x", contains: "padding" };
    chart.background = "transparent";
    chart.encoding.x.title = isWide ? `${measure}, on a logarithmic axis` : measure;
    chart.encoding.x.scale = isWide ? { type: "log" } : { zero: true };
    chart.encoding.color.scale = { domain: servers, range: servers.map((name) => window.remeasureChart.colours[name]) };
    chart.config = {
      view: { stroke: null },
      axis: { labelColor: ink, titleColor: ink, gridColor: ink, gridOpacity: 0.13, labelFontSize: 12, titleFontSize: 12 },
      legend: { labelColor: ink, labelFontSize: 12 },
    };
    return chart;
  };

  // Each drawing waits for the one before it, so that quick changes cannot finish out of order.
  const draw = () => {
    drawn = drawn.then((previous) => {
      previous?.finalize();
      return window.vegaEmbed(target, specification(), { actions: false, renderer: "svg" });
    });
  };

  const start = async () => {
    await Promise.all([load(explorer.dataset.bundle), load(explorer.dataset.chart)]);
    explorer.hidden = window.remeasureChart.comparisons.length === 0;
    if (explorer.hidden) return;
    fillSelect("comparison", window.remeasureChart.comparisons.map((comparison) => comparison.title));
    fillControls();
    form.addEventListener("change", (event) => {
      if (event.target.name === "comparison") fillControls();
      draw();
    });
    new MutationObserver(draw).observe(document.documentElement, { attributeFilter: ["data-theme"] });
    let width;
    new ResizeObserver(() => {
      if (explorer.clientWidth !== width) draw();
      width = explorer.clientWidth;
    }).observe(explorer);
  };

  // Vega is large, so it loads only when the reader comes near the chart.
  explorer.hidden = false;
  const observer = new IntersectionObserver(
    (entries) => {
      if (entries.some((entry) => entry.isIntersecting)) {
        observer.disconnect();
        start();
      }
    },
    { rootMargin: "800px" },
  );
  observer.observe(explorer);
});
