// The expectimax of players/search/expectimax.py: a level at a time, and as many new tiles deep as the budget allows.

// By name, what the agent learned to count as a move's reward. `dead` is whether the new tile ended the game.
const SHAPINGS = {
  score: (points) => points,
  log: (points) => Math.log2(1 + points),
  recipe: (points, dead) => (dead ? -20 : points + 1),
};

// Returns the value of each move; that of an illegal one means nothing. `qValues` is called at most `budget` times.
function expectimax(rules, root, qValues, budget, { discount, shaping, max_depth }) {
  return search([root], 0)[0];

  // For each board, the value of each move, or null for one that is not legal.
  function search(boards, depth) {
    const slides = boards.map((board) => rules.slides(board));
    const afterstates = depth < max_depth ? distinctAfterstates(slides) : null;
    if (!afterstates?.size) {
      return boards.map((board, n) => qValues(board, slides[n]).map((q, move) => (slides[n][move].legal ? q : null)));
    }
    const outcomes = [...afterstates.values()].flat();
    const below = search(outcomes.map((outcome) => outcome.board), depth + 1);
    outcomes.forEach((outcome, n) => {
      const values = below[n].filter((value) => value !== null);
      outcome.dead = !values.length;
      outcome.value = outcome.dead ? 0 : Math.max(...values);
    });
    return slides.map((ofBoard) => ofBoard.map((slide) => (slide.legal ? expected(slide, afterstates) : null)));
  }

  function expected({ board, points }, afterstates) {
    let sum = 0;
    for (const { chance, dead, value } of afterstates.get(keyOf(board))) {
      sum += chance * (SHAPINGS[shaping](points, dead) + discount * value);
    }
    return sum;
  }

  // Many paths lead to one afterstate, which is searched once. Returns each one's outcomes, or null past the budget.
  function distinctAfterstates(slides) {
    const afterstates = new Map();
    let leaves = 0;
    for (const { board, legal } of slides.flat()) {
      if (!legal || afterstates.has(keyOf(board))) continue;
      const free = emptyCells(board);
      leaves += 2 * free.length;
      if (leaves > budget) return null;
      const outcomes = free.flatMap((cell) => [
        { board: withTile(board, cell, 1), chance: TWOS / free.length },
        { board: withTile(board, cell, 2), chance: (1 - TWOS) / free.length },
      ]);
      afterstates.set(keyOf(board), outcomes);
    }
    return afterstates;
  }
}

const keyOf = (board) => String.fromCharCode(...board);

// As in games/twenty48/slides.py: while a board is late, halve all its tiles above the largest tile that it lacks.
function downgraded(board, { late, smallest_gap }) {
  const largest = Math.max(...board);
  const isLate = largest > late || (largest === late && board.includes(late - 1));
  let gap = largest - 1;
  while (board.includes(gap) && gap >= smallest_gap) gap--;
  if (!isLate || gap < smallest_gap) return board;
  return downgraded(board.map((exponent) => exponent - (exponent > gap)), { late, smallest_gap });
}
