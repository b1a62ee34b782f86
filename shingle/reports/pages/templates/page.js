"use strict";
// Every listener is on the document, so that a report also works when the upload page adopts it.

function on(type, selector, handle) {
  const listener = (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  };
  document.addEventListener(type, listener, true); // the events of players do not bubble
}

const playersOf = (element) => [...element.closest(".listening").querySelectorAll("audio")];
const lastPlayed = new WeakMap(); // by the box that holds a pair of players
let leader = null; // the player whose partner starts when it ends

function start(player, seconds) {
  player.currentTime = seconds;
  lastPlayed.set(player.closest(".listening"), player);
  player.play().catch((error) => {
    // Pausing a player that is still starting rejects its promise, which is no fault.
    const status = player.closest(".listening").querySelector("[role=status]");
    if (status && error.name !== "AbortError") status.textContent = error.message;
  });
}

function drawPlayhead(player) {
  const playhead = player.closest("figure").querySelector("i");
  playhead.hidden = false;
  playhead.style.left = `${(100 * player.currentTime) / player.duration}%`;
  if (!player.paused) requestAnimationFrame(() => drawPlayhead(player));
}

// The time in the other excerpt of a time in excerpt `from`. A moment is a segment's span in each.
function sameMoment(moments, from, seconds) {
  const distance = (moment) => Math.max(moment[from][0] - seconds, seconds - moment[from][1]);
  const nearest = moments.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  const [[first, last], [otherFirst, otherLast]] = [nearest[from], nearest[1 - from]];
  const share = Math.min(Math.max((seconds - first) / (last - first) || 0, 0), 1);
  return otherFirst + share * (otherLast - otherFirst);
}

on("play", "audio", (player) => {
  if (player.paused) return;
  for (const other of document.querySelectorAll("audio")) if (other !== player) other.pause();
  lastPlayed.set(player.closest(".listening"), player);
  player.closest("figure").classList.add("playing");
  drawPlayhead(player);
});
on("pause", "audio", (player) => {
  if (!player.paused) return;
  player.closest("figure").classList.remove("playing");
  if (player === leader && !player.ended) leader = null;
});
on("ended", "audio", (player) => {
  if (player !== leader) return;
  leader = null;
  start(playersOf(player)[1], 0);
});
on("click", ".in-turn", (button) => {
  [leader] = playersOf(button);
  start(leader, 0);
});
on("click", ".switch", (button) => {
  const [box, players] = [button.closest(".listening"), playersOf(button)];
  const from = Math.max(players.indexOf(lastPlayed.get(box)), 0);
  const seconds = players[from].ended ? 0 : players[from].currentTime;
  players[from].pause();
  start(players[1 - from], sameMoment(JSON.parse(box.dataset.moments), from, seconds));
});

on("click", ".lane a", (bar) => {
  const passage = document.getElementById(bar.getAttribute("href").slice(1));
  if (!passage.matches(".passage")) return;
  passage.open = true;
  const player = passage.querySelector("audio");
  if (player) start(player, 0);
});
on("toggle", ".passage:not([open])", (passage) => {
  for (const player of passage.querySelectorAll("audio")) player.pause();
});

const collator = new Intl.Collator(undefined, { numeric: true });
on("click", ".sortable th button", (button) => {
  const [heading, body] = [button.closest("th"), button.closest("table").tBodies[0]];
  const numeric = heading.classList.contains("number");
  const order = heading.getAttribute("aria-sort");
  const descending = order ? order === "ascending" : numeric;
  const cell = (row) => row.cells[heading.cellIndex];
  const compare = (a, b) =>
    numeric ? a.dataset.value - b.dataset.value : collator.compare(a.textContent, b.textContent);
  body.append(...[...body.rows].sort((a, b) => (descending ? -1 : 1) * compare(cell(a), cell(b))));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
});
