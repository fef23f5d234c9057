// This module builds the explanation that opens under a risk.

import { address } from "./api.js";
import { el } from "./dom.js";
import { EVIDENCE, analyteTitle, analytes, capital, dayAndTime, isPeak, number, unitTitle } from "./words.js";

const YES_OR_NO = new Set(["male", "toxin_positive", "dialysis", "recurrent"]);

export function basisValue({ value, comparator, unit, analyte }) {
  if (value === null) return analyte === "spectrum" ? "" : "unusable";
  const amount = typeof value === "number" ? number(value) : value;
  const bound = comparator?.replace("<=", "≤").replace(">=", "≥") ?? "";
  return `${bound}${amount}${unit ? `\u00a0${unitTitle(unit)}` : ""}`;
}

export const cardLink = ({ name, version }) =>
  el(
    "a",
    { href: address(`v1/models/${name}@${version}/card`), target: "_blank", "aria-label": `Model card of ${name}` },
    "Model card",
  );

export function explain(risk, plots) {
  const points = (title, lines) => part(title, el("ul.points", lines.map((line) => el("li", line))), ".whole");
  return [
    risk.caveats.length > 0 && points("Caveats", risk.caveats.map(capital)),
    risk.basis.length > 0 && part(risk.status === "scored" ? "Basis" : "Results at hand", basis(risk)),
    risk.contributions.length > 0 && risk.model.evidence !== "guideline" && part("Contributions", effects(risk)),
    risk.class_scores && part("Score of each class", classes(risk)),
    part("Model", model(risk)),
    plots && spectra(risk, plots),
  ];
}

const part = (title, content, kind = "") => el(`div.part${kind}`, el("h3", title), content);

function table(heads, rows) {
  const head = el("tr", heads.map((text) => el("th", { scope: "col" }, text)));
  const row = ([first, ...rest]) => el("tr", el("th", { scope: "row" }, first), rest.map((cell) => el("td", cell)));
  return el("table", el("thead", head), el("tbody", rows.map(row)));
}

function basis(risk) {
  const row = (item) => [analyteTitle(item.analyte), basisValue(item), dayAndTime(item.collected_at)];
  return table(["Result", "Value", "Collected"], risk.basis.map(row));
}

function effects(risk) {
  const largest = Math.max(...risk.contributions.map(({ effect }) => Math.abs(effect))) || 1;
  const row = ({ feature, value, effect }) => {
    const bar = el(`span.bar.${effect > 0 ? "up" : "down"}`);
    bar.style.setProperty("--size", Math.abs(effect) / largest);
    const signed = `${effect > 0 ? "+" : effect < 0 ? "−" : ""}${number(Math.abs(effect), 2)}`;
    return [analyteTitle(feature), featureValue(feature, value), el("span.effect", bar, signed)];
  };
  return [
    table(["Feature", "Value", "Effect"], risk.contributions.map(row)),
    el("p.faint", "An effect above zero moved the score towards worse."),
  ];
}

function featureValue(feature, value) {
  const unit = analytes.get(feature)?.units[0];
  if (unit) return basisValue({ value, unit });
  if (YES_OR_NO.has(feature)) return value ? "yes" : "no";
  // An age, a ratio and a lab with a name of its own are in small letters. Any other feature is a taxon's share.
  return isPeak(feature) || /^[a-z][a-z0-9_]*$/.test(feature) ? number(value, 3) : `${number(100 * value, 3)}%`;
}

const classes = (risk) =>
  table(["Class", "Score"], Object.entries(risk.class_scores).map(([label, score]) => [label, score.toFixed(2)]));

function model(risk) {
  const { name, version, evidence, formula } = risk.model;
  const isBareScore = risk.score !== null && risk.probability === null && evidence !== "guideline";
  const facts = [
    ["Name", [`${name}, version ${version}. `, cardLink(risk.model)]],
    ["Evidence", `${capital(EVIDENCE[evidence][1])}.`],
    isBareScore && ["Score", "Higher is worse. It is not a probability."],
    formula && ["Formula", el("code", formula)],
    ["Valid until", dayAndTime(risk.valid_until)],
  ];
  return el("dl", facts.filter(Boolean).map(([term, fact]) => [el("dt", term), el("dd", fact)]));
}

function spectra(risk, plots) {
  const total = risk.basis.filter((item) => item.analyte === "spectrum").length;
  // As an image, an SVG can run nothing.
  const figure = (svg, n) => {
    const name = `Spectrum ${n + 1} of ${total}, with the model's marker peaks`;
    const image = el("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, alt: name });
    return el("div.plot", { tabindex: 0, role: "group", "aria-label": name }, image);
  };
  const missing = plots.length < total && el("p.faint", `${plots.length} of ${total} spectra are drawn.`);
  return total > 0 && part("Spectrum", [plots.map(figure), missing], ".whole");
}
