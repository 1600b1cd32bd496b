// Light or dark: as the system has it, until the reader chooses.

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
}

function toggleTheme() {
  setTheme(document.documentElement.dataset.theme !== "dark");
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
setTheme(systemIsDark.matches);
systemIsDark.addEventListener("change", (event) => setTheme(event.matches));
document.getElementById("theme").addEventListener("click", toggleTheme);
