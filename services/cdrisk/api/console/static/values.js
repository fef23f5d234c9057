// This is the form for one patient's values. Its fields come from the catalogue, and only the server checks them.

import { el } from "./dom.js";
import { scoreOnSubmit } from "./results.js";
import { ZONE, analyteTitle, analytes, capital, unitTitle } from "./words.js";

const FIRST_LABS = ["wbc", "creatinine"];
const ANSWERS = ["positive", "negative"];
const form = document.getElementById("values-form");
const markers = document.getElementById("markers");
const fields = [];

const option = (value, text) => el("option", { value }, text);

export function addAnalyteFields() {
  for (const { name, title, units } of analytes.values()) {
    const id = `analyte-${fields.length}`;
    const isFirst = FIRST_LABS.includes(name);
    const label = isFirst ? analyteTitle(name) : title;
    const value = units.length
      ? el("input", { id, spellcheck: false })
      : el("select.wide", { id }, option("", "Not done"), ANSWERS.map((one) => option(one, capital(one))));
    const choices = units.map((one) => option(one, unitTitle(one)));
    const unit = units.length > 0 && el("select", { "aria-label": `Unit of ${label}` }, choices);
    const group = units.length ? (isFirst ? "labs" : "markers") : name.startsWith("cdiff_") ? "tests" : "markers";
    document.getElementById(group).append(el("div.analyte", el("label", { for: id }, label), value, unit));
    fields.push({ name, value, unit });
  }
}

/** Values in a closed section are sent too, so its title counts them. */
function countMarkers() {
  const filled = fields.filter(({ value }) => markers.contains(value) && value.value.trim()).length;
  markers.querySelector("summary span").textContent = filled ? `(${filled} entered)` : "";
}

function startAfresh() {
  const now = new Date();
  form.collected_at.defaultValue = new Date(now - now.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  setTimeout(countMarkers);
}

function request() {
  const results = fields
    .filter(({ value }) => value.value.trim())
    .map(({ name, value, unit }) => ({ analyte: name, value: value.value, unit: unit ? unit.value : null }));
  if (!results.length) throw new Error("Enter at least one result.");
  const event = {
    event_id: "console",
    patient_id: form.patient_id.value,
    birth_date: form.birth_date.value || null,
    collected_at: new Date(form.collected_at.value).toISOString(),
    results,
  };
  return { body: JSON.stringify({ events: [event] }) };
}

document.getElementById("zone").textContent = `(${ZONE})`;
form.addEventListener("input", countMarkers);
form.addEventListener("reset", startAfresh);
addEventListener("hashchange", () => form.patient_id.value || startAfresh());
startAfresh();
scoreOnSubmit(form, request);
