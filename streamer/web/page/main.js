import { dropToken, followLink, get, hasToken, keepToken, latest, recommend } from "./api.js";
import { showFigures } from "./figures.js";
import {
  artistRow, byId, element, hint, number, redraw, sessionChip, titleOf, trackRow,
} from "./views.js";

const LIST_LENGTH = 10;
const LISTENERS = 50;
const HISTORY = 3;
const RECENT = 1000;
// A search reads every name in the catalogue, so it waits for a pause in the typing.
const TYPING_MS = 200;
const POLL_MS = 3000;
const MODE_NOTES = {
  next: "The likeliest next tracks, best first.",
  radio: "A queue to play in order, with no repeats.",
  discover: "Only tracks that this listener has never heard.",
};

let identity = null;
// The end of the listener's real history, and what has been tried here.
let history = [];
let trial = [];
// Whether the last attempt failed, so that the next poll starts over.
let stalled = false;
let typing;

const mode = () => byId("controls").elements.mode.value;
const listener = () => byId("listener").value || null;
// A search starts afresh, while a choice from the list carries on from the history.
const session = () => (trial[0]?.searched ? trial : [...history, ...trial]);

function complain(error) {
  const lockedOut = error.code === "unauthorized";
  stalled = !lockedOut;
  byId("problem").textContent = lockedOut ? "That token is not valid." : error.message;
  byId("problem").hidden = lockedOut && !hasToken();
  if (!lockedOut) return;
  dropToken();
  identity = null;
  byId("app").hidden = byId("sign-out").hidden = true;
  byId("sign-in").hidden = false;
  byId("token").focus();
}

function choose(track, skipped, searched = false) {
  trial.push({ track, skipped, searched, autoplay: !searched && mode() === "radio" });
  showNext();
}

async function ask(model) {
  const seeds = session().map(({ track, skipped, autoplay }) => ({
    track_id: track.track_id,
    skipped: skipped || undefined,
    autoplay: autoplay || undefined,
  }));
  const recent = trial.length > 0 ? seeds.slice(-RECENT) : null;
  const request = { user: listener(), recent, model, mode: mode(), n: LIST_LENGTH, explain: true };
  try {
    return { model, ...(await recommend({ id: "page-trial", ...request })) };
  } catch (error) {
    if (error.code !== "invalid_request") throw error;
    return { model, tracks: [], problem: error.message };
  }
}

function column({ model, tracks, problem }, place, answers) {
  const others = answers[1 - place]?.tracks.map((track) => track.track_id) ?? [];
  const shared = tracks.filter((track) => others.includes(track.track_id));
  const rows = tracks.map((track) => trackRow(track, choose, shared.includes(track)));
  return element(
    "div",
    {},
    answers.length > 1 && element("h3", {}, model, hint(`${shared.length} in both`, "span")),
    element("ol", { className: "tracks", ariaLabel: `Next tracks by ${model}` }, ...rows),
    rows.length === 0 &&
      hint(problem ?? "Nothing to recommend. Import a history, or let a player send its plays."),
  );
}

const showLists = latest(
  () => Promise.all([byId("model").value, byId("rival").value].filter(Boolean).map(ask)),
  (answers) => {
    byId("lists").style.setProperty("--rows", LIST_LENGTH);
    redraw(byId("lists"), answers.map(column));
    const [first] = answers[0].tracks;
    byId("announcement").textContent = first ? `Up next: ${titleOf(first)}` : "No tracks";
  },
);

function showNext() {
  const chips = session().map(sessionChip);
  if (chips.length === 0) chips.push(hint("Search for a track, or play one from the list.", "li"));
  byId("session").replaceChildren(...chips);
  byId("session").scrollLeft = byId("session").scrollWidth;
  // Not `disabled`, which would drop the keyboard's focus.
  byId("undo").ariaDisabled = byId("reset").ariaDisabled = trial.length === 0;
  byId("mode-note").textContent = MODE_NOTES[mode()];
  return showLists();
}

async function loadProfile() {
  try {
    return listener() && (await get("profile", { user: listener() }));
  } catch (error) {
    if (error.code !== "not_found") throw error;
    return null;
  }
}

const showListener = latest(loadProfile, (profile) => {
  history = (profile?.recent ?? []).slice(-HISTORY).map((track) => ({ track, stored: true }));
  byId("artists").replaceChildren(...(profile?.top_artists ?? []).slice(0, 8).map(artistRow));
  byId("taste").hidden = !profile?.top_artists.length;
  byId("listener-note").textContent = profile
    ? `Plays so far: ${number(profile.plays)}`
    : "No history, so the answers are not personal.";
  return showNext();
});

const showListeners = latest(
  async () =>
    identity.user === null
      ? (await get("listeners", { prefix: byId("listener-filter").value, n: LISTENERS })).listeners
      : [identity.user],
  (users) => {
    const chosen = listener();
    const options = users.map((user) => new Option(user, user, false, user === chosen));
    if (identity.user === null) options.push(new Option("Someone new", ""));
    byId("listener").replaceChildren(...options);
    if (users.length === LISTENERS) byId("listener-filter").hidden = false;
    if (listener() !== chosen) trial = [];
    return showListener();
  },
);

function chooseFound(track, skipped) {
  byId("search").value = "";
  byId("search").focus();
  showFound();
  choose(track, skipped, true);
}

const showFound = latest(
  () => {
    clearTimeout(typing);
    const q = byId("search").value.trim();
    return q && get("search", { q, n: 6 });
  },
  (found) => {
    const rows = (found.tracks ?? []).map((track) => trackRow(track, chooseFound));
    if (found && rows.length === 0) rows.push(hint("No track has a name like that.", "li"));
    redraw(byId("found"), rows);
  },
);

async function start() {
  stalled = false;
  identity = await get("me");
  if (byId("model").length === 0) {
    const options = () => identity.models.map((model) => new Option(model, model));
    byId("model").append(...options());
    if (identity.models.includes("hybrid")) byId("model").value = "hybrid";
    byId("rival").append(new Option("Nothing", ""), ...options());
  }
  if (identity.notice) byId("notice").textContent = identity.notice;
  byId("sign-in").hidden = true;
  byId("app").hidden = false;
  byId("sign-out").hidden = !hasToken();
  byId("service").hidden = identity.user !== null;
  await Promise.all([showListeners(), identity.user === null && showFigures()]);
  byId("problem").hidden = true;
}

function poll() {
  if (document.hidden) return;
  if (stalled) start();
  else if (identity?.user === null) showFigures();
}

function onKey(event) {
  const search = byId("search");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && !event.target.matches("input, select")) {
    search.focus();
  } else if (event.key === "Escape" && event.target.closest("search")) {
    search.value = "";
    search.focus();
    showFound();
  } else if (event.key === "Enter" && event.target === search && !event.isComposing) {
    showFound().then(() => byId("found").querySelector(".play")?.click());
  } else if (step && event.target.matches("#search, .tracks button")) {
    const kind = event.target === search ? "play" : event.target.className;
    const stops = [...event.target.closest("search, #lists").querySelectorAll(`input, .${kind}`)];
    stops[stops.indexOf(event.target) + step]?.focus();
  } else {
    return;
  }
  event.preventDefault();
}

const withTrial = (change, show) => () => {
  trial = change();
  show();
};

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  complain(event.reason);
});
addEventListener("keydown", onKey);
byId("controls").onchange = showNext;
byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(showFound, TYPING_MS);
};
byId("listener-filter").oninput = showListeners;
byId("listener").onchange = withTrial(() => [], showListener);
byId("reset").onclick = withTrial(() => [], showListener);
byId("undo").onclick = withTrial(() => trial.slice(0, -1), showNext);
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  keepToken(byId("token").value.trim());
  byId("token").value = "";
  start();
};
byId("sign-out").onclick = () => {
  dropToken();
  location.reload();
};
// With an old link, the page opens as it would without one.
const open = () => followLink().then(start, start);
addEventListener("hashchange", open);
setInterval(poll, POLL_MS);
open();
