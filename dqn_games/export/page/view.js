// Draws the page. Words reach it only as `textContent`, so none can become markup.

const byId = (id) => document.getElementById(id);

function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

class View {
  constructor({ configuration: { rows, columns, inarow }, name, steps, levels }) {
    document.title = `Connect Four against ${name}`;
    byId("name").textContent = name;
    byId("steps").textContent = `${steps.toLocaleString("en")} moves`;
    byId("inarow").textContent = inarow;
    byId("keys").textContent = Math.min(columns, 9);
    document.body.style.setProperty("--rows", rows);
    document.body.style.setProperty("--columns", columns);
    for (const level of Object.keys(levels)) {
      const label = add(byId("levels"), "label");
      Object.assign(add(label, "input"), { type: "radio", name: "level", value: level });
      add(label, "span", "", level[0].toUpperCase() + level.slice(1));
    }
    this.columns = Array.from({ length: columns }, (_, column) => {
      const button = add(byId("board"), "button", "column");
      for (let row = 0; row < rows; row++) add(add(button, "span", "cell"), "span").style.setProperty("--row", row);
      add(button, "span", "number", column + 1);
      return button;
    });
    this.bars = this.columns.map(() => {
      const bar = Object.assign(add(byId("bars"), "div", "bar"), { role: "listitem" });
      return { bar, name: add(bar, "span", "unseen"), figure: add(bar, "span"), fill: add(add(bar, "div"), "div") };
    });
  }

  // `seat` is the visitor's disc. `hint` is a column, or undefined.
  board(position, seat, hint) {
    const yours = !position.over && position.mover === seat;
    document.body.dataset.turn = position.over ? "over" : yours ? "you" : "agent";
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
        disc.classList.toggle("answer", owner === 3 - seat);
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

  say(headline, detail) {
    for (const [id, text] of Object.entries({ headline, detail })) {
      if (byId(id).textContent !== text) byId(id).textContent = text; // a screen reader repeats any change
    }
  }

  // The network's view of one position, in which the column `marked` stands out. With no `answer`, nothing.
  thoughts(caption, position, answer, marked) {
    byId("caption").textContent = caption;
    this.bars.forEach(({ bar, name, figure, fill }, column) => {
      const q = answer && position.legal.includes(column) ? answer.q[column] : null;
      const share = Math.min(Math.max(q ?? 0, -1), 1);
      bar.classList.toggle("marked", column === marked);
      bar.dataset.grade = q === null ? "none" : share > 0.15 ? "good" : share < -0.15 ? "bad" : "even";
      name.textContent = `Column ${column + 1}: `;
      figure.textContent = q === null ? "" : q.toFixed(2).replace(/^-(0\.00$)?/, (_, zero) => zero ?? "−");
      fill.style.top = `${50 - 50 * Math.max(share, 0)}%`;
      fill.style.height = `${50 * Math.abs(share)}%`;
    });
    if (answer?.pixels) {
      const canvas = byId("pixels");
      const image = new ImageData(canvas.width, canvas.height);
      answer.pixels.forEach((gray, i) => image.data.set([gray, gray, gray, 255], 4 * i));
      canvas.getContext("2d").putImageData(image, 0, 0);
      byId("sight").hidden = false;
    }
  }
}
