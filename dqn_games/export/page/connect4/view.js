// Draws Connect Four's board and bars.

const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

class View {
  constructor({ configuration: { rows, columns, inarow }, levels }) {
    byId("rule").textContent = `Line up ${inarow} discs to win.`;
    byId("keys").textContent = Math.min(columns, 9);
    document.body.style.setProperty("--rows", rows);
    document.body.style.setProperty("--columns", columns);
    for (const level of Object.keys(levels)) {
      const label = add(byId("levels"), "label");
      Object.assign(add(label, "input"), { type: "radio", name: "level", value: level });
      add(label, "span", "", capitalised(level));
    }
    this.columns = Array.from({ length: columns }, (_, column) => {
      const button = add(byId("board"), "button", "column");
      for (let row = 0; row < rows; row++) add(add(button, "span", "cell"), "span").style.setProperty("--row", row);
      add(button, "span", "number", column + 1);
      return button;
    });
    this.bars = this.columns.map(() => {
      const bar = add(byId("bars"), "div", "bar");
      bar.setAttribute("role", "listitem");
      const name = add(bar, "span", "unseen");
      return { bar, name, figure: add(bar, "span", "figure"), fill: add(add(bar, "div"), "div") };
    });
  }

  // `seat` is the visitor's disc. `hint` is a column, or undefined.
  board(position, seat, hint) {
    const yours = !position.over && position.mover === seat;
    byId("turn").className = `disc of-${position.over ? position.winner : position.mover}`;
    byId("moves").textContent = position.text || "none yet";
    byId("board").classList.toggle("won", position.winner > 0);
    this.columns.forEach((button, column) => {
      const open = yours && position.legal.includes(column);
      const owners = [];
      button.querySelectorAll(".cell > span").forEach((disc, row) => {
        const cell = row * this.columns.length + column;
        const owner = position.cells[cell];
        const landing = open && !owner && position.cells[cell + this.columns.length] !== 0;
        disc.className = owner ? `disc placed of-${owner}` : landing ? `disc ghost of-${seat}` : "";
        disc.classList.toggle("last", cell === position.last);
        disc.classList.toggle("winning", position.line.includes(cell));
        if (owner) owners.unshift(owner === seat ? "you" : "agent");
      });
      button.classList.toggle("hinted", column === hint);
      button.setAttribute("aria-disabled", !open);
      const contents = owners.length ? `from the bottom: ${owners.join(", ")}` : "empty";
      button.setAttribute("aria-label", `Column ${column + 1}, ${position.cells[column] ? "full, " : ""}${contents}`);
    });
  }

  // The agent's `answer` about a position, as a bar for each legal move. With no answer, the bars are empty.
  thoughts(caption, position, answer) {
    byId("caption").textContent = caption;
    byId("legend").style.opacity = answer ? 1 : 0;
    this.bars.forEach(({ bar, name, figure, fill }, column) => {
      const value = answer && position.legal.includes(column) ? answer.values[column] : null;
      const share = Math.min(Math.max(value ?? 0, -1), 1);
      const isBest = column === answer?.best;
      bar.classList.toggle("marked", isBest);
      bar.classList.toggle("below", share < 0);
      bar.dataset.grade = value === null ? "none" : share > 0.15 ? "good" : share < -0.15 ? "bad" : "even";
      name.textContent = value === null ? "" : `Column ${column + 1}${isBest ? ", the best" : ""}: `;
      figure.replaceChildren();
      if (value !== null) writeFigure(figure, value, answer.proofs[column]);
      fill.style.top = `${50 - 50 * Math.max(share, 0)}%`;
      fill.style.height = `${50 * Math.abs(share)}%`;
    });
    showPixels(answer?.pixels);
  }
}

// A certain result is a word. A number's leading zero stands apart, so that a narrow column can hide it.
function writeFigure(figure, value, proof) {
  if (typeof proof === "number") return figure.append(["loss", "draw", "win"][proof + 1]);
  const digits = Math.abs(value).toFixed(Math.abs(value) < 0.995 ? 2 : 1);
  if (value < 0 && digits !== "0.00") figure.append("−");
  if (digits.startsWith("0")) add(figure, "span", "zero", "0");
  figure.append(digits.replace(/^0/, ""));
}
