// Elements made from data. Names reach the page only as text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const span = (className, ...children) => element("span", { className }, ...children);
export const hint = (text, tag = "p") => element(tag, { className: "hint" }, text);
export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 2 });
export const titleOf = (track) => track.title ?? track.track_id;

function cover(track) {
  const letters = [...(track.artist ?? track.track_id)];
  const hue = letters.reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 0);
  const tile = element("span", { className: "cover", ariaHidden: "true" }, letters[0]);
  tile.style.setProperty("--hue", hue);
  return tile;
}

const names = (track) => [
  element("bdi", { className: "title" }, titleOf(track)),
  track.artist && element("bdi", { className: "artist" }, track.artist),
];

function button(label, subject, act, text = label) {
  // The second click of a double one would land on whatever has taken this place.
  const onclick = (event) => event.detail > 1 || act();
  const properties = { className: label.toLowerCase(), ariaLabel: `${label} ${subject}`, onclick };
  return element("button", { ...properties, title: label }, text);
}

// `choose(track, skipped)` is called on Play and Skip. `judge(type, track)`, if given, on the others.
export function trackRow(track, choose, { shared = false, judge = null, loved = false } = {}) {
  const title = titleOf(track);
  const love = judge && button("Love", title, () => judge(loved ? "unmark" : "love", track), loved ? "♥" : "♡");
  if (love) love.ariaPressed = loved;
  const reasons = (track.reasons ?? []).map((reason) => element("li", {}, reason));
  return element(
    "li",
    { className: shared ? "shared" : "" },
    cover(track),
    element("p", { className: "names" }, ...names(track)),
    reasons.length > 0 && element("ul", { className: "reasons" }, ...reasons),
    span(
      "actions",
      button("Play", title, () => choose(track, false)),
      button("Skip", title, () => choose(track, true)),
      love,
      judge && button("Ban", title, () => judge("ban", track), "⊘"),
    ),
  );
}

export function verdictRow(verdict, judge) {
  const name = [verdict.artist, verdict.title].filter(Boolean).join(" – ") || verdict.track_id;
  const undo = button("Unmark", name, () => judge("unmark", verdict), "Undo");
  return element("li", {}, span("kind", verdict.type), element("bdi", {}, name), undo);
}

export function sessionChip({ track, skipped, stored }) {
  const kind = skipped ? "skipped" : stored ? "history" : "played";
  return element("li", { className: kind }, span("kind", kind), ...names(track));
}

export function artistRow([name, plays], _, [[, most]]) {
  const row = element("li", {}, element("bdi", {}, name), span("hint", number(plays)));
  row.style.setProperty("--share", `${(100 * plays) / most}%`);
  return row;
}

export const figure = (label, value) =>
  element("div", {}, element("dt", {}, label), element("dd", {}, value));

// Redraws a container, leaving the keyboard's focus on the button in the same place.
export function redraw(container, children) {
  const buttons = () => [...container.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  container.replaceChildren(...children);
  if (focused >= 0) (buttons()[focused] ?? buttons()[0] ?? byId("search")).focus();
}
