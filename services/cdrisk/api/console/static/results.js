// This module sends a form to be scored, and shows the report beside it.

import { ask } from "./api.js";
import { el, fill, notice } from "./dom.js";
import { patientKey, patientList, tally } from "./patients.js";
import { ZONE, count } from "./words.js";

const PAGE = 50;
const LISTED = 100;
const OPEN_UP_TO = 3;

/** `request` gives `{body, names}`, with the names of the files in the body, or throws what the form lacks. */
export function scoreOnSubmit(form, request) {
  const [status, report] = [el("div", { role: "status", tabindex: -1 }), el("div.report")];
  let round = 0;
  const begin = (message) => {
    fill(status, message);
    fill(report);
    return ++round;
  };
  const clear = () => begin(el("p.placeholder", "Risks appear here. Nothing is added to the board."));
  fill(form.nextElementSibling, status, report);
  clear();
  // An answer must never stand beside input that it was not made from.
  form.addEventListener("input", clear);
  form.addEventListener("reset", clear);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const mine = begin(el("p.placeholder", "Scoring…"));
    let parts;
    try {
      const { body, names = [] } = await request();
      const query = form.model.value && `?model=${encodeURIComponent(form.model.value)}`;
      parts = describe(await ask(`v1/report${query}`, { method: "POST", body }), names);
    } catch (error) {
      parts = [notice("warning", "Nothing was scored.", error.message, refusals(error.refused ?? [], []))];
    }
    if (mine !== round) return;
    fill(status, parts[0]);
    fill(report, parts.slice(1));
    status.focus();
  });
}

function describe({ risks, refused, unanswered, passed_over, plots }, names) {
  const rest = risks.length ? "The answers below were made without it." : "";
  const zone = [" ", el("span.faint.zone", `Times are in ${ZONE}.`)];
  const unused = refused.length > 0 && `${count(refused.length, "part")} of the input could not be used.`;
  return [
    risks.some((risk) => risk.status === "scored")
      ? notice("plain", "Scored.", `${tally(risks)}. `, unused, zone)
      : notice("warning", "No risk could be given.", "That does not mean low risk.", risks.length > 0 && zone),
    unused && notice("warning", "Refused.", rest, refusals(refused, names)),
    unanswered.length > 0 && silence(unanswered),
    patients(risks, plots),
    passed_over.length > 0 && passedOver(passed_over, risks.length === 0),
  ];
}

function list(items, line) {
  const rest = items.length > LISTED && el("li", `and ${count(items.length - LISTED, "other")}`);
  return items.length > 0 && el("ul", items.slice(0, LISTED).map((item) => el("li", line(item))), rest);
}

function refusals(refused, names) {
  const place = (where) => {
    if (names.length === 1) return [names[0], where].filter(Boolean).join(", ");
    return names.length ? where.replace(/^file (\d+)/, (_, n) => names[n - 1]) : where.replace(/^(line|events).*/, "");
  };
  return list(refused, ({ where, message }) => [place(where), message].filter(Boolean).join(": "));
}

const silence = (unanswered) =>
  notice(
    "warning",
    `No question applies to ${count(unanswered.length, "patient")}.`,
    "Severity, for one, needs a positive toxin or NAAT result. Choose a model to see what it needs.",
    list(unanswered, (who) => [el("bdi", who.patient_id), " ", el("bdi.faint", who.authority)]),
  );

const passedOver = (items, isOpen) =>
  el(
    "details.card.passed",
    isOpen ? { open: "" } : {},
    el("summary", `Passed over: ${count(items.length, "kind")} of input that cdrisk does not score`),
    list(items, ({ code, title, unit, count: n }) => `${[code, title, unit].filter(Boolean).join(", ")} (${n})`),
  );

function patients(risks, plots) {
  const groups = [...Map.groupBy(risks.toSorted((a, b) => b.alert - a.alert), patientKey).values()];
  const [rows, button] = [el("div.patients"), el("button", { type: "button" })];
  const show = patientList(rows, { plots, open: risks.length <= OPEN_UP_TO });
  const showMore = () => {
    show(groups.slice(0, rows.children.length + PAGE));
    button.hidden = rows.children.length === groups.length;
    button.textContent = `Show more (${count(groups.length - rows.children.length, "patient")} left)`;
  };
  button.addEventListener("click", () => {
    const first = rows.children.length;
    showMore();
    rows.children[first].querySelector("summary").focus();
  });
  showMore();
  return groups.length > 0 && [rows, button];
}
