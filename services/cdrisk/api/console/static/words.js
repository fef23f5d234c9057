// This module words the names, numbers and times on the page.

export const EVIDENCE = {
  guideline: ["Guideline", "a rule from a clinical guideline"],
  external: ["External validation", "validated on another cohort"],
  internal: ["Internal validation", "cross-validated on its own cohort only"],
  literature: ["Literature", "published markers, not validated by cdrisk"],
  synthetic: ["Synthetic", "trained on made-up data, and says nothing about a patient"],
};

const MEASUREMENTS = new Map([
  ["profile", "Stool profile"],
  ["spectrum", "Spectrum"],
]);

/** The server fills these when the page loads. They map names to analytes, and names to the titles of questions. */
export const analytes = new Map();
export const questionTitles = new Map();

export const questionTitle = (name) => questionTitles.get(name) ?? name;
export const analyteTitle = (name) =>
  analytes.has(name) ? capital(analytes.get(name).short_title) : (MEASUREMENTS.get(name) ?? name);
export const isPeak = (feature) => feature.startsWith("m/z ");
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const count = (n, noun, plural = `${noun}s`) => `${n.toLocaleString("en")} ${n === 1 ? noun : plural}`;
export const number = (value, digits = 6) => String(Number(value.toPrecision(digits)));

export function byQuestion(a, b) {
  const place = (name) => [...questionTitles.keys(), name].indexOf(name);
  return place(a) - place(b) || a.localeCompare(b);
}

export const unitTitle = (unit) =>
  unit
    .replace(/^10\*([369])/, (_, power) => `×10${{ 3: "³", 6: "⁶", 9: "⁹" }[power]}`)
    .replace(/\bu(?=mol|g|L)/g, "µ")
    .replace("mm3", "mm³")
    .replace("{cells}", "cells")
    .replace("[arb'U]", "AU");

export function percent(share) {
  if (share < 0.001) return "<0.1%";
  return share > 0.999 ? ">99.9%" : `${(share * 100).toFixed(1)}%`;
}

// A month in letters reads the same in every country.
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
export const ZONE = DAY.resolvedOptions().timeZone;
export const dayAndTime = (time) => DAY.format(new Date(time));
export const clock = (time) => CLOCK.format(time);
