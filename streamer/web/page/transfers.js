// Bringing a history in, and taking a list away.

import { save, upload } from "./api.js";
import { byId, element, number } from "./views.js";

const SAVED_LENGTH = 50;

// Refusals of the file or the password are shown here. A lost token is the whole page's matter.
async function reporting(note, work) {
  try {
    byId(note).textContent = await work();
  } catch (error) {
    byId(note).textContent = error.message;
    if (error.code === "unauthorized") throw error;
  }
}

function summaryOf(file, { plays, read, duplicates, facts, left_out: leftOut, notes }) {
  const counts = { "plays added": plays ?? read, "already here": duplicates, "other facts": facts };
  const said = Object.entries(counts).filter(([, count], place) => count || place === 0);
  return [
    `${file.name}: ${said.map(([what, count]) => `${number(count)} ${what}`).join(", ")}.`,
    ...Object.entries(leftOut).map(([why, { count }]) => `${number(count)} left out: ${why}.`),
    ...notes,
  ].join("\n");
}

// `imported(user)` is called after each drop.
export function takeFiles(imported) {
  const bar = byId("progress");

  function progress(stage, share) {
    byId("import-note").textContent = `${stage}…`;
    if (share === undefined) bar.removeAttribute("value");
    else bar.value = share;
  }

  async function take(files) {
    if (!bar.hidden || files.length === 0 || byId("app").hidden) return;
    const user = byId("owner").value.trim();
    const summaries = [];
    bar.hidden = false;
    byId("import").scrollIntoView({ block: "nearest" });
    await reporting("import-note", async () => {
      try {
        for (const file of files) summaries.push(summaryOf(file, await upload(file, { user }, progress)));
      } catch (error) {
        error.message = [...summaries, error.message.replace("--user", "the field above")].join("\n");
        throw error;
      } finally {
        bar.hidden = true;
        byId("files").value = "";
      }
      return summaries.join("\n");
    });
    if (summaries.length > 0) await imported(user);
  }

  byId("files").onchange = () => take([...byId("files").files]);
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    if (event.dataTransfer.files.length === 0) return;
    event.preventDefault();
    take([...event.dataTransfer.files]);
  });
}

// `request()` gives what the list on the screen answers.
export function saveLists(request) {
  const longer = () => ({ ...request(), n: SAVED_LENGTH, explain: undefined });
  byId("save-m3u").onclick = () =>
    reporting("save-note", async () => {
      const href = URL.createObjectURL(await save("m3u", longer()));
      element("a", { href, download: `segue-${request().mode}.m3u` }).click();
      URL.revokeObjectURL(href);
      return "Saved.";
    });
  byId("save-subsonic").onclick = () => {
    byId("playlist").hidden = !byId("playlist").hidden;
    byId("password").focus();
  };
  byId("playlist").onsubmit = (event) => {
    event.preventDefault();
    const [name, password] = [byId("playlist-name").value, byId("password").value];
    byId("password").value = "";
    byId("save-note").textContent = "Saving…";
    reporting("save-note", async () => {
      const { songs } = await save("subsonic/playlist", { name, password, request: longer() });
      byId("playlist").hidden = true;
      return `Saved ${number(songs)} songs as “${name}”.`;
    });
  };
}
