// This module runs the form in which files and folders are chosen or dropped.

import { el, fill, notice } from "./dom.js";
import { scoreOnSubmit } from "./results.js";
import { count } from "./words.js";
import { zip } from "./zip.js";

const form = document.getElementById("files-form");
const list = document.getElementById("chosen");
/** Each has a `name`, and `entries` of `{path, file}`: one for a file, and any number for a folder. */
let chosen = [];

function choose(items) {
  chosen = items;
  const row = (item) => {
    const remove = el("button.quiet", { type: "button", "aria-label": `Remove ${item.name}` }, "Remove");
    remove.addEventListener("click", () => {
      choose(chosen.filter((other) => other !== item));
      form.querySelector("button").focus();
    });
    const size = item.entries.length !== 1 && el("span.faint", ` (${count(item.entries.length, "file")})`);
    return el("li", el("span", item.name, size), remove);
  };
  fill(list, chosen.map(row));
  form.dispatchEvent(new Event("input"));
}

const isShown = ({ path }) => !path.split("/").some((part) => part.startsWith("."));
const single = (file) => ({ name: file.name, entries: [{ path: file.name, file }] });

function picked({ target }) {
  const files = [...target.files];
  const name = files[0]?.webkitRelativePath.split("/")[0];
  const inFolder = (file) => ({ path: file.webkitRelativePath.slice(name.length + 1), file });
  target.value = "";
  choose(chosen.concat(name ? { name, entries: files.map(inFolder).filter(isShown) } : files.map(single)));
}

async function dropped(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  return entry?.isDirectory ? { name: entry.name, entries: (await walk(entry, "")).filter(isShown) } : single(file);
}

async function walk(folder, above) {
  const [reader, found] = [folder.createReader(), []];
  // A browser lists a folder a hundred entries at a time.
  for (let batch; (batch = await new Promise((...done) => reader.readEntries(...done))).length; ) {
    for (const entry of batch) {
      const path = above + entry.name;
      if (entry.isDirectory) found.push(await walk(entry, `${path}/`));
      else found.push({ path, file: await new Promise((...done) => entry.file(...done)) });
    }
  }
  return found.flat();
}

async function filesOf({ name, entries }) {
  const isBruker = entries.length > 1 && entries.some(({ file }) => file.name === "fid");
  return isBruker ? [await zip(name, entries)] : entries.map(({ file }) => file);
}

async function request() {
  const files = (await Promise.all(chosen.map(filesOf))).flat();
  if (!files.length) throw new Error("Choose or drop a file first.");
  const body = new FormData();
  for (const file of files) body.append("files", file);
  for (const input of [form.samples, form.taxonomy]) if (input.files.length) body.append(input.name, input.files[0]);
  const method = form.elements.method.value.trim();
  if (method) body.append("method", method);
  return { body, names: files.map((file) => file.name) };
}

for (const button of form.querySelectorAll("[data-opens]")) {
  const input = document.getElementById(button.dataset.opens);
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", picked);
}

// A drop anywhere counts, or a near miss would make the browser leave the page for the file.
const isForUs = (event) => event.dataTransfer.types.includes("Files") && event.target.type !== "file";
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    form.classList.toggle("over", type === "dragover" && isForUs(event));
    if (isForUs(event)) event.preventDefault();
  });
}
document.addEventListener("drop", async (event) => {
  if (!isForUs(event)) return;
  location.hash = "files";
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  try {
    const found = await Promise.all(items.map(dropped));
    choose(chosen.concat(found));
  } catch {
    list.append(el("li", { role: "alert" }, notice("warning", "What you dropped cannot be read.", "Copy it again.")));
  }
});

form.addEventListener("reset", () => choose([]));
scoreOnSubmit(form, request);
