// The live page: ask for the chosen stream once a second, and keep the last view through trouble.

const POLL_MS = 1000;
const STATUS_OF_CAUSE = {
  recovering: "Recovering",
  slow: "Slow",
  input: "Waiting",
  log: "Retrying",
};
const statusOf = ({ cause }) => STATUS_OF_CAUSE[cause] ?? "Stopped";
const pages = new Map();
const signIn = byId("sign-in");
let timer;
let latestPoll = 0;

async function poll() {
  clearTimeout(timer);
  const mine = ++latestPoll;
  const overtaken = () => mine !== latestPoll;
  let name;
  try {
    const { streams, trouble = [] } = await call("streams");
    signIn.hidden = true;
    showStreams(streams, new Map(trouble.map((each) => [each.stream, statusOf(each)])));
    name = chosenStream(streams);
    // Another stream's figures must not stay up under this one's name.
    if (name && byId("stream").dataset.name !== name) byId("stream").replaceChildren();
    byId("stream").dataset.name = name;
    // A slow stream's view may be long in coming.
    const own = trouble.filter(({ stream }) => stream === name);
    if (own.length) showTrouble(name, own);
    const view = name && (await callStream(name, "dashboard"));
    if (overtaken()) return;
    if (view) pageOf(name).show(view);
    if (view?.live.trouble?.length) showTrouble(name, view.live.trouble);
    else showStatus("Live");
  } catch (error) {
    if (!(error instanceof ServiceError)) reportError(error);
    if (overtaken()) return;
    if (error.status === 401) return askForToken();
    if (error.trouble?.length) showTrouble(name, error.trouble);
    else {
      const status = error.status === 503 ? "Recovering" : "Offline";
      showStatus(status, `Trying again: ${error.message}.${lastView()}`);
    }
  }
  if (!document.hidden) timer = setTimeout(poll, POLL_MS);
}

const lastView = () => (byId("stream").querySelector(".tiles") ? " This is the last view." : "");

function showTrouble(name, trouble) {
  const reasons = trouble.map(({ reason }) => reason).join("; ");
  if (pages.get(name)?.node.isConnected) return showStatus(statusOf(trouble[0]), reasons);
  showStatus(statusOf(trouble[0]));
  patch(
    byId("stream"),
    html(
      "header",
      { class: "heading" },
      html("h1", {}, name),
      html("p", { class: "notice trouble", role: "alert" }, reasons),
    ),
  );
}

function pageOf(name) {
  if (!pages.has(name)) {
    const inspection = new Inspection(() => callStream(name, "figures"));
    pages.set(name, new StreamPage(inspection, new Labelling(name), new Trial(name)));
  }
  return pages.get(name);
}

function askForToken() {
  if (!signIn.hidden && !sessionStorage.getItem(TOKEN_KEY)) return;
  showStatus("Locked", sessionStorage.getItem(TOKEN_KEY) ? "That token was refused." : "");
  sessionStorage.removeItem(TOKEN_KEY);
  byId("stream").replaceChildren();
  signIn.hidden = false;
  signIn.token.focus();
}

signIn.onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem(TOKEN_KEY, signIn.token.value.trim());
  signIn.reset();
  poll();
};
addEventListener("hashchange", poll);
document.addEventListener("visibilitychange", () => document.hidden || poll());
poll();
