// Words, numbers and colours.

import { html } from "./dom.js";

export const number = (n) => n.toLocaleString("en");

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function duration(seconds) {
  const s = Math.floor(seconds);
  if (s < 1) return "<1s";
  if (s < 60) return `${s}s`;
  const pair = (big, bigUnit, small, smallUnit) => `${Math.floor(big)}${bigUnit} ${Math.floor(small)}${smallUnit}`;
  if (s < 3600) return pair(s / 60, "m", s % 60, "s");
  if (s < 86400) return pair(s / 3600, "h", (s / 60) % 60, "m");
  return pair(s / 86400, "d", (s / 3600) % 24, "h");
}

export function roundTrip(member) {
  if (member.absent) return "absent";
  if (member.self) return "this peer";
  const ms = member.round_trip_seconds * 1000;
  const time = ms === 0 ? "not timed" : `${ms.toFixed(ms < 1 ? 2 : ms < 10 ? 1 : 0)} ms`;
  return member.relayed ? `${time}, relayed` : time;
}

const hues = new Map();

// tint is the style that gives an element a machine's colour. Steps of the
// golden angle keep the first few far apart, and any number fairly so.
export function tint(machine) {
  if (!hues.has(machine)) hues.set(machine, Math.round(255 + hues.size * 137.5) % 360);
  return `--hue:${hues.get(machine)};`;
}

// machine is a name with its colour.
export const machine = (name) => html("span", { class: "machine", style: tint(name), title: name }, html("bdi", {}, name));

export const tag = (text, kind = "") => html("span", { class: `tag ${kind}` }, text);

export const empty = (text) => html("li", { class: "empty" }, text);
