// The PUCT of players/search/tree.py, one walk at a time. A node is a list of edges, valued from its mover's side.

// Evaluates at most `budget` positions, and stops at `deadline`. Returns the edge to play, and all of the root's.
function search(position, qValues, budget, deadline, constants) {
  const root = expand(position);
  let spent = 1;
  for (; spent < budget && !decidingEdge(root) && performance.now() < deadline; spent++) walk(root);
  const proven = bestProof(root);
  const unproven = root.filter((edge) => edge.proof === null);
  const most = Math.max(...unproven.map((edge) => edge.visits));
  const open = greatest(unproven.filter((edge) => 4 * edge.visits >= most), (edge) => edge.value);
  const chosen = !open || (proven && proven.proof >= Math.min(Math.max(open.value, -0.999), 1)) ? proven : open;
  return { chosen, edges: root, spent };

  function expand(position) {
    const q = qValues(position);
    const edges = position.legal.map((column) => {
      const after = position.play(column);
      const proof = after.over ? Math.sign(after.winner) : null;
      const value = proof ?? Math.min(Math.max(q[column], -1), 1);
      return { column, after, proof, value, visits: 1, plies: 1, prior: 0, child: null };
    });
    const weights = edges.map((edge) => Math.exp(edge.value / constants.prior_temperature));
    const total = weights.reduce((sum, weight) => sum + weight);
    edges.forEach((edge, n) => (edge.prior = weights[n] / total));
    return edges;
  }

  // Down to a new position and back. Returns what the walk says that the node is worth.
  function walk(node) {
    const edge = mostPromising(node);
    let value = edge.proof ?? -(edge.child ? walk(edge.child) : bestValue((edge.child = expand(edge.after))));
    edge.visits++;
    edge.value += (value - edge.value) / edge.visits;
    const proving = edge.child && decidingEdge(edge.child);
    if (proving) {
      edge.proof = edge.value = value = -proving.proof;
      edge.plies = proving.plies + 1;
    }
    return value + bestValue(node) - edge.value; // exploring a worse move must not count against the position
  }

  function mostPromising(node) {
    const bonus = constants.exploration * Math.sqrt(node.reduce((sum, edge) => sum + edge.visits, 0));
    const worthAWalk = node.filter((edge) => edge.proof === null || (edge.proof > -1 && node !== root));
    return greatest(worthAWalk, (edge) => edge.value + (bonus * edge.prior) / edge.visits);
  }
}

// The edge that proves a node's value, if there is one.
function decidingEdge(node) {
  const best = bestProof(node);
  return best && (best.proof === 1 || node.every((edge) => edge.proof !== null)) ? best : null;
}

// Wins are hurried, and losses put off.
const bestProof = (node) => greatest(node.filter((edge) => edge.proof !== null), (edge) => edge.proof / edge.plies);
const bestValue = (node) => Math.max(...node.map((edge) => edge.value));
