// Calls to the worker. Addresses are relative, so the page works under a proxy's path prefix.

const TOKEN = "segue-token";
const PATIENCE_MS = 8000;
const SAVING_MS = 60000;

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);
export const dropToken = () => sessionStorage.removeItem(TOKEN);

class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

const silence = () => new Refusal({ code: "silent", message: "The service does not answer." });
const authorization = () =>
  hasToken() ? { Authorization: `Bearer ${encodeURIComponent(sessionStorage.getItem(TOKEN))}` } : {};

async function call(address, options = {}, patience = PATIENCE_MS) {
  const signal = AbortSignal.timeout(patience);
  let reply;
  try {
    const response = await fetch(address, { ...options, headers: authorization(), cache: "no-store", signal });
    const isList = response.headers.get("Content-Type")?.startsWith("audio/");
    reply = await (isList ? response.blob() : response.json());
  } catch {
    throw silence();
  }
  if (reply.error) throw new Refusal(reply.error);
  return reply;
}

export const get = (route, query = {}) => call(`v1/${route}?${new URLSearchParams(query)}`);
export const post = (route, body, patience) =>
  call(`v1/${route}`, { method: "POST", body: JSON.stringify(body) }, patience);
export const save = (route, body) => post(route, body, SAVING_MS);

// The link that `segue serve` shows ends in a code, which buys a token for this tab.
export async function followLink() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code === null) return;
  history.replaceState(null, "", location.pathname);
  keepToken((await post("sign-in", { code })).token);
}

// Gives the summary. `progress(stage, share)` hears of the sending, which `fetch` cannot tell of.
export function upload(file, query, progress) {
  const request = new XMLHttpRequest();
  const lastLine = (from) => JSON.parse(request.responseText.split("\n").at(from) || "null");
  request.open("POST", `v1/files?${new URLSearchParams({ name: file.name, ...query })}`);
  for (const header of Object.entries(authorization())) request.setRequestHeader(...header);
  request.upload.onprogress = ({ loaded, total }) => progress("Sending", loaded / total);
  request.upload.onload = () => progress("Reading");
  request.onprogress = () => {
    const { done, total } = (request.status === 200 && lastLine(-2)) || {};
    if (total) progress("Importing", done / total);
  };
  return new Promise((resolve, reject) => {
    request.onloadend = () => {
      try {
        const last = lastLine(request.status === 200 ? -2 : -1);
        if (last.error) reject(new Refusal(last.error));
        else if ("read" in last) resolve(last);
      } catch {
        // It broke off, or a proxy answered.
      }
      reject(silence());
    };
    request.send(file);
  });
}

// Runs `load`, and then `show` unless a later call, or `forget`, has overtaken this one.
let era = 0;
export const forget = () => era++;
export function latest(load, show) {
  let newest = 0;
  return async () => {
    const [turn, since] = [++newest, era];
    const result = await load();
    if (turn === newest && since === era) await show(result);
  };
}
