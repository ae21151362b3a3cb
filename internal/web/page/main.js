// Asks the peer for news, and says plainly when there is none to be had.

import { byId, html, show } from "./dom.js";
import { duration } from "./format.js";
import { showListing } from "./locks.js";
import { showMembers } from "./members.js";
import { showTimeline } from "./timeline.js";

const pause = 1000;
// A listing waits up to three seconds for a silent member; the rest is local.
const patience = { status: 3000, locks: 10000, timeline: 3000 };

const limits = { locks: 40, elections: 10 };
const latest = { status: null, locks: null, timeline: null };
const failures = { status: null, locks: null, timeline: null };
let heard = performance.now();

const search = () => byId("search").value.trim();

async function ask(topic) {
  const token = sessionStorage.getItem("token");
  const query = topic === "timeline" ? `?search=${encodeURIComponent(search())}` : "";
  const response = await fetch(`v1/${topic}${query}`, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(patience[topic]),
  });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.value), { kind: body.kind });
  return body;
}

async function follow(topic, draw) {
  for (;;) {
    if (!document.hidden) {
      try {
        latest[topic] = await ask(topic);
        failures[topic] = null;
        if (topic === "status") heard = performance.now();
      } catch (error) {
        failures[topic] = error;
      }
      if (!failures[topic]) draw();
      showCondition();
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

// condition is the page's state, its word, and the sentences that explain it.
function condition() {
  const { status } = latest;
  const failure = failures.status;
  if (failure?.kind === "unauthorized") {
    return { state: "locked", word: "Token needed", alarm: sessionStorage.getItem("token") && ["That token is wrong.", "Enter it again."] };
  }
  if (failure?.kind && failure.kind !== "stopping") return { state: "lost", word: "Refused", alarm: ["The peer refuses this page:", failure.message] };
  if (failure) {
    const stale = status ? `What is below is ${duration((performance.now() - heard) / 1000)} old. ` : "";
    return { state: "lost", word: "Peer lost", alarm: ["This page has lost its peer.", `${stale}It keeps trying.`] };
  }
  if (!status) return { state: "loading", word: "Connecting" };
  if (!status.ready) {
    const reason = status.reason.replace(/^no quorum: /, "");
    const word = reason === status.reason ? "Not ready" : "No quorum";
    return { state: "stalled", word, alarm: [`${word}: this peer grants nothing.`, reason] };
  }
  return { state: "ready", word: "Ready" };
}

function warnings() {
  const silent = latest.locks?.unanswered ?? [];
  return [
    ...latest.status.warnings,
    failures.locks && `The lists are out of date: ${failures.locks.message}`,
    silent.length > 0 && `The lists lack what these machines hold, since they did not answer: ${silent.join(", ")}`,
  ].filter(Boolean);
}

function showCondition() {
  const { state, word, alarm } = condition();
  const machine = latest.status?.name;
  document.body.dataset.state = state;
  document.body.classList.toggle("outdated", Boolean(failures.locks));
  document.title = [state !== "ready" && word, machine, "peer"].filter(Boolean).join(" · ");
  byId("login").hidden = state !== "locked";
  show(byId("machine"), machine && `on ${machine}`);
  show(byId("state"), word);
  show(byId("notices"),
    alarm && html("p", { class: "notice alarm" }, html("strong", {}, alarm[0]), " ", alarm[1]),
    state === "ready" && warnings().map((text) => html("p", { class: "notice" }, text)));
}

const drawListing = () => latest.locks && showListing(latest.locks, search(), limits);

function keepToken(text) {
  // fetch throws on anything else, which would look like a lost peer.
  sessionStorage.setItem("token", text.replace(/[^!-~]/g, ""));
}

// A wall screen opens /#token=TOKEN. Browsers do not send that part of an address.
if (location.hash.startsWith("#token=")) {
  keepToken(location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  keepToken(byId("token").value);
  byId("token").value = "";
});
byId("search").addEventListener("input", drawListing);
for (const list of Object.keys(limits)) {
  byId(`more-${list}`).addEventListener("click", () => {
    limits[list] *= 3;
    drawListing();
  });
}

follow("status", () => showMembers(latest.status));
follow("locks", drawListing);
follow("timeline", () => showTimeline(latest.timeline, search()));
