// Shows the page that the address names.

import { jobPage } from "./job.js";
import { modelPage } from "./model.js";
import { modelsPage } from "./models.js";
import { trainPage } from "./train.js";
import { show } from "./widgets.js";

const main = document.querySelector("main");
const training = trainPage(); // Kept, so that the form is as it was left after a failed job.

async function page(section, id) {
  if (section === "models") return id ? modelPage(id) : modelsPage();
  return section === "jobs" && id ? jobPage(id) : training;
}

function route() {
  const [, section, id] = location.hash.match(/^#\/(\w+)(?:\/(\w[\w.@-]*))?$/) ?? [];
  const current = section === "models" ? "#/models" : "#/";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === current ? "page" : null;
  show(main, "Loading…", () => page(section, id));
}

addEventListener("hashchange", () => {
  route();
  main.focus({ preventScroll: true });
});
// A file that misses a drop zone would otherwise replace the console.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
route();
