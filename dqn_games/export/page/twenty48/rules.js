// 2048. A board is an array of exponents, row by row from the top left: 0 is empty, and k is the tile 2**k.

const MOVES = ["up", "right", "down", "left"];
const LARGEST = 16; // two tiles of 65,536 do not merge
const TWOS = 0.9; // the share of new tiles that are a 2

const tileOf = (exponent) => (exponent ? 2 ** exponent : 0);

class Rules {
  constructor(side) {
    this.side = side;
    const range = [...Array(side).keys()];
    const columns = range.map((column) => range.map((row) => row * side + column));
    const rows = range.map((row) => range.map((column) => row * side + column));
    const backward = (lines) => lines.map((line) => [...line].reverse());
    this.lines = [columns, backward(rows), backward(columns), rows]; // by move; each begins at the wall moved toward
  }

  empty() {
    return Array(this.side ** 2).fill(0);
  }

  start(random) {
    const first = this.spawn(this.empty(), random(), random());
    return this.spawn(first.board, random(), random()).board;
  }

  // The board before chance, the points gained, whether anything moved, and the cell that each tile came from.
  slide(before, move) {
    const board = this.empty();
    const sources = this.empty();
    let points = 0;
    for (const line of this.lines[move]) {
      let filled = 0;
      let mergeable = 0; // the last tile put down, unless it has merged already
      for (const cell of line) {
        const exponent = before[cell];
        if (!exponent) continue;
        if (exponent === mergeable && exponent < LARGEST) {
          board[line[filled - 1]] = exponent + 1;
          points += tileOf(exponent + 1);
          mergeable = 0;
        } else {
          board[line[filled++]] = exponent;
          mergeable = exponent;
        }
        sources[line[filled - 1]] = cell;
      }
    }
    return { board, points, sources, legal: board.some((exponent, cell) => exponent !== before[cell]) };
  }

  slides(board) {
    return MOVES.map((_, move) => this.slide(board, move));
  }

  legal(board) {
    return [0, 1, 2, 3].filter((move) => this.slide(board, move).legal);
  }

  // Two numbers from 0 to 1 choose the new tile's cell, and whether it is a 2 or a 4.
  spawn(board, whereDraw, tileDraw) {
    const free = emptyCells(board);
    const cell = free[Math.floor(whereDraw * free.length)];
    return { board: withTile(board, cell, tileDraw < TWOS ? 1 : 2), cell };
  }
}

const emptyCells = (board) => [...board.keys()].filter((cell) => !board[cell]);

function withTile(board, cell, exponent) {
  const changed = board.slice();
  changed[cell] = exponent;
  return changed;
}

// The exponent of a tile as it is written, or -1 if there is no such tile. A dot or a dash is an empty cell.
function exponentOf(word) {
  if (/^(0|[._-])$/.test(word)) return 0;
  const exponent = /^\d+$/.test(word) ? Math.log2(Number(word)) : -1;
  return Number.isInteger(exponent) && exponent >= 1 && exponent <= LARGEST ? exponent : -1;
}

const SEPARATOR = /[\s,;/|[\]()]/; // any run of these stands between two tiles

// A board as dqn-play's --board takes it, or else what is wrong with the text.
function readBoard(text, side) {
  const words = text.split(SEPARATOR).filter(Boolean);
  const wrong = words.find((word) => exponentOf(word) < 0);
  if (wrong) return { fault: `there is no tile ${wrong.slice(0, 9)}` };
  if (words.length !== side ** 2) return { fault: `it has ${words.length} numbers, not ${side ** 2}` };
  return { board: words.map(exponentOf) };
}
