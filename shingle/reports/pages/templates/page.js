"use strict";

function setUpListening(box) {
  const players = [...box.querySelectorAll("audio")];
  const status = box.querySelector("[role=status]");
  let current = players[0];
  let queued = null;
  // Pausing a player that is still starting rejects its promise, which is no fault.
  const start = (player, seconds) => {
    player.currentTime = seconds;
    player.play().catch((error) => {
      if (error.name !== "AbortError") status.textContent = error.message;
    });
  };

  for (const player of players) {
    const figure = player.closest("figure");
    const playhead = figure.querySelector("i");
    const draw = () => {
      playhead.hidden = false;
      playhead.style.left = `${(100 * player.currentTime) / player.duration}%`;
      if (!player.paused) requestAnimationFrame(draw);
    };
    player.addEventListener("play", () => {
      if (player.paused) return;
      for (const other of document.querySelectorAll("audio")) if (other !== player) other.pause();
      if (player === queued) queued = null;
      current = player;
      figure.classList.add("playing");
      draw();
    });
    player.addEventListener("pause", () => figure.classList.remove("playing"));
    player.addEventListener("ended", () => queued && start(queued, 0));
  }

  box.querySelector(".in-turn")?.addEventListener("click", () => {
    queued = players[1];
    start(players[0], 0);
  });
  // The excerpts span the same music, so equal shares of them are the same moment at any tempo.
  box.querySelector(".switch")?.addEventListener("click", () => {
    const from = current;
    current = players.find((player) => player !== from);
    from.pause();
    const share = from.ended ? 0 : from.currentTime / from.duration;
    start(current, share * current.duration || 0);
  });
}

function setUpSorting(table) {
  const headings = [...table.tHead.rows[0].cells];
  const collator = new Intl.Collator(undefined, { numeric: true });
  headings.forEach((heading, column) => {
    heading.querySelector("button").addEventListener("click", () => {
      const numeric = heading.classList.contains("number");
      const order = heading.getAttribute("aria-sort");
      const descending = order ? order === "ascending" : numeric;
      const compare = (a, b) =>
        numeric ? a.dataset.value - b.dataset.value : collator.compare(a.textContent, b.textContent);
      const rows = [...table.tBodies[0].rows];
      rows.sort((a, b) => (descending ? -1 : 1) * compare(a.cells[column], b.cells[column]));
      table.tBodies[0].append(...rows);
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    });
  });
}

document.querySelectorAll(".listening").forEach(setUpListening);
document.querySelectorAll("table.sortable").forEach(setUpSorting);
