// What the page says of the modes and the models.

export const MODE_NOTES = {
  next: "The likeliest next tracks, best first.",
  radio: "A queue to play in order, with no repeats.",
  discover: "Only tracks that this listener has never heard.",
};

const MODEL_NOTES = {
  hybrid: "the best one, which weighs all that is known of the listener and the session",
  paper: "a fixed blend of the session and long-term taste, from a research paper",
  knn: "what came up in other sessions like this one",
  cooccurrence: "tracks and artists that are played close to these",
  "cooccurrence-track": "tracks that are played close to these",
  "cooccurrence-artist": "tracks by artists who are played close to these",
  popular: "what most people play",
  sagh: "the greatest hits of the session’s artists",
  cagh: "the greatest hits of these and similar artists",
  "association-rules": "tracks that share sessions with these",
  "sequential-patterns": "what has come after runs of tracks like this one",
  "sequential-rules": "what has come soon after the last track",
  counting: "what this listener usually plays next",
};

export const modelNote = (model) => `${model}: ${MODEL_NOTES[model] ?? "this service’s own model"}.`;

export function whyEmpty(identity, mode, hasHistory) {
  if (!identity.has_tracks) {
    return "No music is known yet. Drop an export on this page, or run: segue import FILE --user NAME";
  }
  if (mode === "discover" && hasHistory) {
    return "Nothing unheard is left. Add your music with: segue import --library FOLDER";
  }
  return hasHistory
    ? "Every track that is known has just been played, skipped or banned."
    : "There is no history to go on yet. Drop an export on this page, or play something.";
}
