// Writes a chapter's command from the form of its parameters. Without scripts, the form only lists the run's values.
document.addEventListener("DOMContentLoaded", () => {
  const form = document.querySelector("form.command-form");
  if (!form) return;
  const defaults = JSON.parse(form.dataset.defaults);
  const inputs = [...form.querySelectorAll("input")];
  const profile = form.querySelector("select");
  let previousProfile = profile.value;

  // Inside single quotes, a POSIX shell takes every character literally except the single quote itself.
  const quote = (word) => (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

  const write = () => {
    const words = ["remeasure", "run", form.dataset.chapter];
    if (profile.value !== "quick") words.push("--profile", profile.value);
    for (const { dataset, value } of inputs) {
      if (value.trim() !== defaults[profile.value][dataset.name]) words.push("-p", dataset.name, value.trim());
    }
    form.querySelector("pre").textContent = words.map(quote).join(" ");
  };

  profile.addEventListener("change", () => {
    for (const input of inputs) {
      const { name } = input.dataset;
      if (input.value === defaults[previousProfile][name]) input.value = defaults[profile.value][name];
    }
    previousProfile = profile.value;
    write();
  });
  for (const input of inputs) input.addEventListener("input", write);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.querySelector("fieldset").disabled = false;
});
