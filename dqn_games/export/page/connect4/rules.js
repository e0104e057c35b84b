// Connect Four. Cells run from the top left: 0 is empty, 1 the first player and 2 the second. A move is a column from 0.

class Position {
  constructor(configuration, moves = [], cells = new Int8Array(configuration.rows * configuration.columns), last = -1) {
    Object.assign(this, { configuration, moves, cells, last }); // `last` is the cell of the newest disc
    this.mover = 1 + (moves.length % 2);
    this.lines = last < 0 ? [] : this.winningLines();
    this.line = this.lines.flat(); // all their cells
    this.winner = this.line.length ? cells[last] : 0;
    this.legal = this.winner ? [] : [...Array(configuration.columns).keys()].filter((column) => !cells[column]);
    this.over = !this.legal.length;
  }

  static after(configuration, moves) {
    return moves.reduce((position, column) => position.play(column), new Position(configuration));
  }

  play(column) {
    const cells = this.cells.slice();
    let cell = column;
    while (cells[cell + this.configuration.columns] === 0) cell += this.configuration.columns;
    cells[cell] = this.mover;
    return new Position(this.configuration, [...this.moves, column], cells, cell);
  }

  winningLines() {
    const { cells, last, configuration: { columns, inarow } } = this;
    return [[0, 1], [1, 0], [1, 1], [1, -1]].flatMap(([down, right]) => {
      const line = [last];
      for (const sign of [1, -1]) {
        for (let n = sign; ; n += sign) {
          const [cell, column] = [last + n * (down * columns + right), (last % columns) + n * right];
          if (column < 0 || column >= columns || cells[cell] !== cells[last]) break;
          line.push(cell);
        }
      }
      return line.length >= inarow ? [line] : [];
    });
  }

  // The same game, so many discs ago.
  earlier(plies) {
    return Position.after(this.configuration, this.moves.slice(0, this.moves.length - plies));
  }

  // Columns from 1, as dqn-analyze takes them.
  get text() {
    return this.moves.map((column) => column + 1).join(this.configuration.columns > 9 ? "," : "");
  }

  // The position that `text` reaches before any fault in it, and that fault in words.
  static read(configuration, text) {
    let position = new Position(configuration);
    for (const word of text.match(configuration.columns > 9 ? /[^\s,]+/g : /[^\s,]/gu) ?? []) {
      const column = Number(word) - 1;
      if (!position.legal.includes(column)) {
        const exists = Number.isInteger(column) && column >= 0 && column < configuration.columns;
        const why = position.over ? "the game is over" : exists ? "that column is full" : "there is no such column";
        const fault = `Move ${position.moves.length + 1} in the address is ${word.slice(0, 9)}, but ${why}.`;
        return { position, fault };
      }
      position = position.play(column);
    }
    return { position, fault: "" };
  }
}
