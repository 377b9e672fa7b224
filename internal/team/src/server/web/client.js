// Talks to the server: requests, the stream of events, and the parts of a page that follow both.

const RETRY_MS = 1000;
/** The server sends an event or a keep-alive at least every 15 seconds. */
const SILENCE_MS = 40_000;

/** The token is in local storage, which unlike a cookie is not shared with other ports. */
const credentials = (token = localStorage.token) =>
  token ? { Authorization: `Bearer ${token}` } : {};

/** A path with those of these parameters that have a value. */
function address(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** Resolves to a successful response, or throws an error with the `status` and the server's message. */
async function request(path, options = {}) {
  const headers = { ...credentials(options.token), ...options.headers };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("the server does not answer");
  });
  if (response.ok) return response;
  const { error = response.statusText } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error), { status: response.status });
}

const get = async (path, parameters) => (await request(address(path, parameters))).json();

async function post(path, body, token) {
  const headers = { "Content-Type": "application/json" };
  return (
    await request(path, { method: "POST", body: JSON.stringify(body), headers, token })
  ).json();
}

/** Checks a token, or trades a link's code for one, and keeps it. */
async function signIn({ token, code }) {
  localStorage.token = (await post("sign-in", { code }, token)).token;
}

/** Maps each region's element to the function that reloads it. */
const regions = new WeakMap();

/**
 * A part of the page that loads its own data, and loads it again when the history changes. It is
 * drawn only when that data differs, so that the page does not change under a reader needlessly.
 */
function region(load, draw) {
  const element = h(".region", { "aria-busy": true }, h("p.muted.loading", "Loading…"));
  let [shown, busy, again] = [null, false, false];
  async function refresh() {
    if (busy) return void (again = true);
    [busy, again] = [true, false];
    try {
      const data = await load();
      // The reader may have gone to another page meanwhile.
      if (!element.isConnected) return;
      const json = JSON.stringify(data);
      if (json !== shown) redraw(element, draw(data));
      shown = json;
    } catch (error) {
      if (error.status === 401) askForToken();
      // During an outage, keep what the page already shows.
      else if (shown === null) fill(element, failure(error));
    }
    element.removeAttribute("aria-busy");
    busy = false;
    if (again) refresh();
  }
  regions.set(element, refresh);
  refresh();
  return element;
}

/** Fills an element, and gives the focus back to the link or field that had it, or to its replacement. */
function redraw(element, children) {
  const identity = (it) => it.id || it.getAttribute("href");
  const focused = element.contains(document.activeElement) && identity(document.activeElement);
  fill(element, children);
  if (!focused) return;
  const same = [...element.querySelectorAll("[id], [href]")].find((it) => identity(it) === focused);
  (same ?? element.querySelector("section[tabindex]"))?.focus({ preventScroll: true });
}

function refreshAll() {
  for (const element of document.querySelectorAll(".region")) regions.get(element)();
}

/**
 * Hands each event to `on[name]` until `signal` ends it, connecting again whenever the stream is
 * lost. `EventSource` would do that, but it can't send a token.
 */
async function listen(on, signal) {
  while (!signal.aborted) {
    const silence = new AbortController();
    let timer;
    try {
      const stream = await request("events", { signal: AbortSignal.any([signal, silence.signal]) });
      const reader = stream.body.pipeThrough(new TextDecoderStream()).getReader();
      on.connected(true);
      for (let rest = ""; ;) {
        clearTimeout(timer);
        timer = setTimeout(() => silence.abort(), SILENCE_MS);
        const { value, done } = await reader.read();
        if (done) break;
        const events = (rest + value).split("\n\n");
        rest = events.pop();
        for (const event of events) {
          const [, name, data] = /^event: (\w+)\ndata: (.*)$/s.exec(event) ?? [];
          on[name]?.(JSON.parse(data));
        }
      }
    } catch (error) {
      if (error.status === 401) return askForToken();
    } finally {
      clearTimeout(timer);
    }
    if (signal.aborted) return;
    on.connected(false);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}
