// The lists of locks and elections.

import { byId, html, show } from "./dom.js";
import { count, duration, empty, machine, number, tag } from "./format.js";

const mostHolders = 6;
const mostWaiters = 4;

export function showListing(listing, search, limits) {
  const matches = (lock) => lock.name.toLowerCase().includes(search.toLowerCase());
  const queuedFirst = (a, b) => Math.sign(b.waiters.length) - Math.sign(a.waiters.length);
  const locks = listing.locks.filter(matches);
  // While all fit they keep their places. Otherwise those with a queue come first.
  if (locks.length > limits.locks) locks.sort(queuedFirst);
  const waiting = locks.reduce((n, lock) => n + lock.waiters.length, 0);
  const held = locks.filter((lock) => lock.holders.length > 0).length;
  show(byId("lock-count"), locks.length > 0 && `${number(held)} held · ${number(waiting)} waiting`);
  showSome("locks", locks, limits.locks, lockRow, search ? "No lock matches." : "Nothing is held.");

  const elections = listing.elections.filter(matches);
  show(byId("election-count"), elections.length > 0 && number(elections.length));
  showSome("elections", elections, limits.elections, electionRow, search ? "No election matches." : "Nobody stands for election.");
}

function showSome(id, items, limit, row, none) {
  show(byId(id), items.length > 0 ? items.slice(0, limit).map(row) : empty(none));
  const more = byId(`more-${id}`);
  more.hidden = items.length <= limit;
  show(more, `Show more (${number(items.length - limit)} not shown)`);
}

const name = (lock) => html("bdi", { class: "lock-name", title: lock.name }, lock.name);

function lockRow(lock) {
  const others = lock.holders.length - mostHolders;
  return html("li", {},
    html("div", { class: "what" },
      name(lock),
      lock.mode === "shared" && tag("shared"),
      lock.mode === "slots" && tag(`${lock.holders.length} of ${count(lock.slots, "slot")}`),
      lock.algorithm !== "broadcast" && tag(lock.algorithm)),
    html("div", { class: "holders" },
      lock.holders.slice(0, mostHolders).map(holder),
      others > 0 && html("p", { class: "faint" }, `and ${number(others)} more`),
      lock.holders.length === 0 && html("p", { class: "faint" }, "nobody")),
    queue(lock.waiters, `${number(lock.waiters.length)} waiting`));
}

function holder(party) {
  const remark = party.note || party.value;
  return html("div", { class: "holder", title: `token ${party.fence}` },
    html("p", {},
      machine(party.machine),
      html("bdi", { class: "who" }, [party.user, party.program].filter(Boolean).join(" · ")),
      party.booking && tag("booked"),
      !party.up && tag("machine is down", "bad"),
      party.left_seconds !== undefined && tag(`${duration(party.left_seconds)} left`),
      html("span", { class: "figure" }, duration(party.age_seconds))),
    remark && html("p", { class: "note", title: remark }, html("bdi", {}, remark)));
}

function queue(waiters, heading) {
  const others = waiters.length - mostWaiters;
  const longest = waiters.reduce((age, party) => Math.max(age, party.age_seconds), 0);
  return html("p", { class: "queue" },
    waiters.length > 0 && html("span", { class: "faint", title: `for up to ${duration(longest)}` }, heading),
    waiters.slice(0, mostWaiters).map((party) => machine(party.machine)),
    others > 0 && html("span", { class: "faint" }, `+${number(others)}`));
}

function electionRow(election) {
  const [leader] = election.holders;
  return html("li", {},
    html("div", { class: "what" }, name(election), leader ? tag(`led at rank ${leader.rank}`, "gold") : tag("no leader", "bad")),
    leader && holder(leader),
    queue(election.waiters, "standing by"));
}
