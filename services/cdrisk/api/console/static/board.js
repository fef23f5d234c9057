// This module shows the live board. Whatever goes wrong, it says so above the rows.

import { ask } from "./api.js";
import { el, fill, notice } from "./dom.js";
import { patientKey, patientList, tally } from "./patients.js";
import { ZONE, clock, count, dayAndTime } from "./words.js";

const REFRESH_MS = 2000;
const TIMEOUT_MS = 8000;
const [PAGE, MOST] = [200, 2000];
const UNSURE = "Risks may be missing or out of date.";
const STATES = {
  "not-enabled": [
    "The live board is not enabled.",
    "It shows no patient, whatever their risk. To follow the stream, start the server with ",
    el("code", "cdrisk serve --board"),
    ".",
  ],
  "not-connected": ["Not connected to the stream.", `${UNSURE} cdrisk keeps trying to reach Kafka.`],
  "catching-up": ["Catching up with the stream.", UNSURE],
};

const [state, time, rows, more, find] = ["board-state", "board-time", "board-rows", "board-more", "find"].map((id) =>
  document.getElementById(id),
);
const showPatients = patientList(rows);
let limit = PAGE;
let round = 0;
let lastLive;

find.addEventListener("input", refreshBoard);
more.querySelector("button").addEventListener("click", () => {
  limit = Math.min(limit + PAGE, MOST);
  refreshBoard();
});
// A tab in the background, or a computer asleep, runs no timers.
document.addEventListener("visibilitychange", refreshBoard);

/** Keep asking while the board is the page shown. The latest call ends any earlier one. */
export async function refreshBoard() {
  const mine = ++round;
  if (state.closest("[hidden]")) return;
  if (!state.firstChild || (!rows.matches(".stale") && Date.now() - lastLive > TIMEOUT_MS)) warn("Updating.", UNSURE);
  const query = new URLSearchParams({ limit, patient: find.value });
  try {
    const board = await ask(`v1/board?${query}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (mine === round) show(board);
  } catch (error) {
    if (mine === round) warn("Not connected.", `${error.message} ${UNSURE}`);
  }
  setTimeout(() => mine === round && refreshBoard(), REFRESH_MS);
}

function show({ state: name, risks, total }) {
  showPatients([...Map.groupBy(risks, patientKey).values()]);
  find.parentNode.hidden = name === "not-enabled";
  more.hidden = total === risks.length;
  const hidesAlerts = risks.filter((risk) => risk.alert).length >= limit;
  more.firstChild.textContent =
    `${count(total - risks.length, "more risk")} not shown, ` +
    `${hidesAlerts ? "and there may be alerts among them" : "none of them an alert"}. The search covers them all.`;
  more.lastChild.hidden = limit === MOST;
  if (name !== "live") return warn(...STATES[name]);
  lastLive = Date.now();
  time.textContent = `Updated ${clock(lastLive)} (${ZONE})`;
  rows.classList.remove("stale");
  const part = more.hidden ? "" : ` These are the first ${risks.length} of ${count(total, "risk")}.`;
  const whose = find.value.trim() && " among those that match the search";
  say(risks.length ? notice("live", "Live.", `${tally(risks)}${whose}.${part}`) : nothing());
}

function nothing() {
  const why = "That does not mean low risk: only patients whose results have been scored appear here.";
  if (find.value.trim()) return notice("warning", "No current risk matches this id.", why);
  return notice("warning", "Connected, but there are no current risks.", why);
}

function warn(...message) {
  rows.classList.add("stale");
  time.textContent = lastLive ? `Last live ${dayAndTime(lastLive)} (${ZONE})` : "";
  say(notice("warning", ...message));
}

/** A screen reader speaks on every change, so only news is written. */
function say(message) {
  if (message.textContent !== state.textContent) fill(state, message);
}
