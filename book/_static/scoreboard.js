// Filters the scoreboard. Without scripts, it stays whole.
document.addEventListener("DOMContentLoaded", () => {
  const form = document.querySelector("form.scoreboard-filters");
  if (!form) return;
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const hasShown = (element) => element.querySelector(".score:not([hidden])") !== null;
  form.hidden = false;
  form.addEventListener("change", () => {
    const verdict = form.elements.verdict.value;
    const subject = form.elements.subject.value;
    const isFiltered = Boolean(verdict || subject);
    for (const score of all(".score")) {
      score.hidden =
        (verdict !== "" && score.dataset.verdict !== verdict) ||
        (subject !== "" && !JSON.parse(score.dataset.servers).includes(subject));
    }
    for (const part of all(".scoreboard td p, .scoreboard tbody tr, .chapter-scores")) {
      part.hidden = isFiltered && !hasShown(part);
    }
    for (const chapter of all(".chapter-scores")) chapter.open = isFiltered;
    form.querySelector("output").value = isFiltered ? `Findings shown: ${all(".score:not([hidden])").length}` : "";
  });
});
