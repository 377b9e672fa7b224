// The layout around every page, and the routing from an address to its page.

/** Each page is a function of the address's parameters and of what its pattern captures. */
const ROUTES = [
  [/^$/, overviewPage],
  [/^suites\/(\d+)$/, suitePage],
  [/^suites\/(\d+)\/case$/, casePage],
  [/^runs$/, runsPage],
  [/^runs\/(\d+)$/, runPage],
  [/^loops$/, loopsPage],
  [/^loops\/(\d+)$/, loopPage],
  [/^loops\/(\d+)\/iterations\/(\d+)$/, iterationPage],
  [/^reviews$/, queuePage],
  [/^reviews\/decided$/, decidedPage],
  [/^memory$/, memoryPage],
  [/^jobs$/, jobsPage],
  [/^sign-in$/, () => signInPage()],
];
const SECTIONS = [
  ["", "Suites"],
  ["runs", "Runs"],
  ["loops", "Loops"],
  ["reviews", "Reviews"],
  ["memory", "Memory"],
  ["jobs", "Jobs"],
];

const main = h("main", { tabindex: -1 });
const connection = h("span.key.small.muted#connection", { role: "status" });
const session = h("span#session");
let listening = new AbortController();

function route() {
  const [, path, query] = /^#?\/?([^?]*)(.*)$/s.exec(location.hash);
  const parameters = Object.fromEntries(new URLSearchParams(query));
  const [pattern, page] = ROUTES.find(([pattern]) => pattern.test(path)) ?? [/^/, unknownPage];
  fill(main, page(parameters, ...pattern.exec(path).slice(1)));
  const section = path.split("/")[0].replace("suites", "");
  for (const tab of document.querySelectorAll(".tabs a")) {
    const isHere = tab.hash === to(main.contains(tab) ? path : section);
    tab.ariaCurrent = isHere ? "page" : null;
  }
}

const unknownPage = () => empty("There is no such page", link(to(""), "Go to the suites"));

const tokenField = () => h("input#token", { type: "password", autocomplete: "current-password" });

function signInPage(why) {
  const token = tokenField();
  const problem = h("p.toned.bad#sign-in-problem", { role: "alert" }, why);
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await signIn({ token: token.value.trim() });
    } catch (error) {
      return fill(problem, `${sentence(error.message)}.`);
    }
    if (location.hash === to("sign-in")) history.replaceState(null, "", to(""));
    start();
  }
  queueMicrotask(() => token.focus());
  return h(
    "form.card.panel#sign-in",
    { onsubmit },
    heading("Sign in"),
    h(
      "p.muted",
      "The token is the server's FORGE_TOKEN, or the one that it printed when it started.",
    ),
    h(".fields", h("label.grow", "Token", token), h("button", "Sign in")),
    problem,
  );
}

/** The sign-in form, for a server that shows nothing without the token. It keeps the address. */
function askForToken() {
  listening.abort();
  localStorage.removeItem("token");
  showSession();
  fill(connection).className = "";
  if (!document.getElementById("sign-in")) fill(main, signInPage());
}

function showSession() {
  const signOut = () => {
    localStorage.removeItem("token");
    start();
  };
  const signedIn = h("button", { onclick: signOut }, "Sign out");
  fill(session, localStorage.token ? signedIn : link(to("sign-in"), "Sign in"));
}

function connected(isLive) {
  connection.className = `key small muted ${isLive ? "good" : "warn"}`;
  fill(connection, isLive ? "live" : "reconnecting");
}

/** A browser has six connections to a server for all of its tabs, so a hidden tab holds none. */
function follow() {
  listening.abort();
  listening = new AbortController();
  const on = { connected, progress: showProgress, changed: refreshAll };
  if (!document.hidden) listen(on, listening.signal);
}

function start() {
  showSession();
  route();
  follow();
}

/** Signs in with the link that the server printed, and removes the code from the address at once. */
async function arrive() {
  const [, code] = /^#code=(\w+)$/.exec(location.hash) ?? [];
  if (!code) return start();
  history.replaceState(null, "", to(""));
  try {
    await signIn({ code });
    start();
  } catch (error) {
    history.replaceState(null, "", to("sign-in"));
    localStorage.removeItem("token");
    start();
    fill(main, signInPage(`${sentence(error.message)}.`));
  }
}

function switchTheme() {
  toggleTheme();
  localStorage.theme = document.documentElement.dataset.theme;
  tellReport({ theme: localStorage.theme });
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
const waiting = region(
  () => get("queue", { limit: 1 }),
  ({ total }) => total && badge("warn", whole(total)),
);
document.body.append(
  h("button.skip", { onclick: () => main.focus() }, "Skip to the page"),
  h(
    "header.row",
    h("b", "Forge Harness"),
    h(
      "nav.tabs",
      { "aria-label": "Sections" },
      SECTIONS.map(([path, name]) => link(to(path), name, path === "reviews" && waiting)),
    ),
    h(".row.push", connection, session, h("button#theme", { onclick: switchTheme }, "Theme")),
  ),
  main,
);
addEventListener("hashchange", () => {
  if (location.hash.startsWith("#code=")) return arrive();
  route();
  scrollTo(0, 0);
  if (!main.contains(document.activeElement)) main.focus({ preventScroll: true });
});
addEventListener("visibilitychange", follow);
arrive();
