// The service's live figures, for operators.

import { get, latest } from "./api.js";
import { byId, figure, number } from "./views.js";

// Name, label and unit. A figure that the worker does not have yet is left out.
const SHOWN = [
  ["plays", "Plays"],
  ["users", "Listeners"],
  ["tracks", "Tracks"],
  ["sessions", "Sessions"],
  ["requests", "Requests"],
  ["lag", "Plays behind"],
  ["duplicates", "Duplicates"],
  ["rejected", "Rejected"],
  ["latency_p50_ms", "Median answer", " ms"],
  ["latency_p90_ms", "90th percentile", " ms"],
];

export function showPulse(state) {
  byId("pulse").textContent = `● ${state}`;
  byId("pulse").classList.toggle("ready", state === "Ready");
}

export const showFigures = latest(
  () => get("figures"),
  (figures) => {
    const shown = SHOWN.filter(([name]) => name in figures).map(([name, label, unit = ""]) =>
      figure(label, number(figures[name]) + unit),
    );
    const hitRates = Object.entries(figures.hit_rates).map(([model, rate]) =>
      figure(`Hit rate, ${model}`, `${Math.round(100 * rate)}%`),
    );
    byId("figures").replaceChildren(...shown, ...hitRates);
    showPulse(figures.ready ? "Ready" : "Not ready");
  },
);
