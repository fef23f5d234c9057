// This module lists the models by question, and offers them as a choice in the forms.

import { ask } from "./api.js";
import { el, fill, notice } from "./dom.js";
import { cardLink } from "./explain.js";
import { evidenceTag } from "./patients.js";
import { EVIDENCE, byQuestion, capital, questionTitle } from "./words.js";

export async function showModels() {
  const { models, damaged } = await ask("v1/models");
  models.sort((a, b) => byQuestion(a.question, b.question) || b.active - a.active || a.rank - b.rank);
  const questions = [...Map.groupBy(models, (model) => model.question)];
  fill(
    document.getElementById("model-list"),
    damaged.length > 0 && notice("warning", "Damaged in the registry:", `${damaged.join(", ")}.`),
    questions.map(([question, its]) => el("article.card.models", el("h2", questionTitle(question)), its.map(row))),
    el("h2", "Levels of evidence"),
    el("dl", Object.keys(EVIDENCE).map(legend)),
  );
  for (const select of document.querySelectorAll("select[name=model]")) {
    const chosen = select.value;
    const group = ([question, its]) => el("optgroup", { label: questionTitle(question) }, its.map(option));
    fill(select, select.options[0], questions.map(group));
    select.value = chosen;
  }
}

const legend = (level) => [el("dt", evidenceTag(level)), el("dd", capital(EVIDENCE[level][1]))];
const use = ({ active }) => el("span.faint", active ? "Serving" : "Only when asked for by name");
const option = ({ name, active }) => el("option", { value: name }, name, !active && " (not serving)");

const row = (model) =>
  el(
    "div.model",
    el("h3", model.name, " ", el("span.faint", `version ${model.version}`)),
    el("p", model.description),
    el("p.notes", evidenceTag(model.evidence), " ", use(model)),
    cardLink(model),
  );
