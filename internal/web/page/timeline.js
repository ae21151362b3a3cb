// Who held what, with the present at the right.

import { byId, html, show } from "./dom.js";
import { count, duration, number, tint } from "./format.js";

const mostRows = 4;
const minute = 60;

export function showTimeline(chart, search) {
  // The axis grows by whole minutes, as there is more to show.
  const unrecorded = chart.gaps.find((gap) => gap.from >= chart.window_seconds);
  const recorded = unrecorded ? unrecorded.to : chart.window_seconds;
  const span = Math.min(chart.window_seconds, Math.max(1, Math.ceil(recorded / minute)) * minute);
  const place = ({ from, to }) => `right:${(100 * to) / span}%;width:${(100 * (Math.min(from, span) - to)) / span}%;`;
  const visible = (bar) => bar.to < span;

  const shown = chart.lanes.length;
  show(byId("lane-count"), shown < chart.matching ? `the ${shown} most recent of ${number(chart.matching)} names` : `the last ${span === minute ? "minute" : count(span / minute, "minute")}`);
  if (shown === 0) {
    show(byId("timeline"), html("p", { class: "empty" }, search ? "No name matches." : "Holds appear here as they are granted."));
    return;
  }
  const gaps = chart.gaps.filter(visible).map((gap) =>
    html("div", { class: "gap", style: place(gap) }, Math.min(gap.from, span) - gap.to > span / 3 && html("span", {}, "not recorded")));
  const ticks = [4, 3, 2, 1, 0].map((i) => html("span", {}, i === 0 ? "now" : `−${duration((span * i) / 4).replace(" 0s", "")}`));
  show(byId("timeline"),
    html("div", { class: "backdrop" }, gaps),
    chart.lanes.map((lane) => laneRow(lane, lane.bars.filter(visible), place, span)),
    html("div", { class: "axis" }, ticks));
}

function laneRow(lane, bars, place, span) {
  const { rows, height } = stack(bars);
  return html("div", { class: "lane" },
    html("bdi", { class: lane.election ? "label election" : "label", title: lane.name }, lane.name),
    html("div", { class: "track", style: `--rows:${height};` }, bars.map((bar, i) => {
      const length = bar.from - bar.to;
      const who = bar.machine || "several machines";
      return html("div", {
        class: bar.machine ? "bar" : "bar mixed",
        style: `${place(bar)}--row:${rows[i]};${bar.machine ? tint(bar.machine) : ""}`,
        title: bar.holds > 1 ? `${who}, ${count(bar.holds, "hold")}` : who,
      }, length > span / 20 && html("bdi", {}, who));
    })));
}

// stack gives holds that overlap, as shared ones do, rows of their own.
function stack(bars) {
  const slack = 0.1; // events from two machines arrive this much apart
  const freeSince = [];
  const rows = bars.map((bar) => {
    let row = freeSince.findIndex((ago) => ago > 0 && ago + slack >= bar.from);
    if (row < 0) row = Math.min(freeSince.length, mostRows - 1);
    freeSince[row] = bar.to;
    return row;
  });
  return { rows, height: Math.max(1, freeSince.length) };
}
