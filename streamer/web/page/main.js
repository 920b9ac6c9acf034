import { dropToken, followLink, forget, get, hasToken, keepToken, latest, post } from "./api.js";
import { showFigures, showPulse } from "./figures.js";
import { MODE_NOTES, modelNote, whyEmpty } from "./texts.js";
import { saveLists, takeFiles } from "./transfers.js";
import {
  artistRow, byId, element, hint, number, redraw, sessionChip, titleOf, trackRow, verdictRow,
} from "./views.js";

const LIST_LENGTH = 10;
const LISTENERS = 1000;
const FEW_LISTENERS = 12;
const VERDICTS = 100;
const HISTORY = 3;
const RECENT = 1000;
// A search reads every name in the catalogue, so it waits for a pause in the typing.
const TYPING_MS = 200;
const POLL_MS = 3000;

let identity = null;
// The end of the listener's real history, and what has been tried here.
let history = [];
let trial = [];
let verdicts = [];
// Whether the last attempt failed, so that the next poll starts over.
let stalled = false;
// The listeners' plays when they were last shown, by which an import is noticed.
let shownPlays;
let typing;

const mode = () => byId("controls").elements.mode.value;
const listener = () => byId("listener").value || null;
// A search starts afresh, while a choice from the list carries on from the history.
const firstPlayed = () => trial.find((it) => !it.skipped);
const session = () => (firstPlayed()?.searched ? trial : [...history, ...trial]);

function tell(text) {
  byId("problem").textContent = text;
  byId("problem").hidden = !text;
}

function clearScreen() {
  forget();
  [identity, history, trial, verdicts] = [null, [], [], []];
  for (const id of "listener listener-note lists session found artists verdicts figures announcement import-note save-note".split(" ")) {
    byId(id).replaceChildren();
  }
  for (const input of document.querySelectorAll("#app input:not([type=radio], #playlist-name)")) input.value = "";
}

async function complain(error) {
  stalled = error.code !== "unauthorized";
  if (stalled) {
    showPulse(error.code === "silent" ? "Not answering" : "Not ready");
    return tell(error.message);
  }
  // The token of a link ends with the worker's run, and the next run may need none.
  const [hadToken, wasIn] = [hasToken(), identity !== null];
  dropToken();
  if (hadToken && identity?.user === null && (await get("me").catch(() => null))) return start();
  clearScreen();
  if (wasIn) tell("Your token was revoked, or has ended with a restart of the service.");
  else if (hadToken) tell("That token is not valid.");
  byId("app").hidden = byId("sign-out").hidden = true;
  byId("sign-in").hidden = false;
  byId("token").focus();
}

function choose(track, skipped, searched = false) {
  trial.push({ track, skipped, searched, autoplay: !searched && mode() === "radio" });
  showNext();
}

async function judge(type, { track_id, artist, title }) {
  await post("plays", { type, user: listener(), track_id, artist, title });
  await showListener();
}

function request(model = byId("model").value) {
  // Skips alone leave the stored session as it is, so that the list changes only by them.
  const seeds = (firstPlayed() ? session() : trial).map(({ track, skipped, autoplay }) => ({
    track_id: track.track_id,
    skipped: skipped || undefined,
    autoplay: autoplay || undefined,
  }));
  const recent = trial.length > 0 ? seeds.slice(-RECENT) : null;
  return { id: "page-trial", user: listener(), recent, model, mode: mode(), n: LIST_LENGTH, explain: true };
}

async function ask(model) {
  try {
    return { model, ...(await post("recommendations", request(model))) };
  } catch (error) {
    if (error.code !== "invalid_request") throw error;
    return { model, tracks: [], problem: error.message };
  }
}

function row(track, onChoice, shared = false) {
  const isIt = (it) => (it.track_id ? it.track_id === track.track_id : it.title === track.title && it.artist === track.artist);
  const love = verdicts.find((it) => it.type === "love" && isIt(it));
  // A love is taken back under the name that it had.
  const onVerdict = (type) => judge(type, type === "unmark" ? love : track);
  return trackRow(track, onChoice, { shared, loved: Boolean(love), judge: listener() && onVerdict });
}

function column({ model, tracks, problem }, place, answers) {
  const others = answers[1 - place]?.tracks.map((track) => track.track_id) ?? [];
  const shared = tracks.filter((track) => others.includes(track.track_id));
  const rows = tracks.map((track) => row(track, choose, shared.includes(track)));
  return element(
    "div",
    {},
    answers.length > 1 && element("h3", {}, model, hint(`${shared.length} in both`, "span")),
    element("ol", { className: "tracks", ariaLabel: `Next tracks by ${model}` }, ...rows),
    rows.length === 0 && hint(problem ?? whyEmpty(identity, mode(), session().length > 0)),
  );
}

const models = () => [byId("model").value, byId("rival").value].filter(Boolean);

const showLists = latest(
  () => Promise.all(models().map(ask)),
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
  byId("model-note").textContent = models().map(modelNote).join(" ");
  return showLists();
}

async function loadProfile(user) {
  try {
    return user && (await get("profile", { user }));
  } catch (error) {
    if (error.code !== "not_found") throw error;
    return null;
  }
}

const loadListener = () => Promise.all([loadProfile(listener()), listener() ? get("verdicts", { user: listener() }) : []]);

const showListener = latest(loadListener, ([profile, said]) => {
  verdicts = said;
  redraw(byId("verdicts"), said.slice(0, VERDICTS).map((it) => verdictRow(it, judge)));
  byId("marked").hidden = said.length === 0;
  byId("save-subsonic").hidden = !(identity.subsonic && listener());
  history = (profile?.recent ?? []).slice(-HISTORY).map((track) => ({ track, stored: true }));
  byId("artists").replaceChildren(...(profile?.top_artists ?? []).slice(0, 8).map(artistRow));
  byId("taste").hidden = !profile?.top_artists.length;
  byId("listener-note").textContent = profile
    ? `Plays so far: ${number(profile.plays)}`
    : "No history, so the answers are not personal.";
  return showNext();
});

// `wanted` is chosen if it is there. Otherwise the choice stays, unless a filter leaves it out.
let wanted = null;
const showListeners = latest(
  async () =>
    identity.user === null
      ? (await get("listeners", { q: byId("listener-filter").value, n: LISTENERS })).listeners
      : [identity.user],
  (users) => {
    const [before, hadChoice] = [listener(), byId("listener").length > 1];
    const isCut = users.length === LISTENERS;
    const kept = before !== null && !byId("listener-filter").value && !users.includes(before);
    const options = (kept ? [before, ...users] : users).map((user) => new Option(user, user));
    if (identity.user === null) options.push(new Option("Someone new", ""));
    const chosen = wanted || (hadChoice && !byId("listener-filter").value ? (before ?? "") : before);
    byId("listener").replaceChildren(...options);
    if (options.some((it) => it.value === chosen)) byId("listener").value = chosen;
    if (isCut) byId("listener").append(Object.assign(new Option("More: type a name above"), { disabled: true }));
    if (users.length > FEW_LISTENERS) byId("listener-filter").hidden = false;
    wanted = null;
    return listener() === before ? showListener() : changeListener();
  },
);

function changeListener() {
  trial = [];
  byId("owner").value = listener() ?? "";
  return showListener();
}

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
    const rows = (found.tracks ?? []).map((track) => row(track, chooseFound));
    if (found && rows.length === 0) rows.push(hint("No track has a name like that.", "li"));
    redraw(byId("found"), rows);
  },
);

const countPlays = async () => (await (identity.user === null ? get("figures") : loadProfile(identity.user)))?.plays ?? 0;

async function start() {
  stalled = false;
  const [before, now] = [identity, await get("me")];
  if (before && before.user !== now.user) clearScreen();
  identity = now;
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
  byId("service").hidden = byId("owner-field").hidden = identity.user !== null;
  // Counted first, or plays that arrive meanwhile would pass for shown.
  shownPlays = await countPlays();
  await Promise.all([showListeners(), identity.user === null && showFigures()]);
  const hasRestarted = before && before.run !== now.run;
  tell(hasRestarted ? "The service has restarted. Your listener and your trial are as they were." : "");
}

let isPolling = false;
async function poll() {
  if (document.hidden || isPolling || !(stalled || identity)) return;
  isPolling = true;
  try {
    const now = stalled ? null : await get("me");
    if (now?.run !== identity?.run || now?.has_tracks !== identity?.has_tracks || stalled) return await start();
    if (identity.user === null) await showFigures();
    // A few more are only someone listening, and no reason to move the list under the pointer.
    const plays = await countPlays();
    if (Math.abs(plays - shownPlays) > (history.length > 0 ? shownPlays / 20 : 0)) await start();
  } finally {
    isPolling = false;
  }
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
byId("listener").onchange = changeListener;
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
takeFiles((user) => {
  wanted = user;
  return start();
});
saveLists(request);
// With an old link, the page opens as it would without one.
const open = () => followLink().then(start, start);
addEventListener("hashchange", open);
setInterval(poll, POLL_MS);
open();
