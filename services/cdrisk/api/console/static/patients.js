// This module shows risks by patient. It redraws only what changed, so that the focus and open rows stay.

import { arrange, el, fill } from "./dom.js";
import { basisValue, explain } from "./explain.js";
import {
  EVIDENCE, analyteTitle, byQuestion, capital, count, dayAndTime, isPeak, percent, questionTitle,
} from "./words.js";

const UNSCORED = { abstained: "Could not assess", withdrawn: "Withdrawn" };
const GIST = 5;
const UNMAPPED = "unmapped-sample";

export const patientKey = (who) => JSON.stringify([who.authority, who.patient_id]);
export const evidenceTag = (evidence) => el(`span.tag.${evidence}`, EVIDENCE[evidence][0]);

/** The summary reads like "3 patients, 1 alert, 2 could not be assessed". */
export function tally(risks) {
  const those = (test) => risks.filter(test).length;
  const [abstained, withdrawn] = ["abstained", "withdrawn"].map((status) => those((risk) => risk.status === status));
  const parts = [
    count(new Set(risks.map(patientKey)).size, "patient"),
    count(those((risk) => risk.alert), "alert"),
    abstained && `${count(abstained, "question")} not assessed`,
    withdrawn && `${count(withdrawn, "answer")} withdrawn`,
  ];
  return parts.filter(Boolean).join(", ");
}

/** Return the function that shows groups of risks, one a patient, in `parent`. */
export function patientList(parent, { plots, open = false } = {}) {
  const newCard = () => patientCard(() => riskRow(plots, open));
  return keyed(parent, (risks) => patientKey(risks[0]), newCard);
}

function keyed(parent, keyOf, make) {
  let views = new Map();
  return (items) => {
    views = new Map(items.map(keyOf).map((key) => [key, views.get(key) ?? make()]));
    for (const item of items) views.get(keyOf(item)).show(item);
    arrange(parent, [...views.values()].map((view) => view.node));
  };
}

function patientCard(newRow) {
  const [heading, rows] = [el("h2"), el("div.risks")];
  const showRows = keyed(rows, (risk) => JSON.stringify([risk.question, risk.episode_id]), newRow);
  const show = (risks) => {
    const { patient_id, authority } = risks[0];
    const origin = authority === UNMAPPED ? "sample, matched to no patient" : authority;
    if (!heading.firstChild) fill(heading, el("bdi", patient_id), " ", el("bdi.faint", origin));
    showRows(risks.toSorted((a, b) => b.alert - a.alert || byQuestion(a.question, b.question)));
  };
  return { node: el("article.patient.card", heading, rows), show };
}

function riskRow(plots, open) {
  const [summary, body] = [el("summary"), el("div.why")];
  const node = el("details", summary, body);
  let shown;
  const showBody = () => {
    const hadFocus = body.contains(document.activeElement);
    fill(body, node.open && explain(shown, plots && (plots[shown.risk_id] ?? [])));
    if (hadFocus) (body.querySelector("a") ?? summary).focus({ preventScroll: true });
  };
  node.open = open;
  node.addEventListener("toggle", showBody);
  const show = (risk) => {
    if (risk.risk_id === shown?.risk_id) return;
    shown = risk;
    node.className = `risk ${risk.alert ? "alert" : risk.status}`;
    fill(summary, headline(risk));
    showBody();
  };
  return { node, show };
}

function headline(risk) {
  const isScored = risk.status === "scored";
  const notes = [
    isScored && evidenceTag(risk.model.evidence),
    new Date(risk.valid_until) < new Date() && el("span.tag.doubtful", "Expired"),
    risk.alert && risk.in_doubt && el("span.tag.doubtful", "Check results"),
    risk.caveats.some((caveat) => caveat.startsWith("provisional")) && el("span.tag.doubtful", "Provisional"),
    risk.caveats.length > 0 && el("span.faint", count(risk.caveats.length, "caveat")),
  ];
  const answer = isScored ? capital(risk.label.replace(/^not-/, "not ").replace(/\bcdi\b/, "CDI")) : UNSCORED[risk.status];
  return [
    el("span.question", questionTitle(risk.question), " ", el("span.faint", dayAndTime(risk.as_of)), specimen(risk)),
    el("span.answer", el("strong", risk.alert && "Alert: ", answer), " ", el("span.faint", figure(risk))),
    el("span.gist", isScored ? gist(risk) : capital(risk.reason)),
    el("span.notes", notes.filter(Boolean).map((note) => [note, " "])),
  ].map((cell) => [cell, " "]);
}

/** One patient's two isolates must be told apart. An episode's id is only its time. */
function specimen({ episode_id, patient_id }) {
  const isNamed = !/^(none$|\d{4}-\d\d-\d\dT)/.test(episode_id) && episode_id !== patient_id;
  return isNamed && [" ", el("span.faint", "specimen ", el("bdi", episode_id))];
}

function gist(risk) {
  const words = (item) => (isPeak(item.analyte) ? item.analyte : `${analyteTitle(item.analyte)} ${basisValue(item)}`);
  const results = [...new Set(risk.basis.map((item) => words(item).trim()))];
  return results.slice(0, GIST).join(", ") + (results.length > GIST ? ` and ${results.length - GIST} more` : "");
}

function figure(risk) {
  if (risk.status !== "scored") return "risk unknown";
  if (risk.probability !== null) return `probability ${percent(risk.probability)}`;
  return risk.model.evidence !== "guideline" && `score ${risk.score.toFixed(2)}`;
}
