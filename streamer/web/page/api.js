// Calls to the worker. Addresses are relative, so the page works under a proxy's path prefix.

const TOKEN = "segue-token";

export const hasToken = () => sessionStorage.getItem(TOKEN) !== null;
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);
export const dropToken = () => sessionStorage.removeItem(TOKEN);

class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

async function call(address, options = {}) {
  const token = encodeURIComponent(sessionStorage.getItem(TOKEN));
  const headers = hasToken() ? { Authorization: `Bearer ${token}` } : {};
  let reply;
  try {
    reply = await (await fetch(address, { ...options, headers, cache: "no-store" })).json();
  } catch {
    throw new Refusal({ code: "unavailable", message: "The service does not answer." });
  }
  if (reply.error) throw new Refusal(reply.error);
  return reply;
}

export const get = (route, query = {}) => call(`v1/${route}?${new URLSearchParams(query)}`);

// The link that `segue serve` shows ends in a code, which buys a token for this tab.
export async function followLink() {
  const code = new URLSearchParams(location.hash.slice(1)).get("code");
  if (code === null) return;
  history.replaceState(null, "", location.pathname);
  const body = JSON.stringify({ code });
  keepToken((await call("v1/sign-in", { method: "POST", body })).token);
}

// The page never publishes.
export const recommend = (request) =>
  call("v1/recommendations", { method: "POST", body: JSON.stringify(request) });

// Runs `load`, and then `show` unless a later call has overtaken this one.
export function latest(load, show) {
  let newest = 0;
  return async () => {
    const turn = ++newest;
    const result = await load();
    if (turn === newest) await show(result);
  };
}
