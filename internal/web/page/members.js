// The ring, and the list under it.

import { byId, html, show, svg } from "./dom.js";
import { count, machine, number, roundTrip, tag, tint } from "./format.js";

// mostLabelled is how many names fit around the ring. The list has them all.
const mostLabelled = 12;

export function showMembers(status) {
  const members = [...status.members, ...status.absent.map((m) => ({ ...m, absent: true }))]
    .map((m) => ({ ...m, coordinator: !m.absent && m.name === status.coordinator }))
    .sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const voters = members.filter((m) => m.voter).length;
  const present = `${voters - status.absent.length} of ${count(voters, "voter")} present`;
  show(byId("member-count"), voters > 0 && (status.ready ? present : "as last known"));
  show(byId("ring"), ring(members), centre(status));

  const weight = (m) => (m.absent ? 4 : 0) + (m.coordinator ? 2 : 0) + (m.voter ? 1 : 0);
  const crowded = members.length > mostLabelled;
  byId("members").classList.toggle("crowded", crowded);
  show(byId("members"), (crowded ? members.toSorted((a, b) => weight(b) - weight(a)) : members).map(row));
}

function ring(members) {
  const labelled = members.length <= mostLabelled;
  const radius = labelled ? 108 : 146;
  const size = Math.max(1.5, Math.min(labelled ? 14 : 10, (radius * Math.PI) / members.length - 1));
  const nodes = members.map((member, i) => {
    const angle = (2 * Math.PI * i) / members.length;
    const [dx, dy] = [Math.sin(angle), -Math.cos(angle)];
    // In a crowd the few voters move inside the ring, where they can be larger.
    const apart = !labelled && (member.voter || member.coordinator);
    const [at, r] = apart ? [radius - size - 16, Math.max(size, 7)] : [radius, size];
    const kind = ["voter", "absent", "self"].filter((flag) => member[flag]).join(" ");
    return svg("g", { class: `node ${kind}`, style: tint(member.name), transform: `translate(${dx * at} ${dy * at})` },
      svg("title", {}, describe(member)),
      member.coordinator && svg("circle", { class: "halo", r: r + 5 }),
      svg("circle", { class: "dot", r, "stroke-width": Math.min(3, r / 2.5) }),
      labelled && label(member, dx, dy, r + 12));
  });
  return [svg("circle", { class: "orbit", r: radius }), ...nodes];
}

function label(member, dx, dy, distance) {
  const beside = Math.abs(dx) > 0.3;
  const anchor = !beside ? "middle" : dx > 0 ? "start" : "end";
  const [x, y] = beside ? [Math.sign(dx) * distance, dy * 12] : [0, dy * (distance + 12)];
  const [letters, room] = [[...member.name], beside ? 10 : 14];
  const name = letters.length > room ? `${letters.slice(0, room - 1).join("")}…` : member.name;
  return [
    svg("text", { class: "name", x, y: y - 2, "text-anchor": anchor }, name),
    svg("text", { class: "trip", x, y: y + 12, "text-anchor": anchor }, roundTrip(member)),
  ];
}

function centre(status) {
  const n = status.members.length;
  return svg("g", { "text-anchor": "middle" },
    svg("text", { class: "total", y: 6 }, number(n)),
    svg("text", { class: "trip", y: 28 }, n === 0 ? "no cluster yet" : `${n === 1 ? "member" : "members"} in epoch ${status.epoch}`));
}

const describe = (m) =>
  [m.name, m.coordinator && "coordinator", m.voter && "voter", m.address, `rank ${m.rank}`, roundTrip(m)].filter(Boolean).join(" · ");

function row(member) {
  return html("li", { class: member.absent ? "absent" : "", title: describe(member) },
    machine(member.name),
    member.coordinator ? tag("coordinator", "gold") : member.voter && tag("voter"),
    html("span", { class: "address" }, member.address),
    html("span", { class: "figure" }, roundTrip(member)));
}
