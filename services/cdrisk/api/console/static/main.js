// This module shows the page that the address names.

import { ask } from "./api.js";
import { refreshBoard } from "./board.js";
import { fill, notice } from "./dom.js";
import "./files.js";
import { showModels } from "./models.js";
import { addAnalyteFields } from "./values.js";
import { analytes, questionTitles } from "./words.js";

const pages = [...document.querySelectorAll("[data-page]")];
const trouble = document.getElementById("trouble");
let home = "values";

const complain = (error) => fill(trouble, notice("warning", "This page did not load.", error.message));

function showPage() {
  const named = (name) => pages.find((page) => page.dataset.page === name);
  const shown = named(location.hash.slice(1)) ?? named(home);
  for (const page of pages) page.hidden = page !== shown;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("aria-current", link.hash === `#${shown.dataset.page}` && "page");
  }
  document.title = `${shown.querySelector("h1").textContent} · cdrisk`;
  refreshBoard();
  return shown;
}

try {
  const paths = ["v1/analytes", "v1/questions", "v1/board?limit=1"];
  const [catalogue, { questions }, board] = await Promise.all(paths.map((path) => ask(path)));
  for (const { name, title } of questions) questionTitles.set(name, title);
  for (const analyte of catalogue.analytes) analytes.set(analyte.name, analyte);
  await showModels();
  addAnalyteFields();
  if (board.state !== "not-enabled") home = "board";
  showPage();
  addEventListener("hashchange", () => {
    fill(trouble);
    showPage().querySelector("h1").focus({ preventScroll: true });
    scrollTo(0, 0);
    if (location.hash === "#models") showModels().catch(complain);
  });
} catch (error) {
  complain(error);
}
