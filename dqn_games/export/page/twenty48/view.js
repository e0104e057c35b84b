// Draws 2048's board, bars and palette of tiles.

const ARROWS = ["↑", "→", "↓", "←"];
const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

class View {
  constructor({ side, counts_points }) {
    this.side = side;
    document.body.style.setProperty("--side", side);
    this.countsPoints = counts_points;
    this.caption = counts_points ? "Expected points from now on." : "A higher figure is better.";
    byId("unit").textContent = counts_points
      ? "It is the points that the agent expects to add to the score before the game ends. A guess below 0 is shown as 0."
      : "It is not a number of points, and it may be below 0: only compare it with the other three.";
    this.cells = Array.from({ length: side ** 2 }, (_, n) => {
      const cell = add(byId("board"), "div", "cell");
      const tile = add(cell, "button", "tile");
      const offers = add(cell, "div", "offers");
      for (const number of [2, 4]) {
        add(offers, "button", "", number).setAttribute("aria-label", `A new ${number} in ${this.placeOf(n)}`);
      }
      return { cell, tile, offers };
    });
    this.arrow = Object.assign(add(byId("board"), "span"), { id: "arrow" });
    this.arrow.setAttribute("aria-hidden", true);
    this.bars = []; // by move, but laid out as ← ↑ ↓ →
    for (const move of [3, 0, 2, 1]) {
      const bar = Object.assign(add(byId("bars"), "button", "bar"), { id: MOVES[move] });
      add(bar, "span", "arrow", ARROWS[move]);
      this.bars[move] = { bar, figure: add(bar, "span", "figure"), fill: add(add(bar, "span", "track"), "span") };
    }
    this.palette = Array.from({ length: LARGEST }, (_, exponent) => {
      const button = add(byId("palette"), "button", exponent && exponent < 7 ? "short" : "", tileOf(exponent) || "none");
      paint(button, exponent);
      if (!exponent) button.style.background = "var(--board)";
      return button;
    });
  }

  placeOf(cell) {
    return `row ${Math.floor(cell / this.side) + 1}, column ${(cell % this.side) + 1}`;
  }

  // Draws a moment. While the page waits to hear of the new tile, each empty cell offers a 2 and a 4.
  board({ board, phase, newest, chosen, wrong = [] }) {
    this.cells.forEach(({ cell, tile, offers }, n) => {
      const label = wrong[n] || String(tileOf(board[n]) || "");
      tile.textContent = label;
      tile.style.setProperty("--type", Math.min(0.44, 1.25 / label.length));
      tile.setAttribute("aria-label", `${capitalised(this.placeOf(n))}: ${label || "empty"}`);
      tile.tabIndex = n === chosen ? 0 : -1;
      paint(tile, board[n]);
      cell.classList.toggle("chosen", n === chosen);
      cell.classList.toggle("newest", n === newest);
      cell.classList.toggle("wrong", Boolean(wrong[n]));
      offers.hidden = phase !== "spawn" || board[n] > 0;
    });
  }

  // Slides each tile in from the cell that it came from, and then lets the new one grow.
  animate({ board, sources, newest }) {
    for (const animation of byId("board").getAnimations({ subtree: true })) animation.finish();
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return;
    this.cells.forEach(({ cell, tile }, n) => {
      if (n === newest) {
        tile.animate({ transform: ["scale(0)", "none"] }, { duration: 90, delay: sources ? 70 : 0, fill: "backwards" });
      } else if (sources && board[n] && sources[n] !== n) {
        const from = this.cells[sources[n]].cell;
        const shift = `translate(${from.offsetLeft - cell.offsetLeft}px, ${from.offsetTop - cell.offsetTop}px)`;
        tile.animate({ transform: [shift, "none"] }, { duration: 90, easing: "ease-out" });
      }
    });
  }

  // Marks a move on the board's edge and in the status, or with undefined, none.
  pointTo(move) {
    this.arrow.hidden = move === undefined;
    this.arrow.dataset.move = MOVES[move] ?? "";
    this.arrow.textContent = byId("turn").textContent = ARROWS[move] ?? "";
  }

  // A button for each move. With the agent's `answer`, each legal one has a figure and a bar.
  thoughts(legal, answer) {
    byId("caption").textContent = answer ? `${this.caption} ★: the best.` : "";
    const values = answer?.values.map((value) => (this.countsPoints ? Math.max(0, value) : value)); // no move loses points
    this.bars.forEach(({ bar, figure, fill }, move) => {
      const value = answer && legal.includes(move) ? values[move] : null;
      const best = values?.[answer.best];
      const share = value === null ? 0 : Math.max(0, 1 - (best - value) / (0.1 * Math.abs(best) + 1e-9));
      const isBest = value !== null && figureOf(value) === figureOf(best); // equal figures share the star
      figure.textContent = value === null ? "" : figureOf(value);
      fill.style.width = `${100 * share}%`;
      bar.classList.toggle("starred", isBest);
      bar.classList.toggle("marked", move === answer?.best);
      bar.setAttribute("aria-disabled", !legal.includes(move));
      bar.setAttribute("aria-label", `${capitalised(MOVES[move])} ${figure.textContent}${isBest ? ", the best" : ""}`);
    });
  }
}

const figureOf = (value) => (Math.abs(value) < 100 ? value.toFixed(2) : grouped(Math.round(value))).replace("-", "−");

// The window's colours: pale blue to deep blue up to 64, then pale yellow to deep orange.
function paint({ style }, exponent) {
  const mix = (from, to, share) => `rgb(${from.map((part, n) => Math.round(part + (to[n] - part) * share))})`;
  const blue = mix([226, 236, 246], [0, 114, 178], (exponent - 1) / 5);
  const orange = mix([244, 228, 120], [213, 94, 0], Math.min(1, (exponent - 7) / 6));
  style.background = !exponent ? "none" : exponent <= 6 ? blue : orange;
  style.color = [0, 6].includes(exponent) ? "#fff" : "var(--hole)";
}
