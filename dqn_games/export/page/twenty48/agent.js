// Answers the page's questions about 2048, inside the worker.

function agentOf(agent) {
  const rules = new Rules(agent.side);
  const qOf = Q_FUNCTIONS[agent.kind](agent);
  const see = agent.sight && compile(agent.sight, {}, [agent.side, agent.side]);
  const recent = { boards: 0, seconds: 0 }; // tells how fast this device is

  function qValues(board, slides) {
    recent.boards++;
    return qOf(board, slides);
  }

  // `q` is the agent's own, and `values` are what `best` was chosen by. A slow device searches less, not for longer.
  return ({ board, budget = 0, seconds = Infinity }) => {
    const start = performance.now();
    const q = qValues(board, rules.slides(board));
    let values = q;
    if (budget) {
      const affordable = (seconds * recent.boards) / (recent.seconds + (performance.now() - start) / 1000 + 1e-4);
      const root = downgraded(board, agent.search);
      values = expectimax(rules, root, qValues, Math.min(budget, affordable), agent.search);
    }
    recent.seconds = 0.9 * (recent.seconds + (performance.now() - start) / 1000);
    recent.boards *= 0.9;
    const best = greatest(rules.legal(board), (move) => values[move]);
    return { q, values, best, pixels: see && see(board.map(tileOf)) };
  };
}

// By the agent's kind, makes a function from a board and its four slides to the four Q-values.
const Q_FUNCTIONS = {
  network(agent) {
    const network = networkOf(agent);
    return (board) => [...network(board)];
  },
  table({ tables: [table] }) {
    const entry = sparseTable(table);
    return (board) => {
      const row = board.reduceRight((sum, exponent) => sum * (LARGEST + 1) + exponent, 0);
      return MOVES.map((_, move) => entry(row * MOVES.length + move));
    };
  },
  afterstate_network(agent) {
    const network = networkOf(agent);
    return afterstateQ((board) => network(greatestImage(board, agent.views))[0]);
  },
  tuples({ tables, tuples, views }) {
    const entries = tables.map(sparseTable);
    const placements = tuples.map((cells) => views.map((view) => cells.map((cell) => view[cell])));
    return afterstateQ((board) => {
      let sum = 0;
      for (let n = 0; n < entries.length; n++) {
        for (const cells of placements[n]) {
          let index = 0;
          for (let k = 0; k < cells.length; k++) index = (index << 4) | Math.min(board[cells[k]], 15);
          sum += entries[n](index);
        }
      }
      return sum;
    });
  },
};

// A move is worth its points, and the value of the board that it leaves before the new tile.
const afterstateQ = (valueOf) => (_, slides) => slides.map(({ board, points }) => points + valueOf(board));

function networkOf({ steps, weights, side }) {
  const run = compile(steps, weights, [side, side]);
  return (board) => run(board.map(tileOf));
}

// Of a board's turned and mirrored images, the last in dictionary order. A network of afterstates learned from that one.
function greatestImage(board, views) {
  return greatest(views.map((view) => view.map((cell) => board[cell])), keyOf);
}

// Returns a function from an entry's number to its value. Tables are mostly zeros, so they stay as they are stored:
// a bit for each entry, and the values of those whose bit is set. Counting the set bits before one finds its value.
function sparseTable({ present: { data }, values: { data: values } }) {
  const words = new Int32Array(data.buffer, data.byteOffset, data.length);
  const setBefore = new Int32Array(words.length);
  for (let n = 1; n < words.length; n++) setBefore[n] = setBefore[n - 1] + countBits(words[n - 1]);
  return (entry) => {
    const word = words[entry >> 5];
    const bit = 1 << (entry & 31);
    return word & bit ? values[setBefore[entry >> 5] + countBits(word & ~-bit)] : 0; // `~-bit` is the lower bits
  };
}

// Adds the bits up in pairs, then in fours, then in bytes.
function countBits(word) {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const fours = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((fours + (fours >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}
