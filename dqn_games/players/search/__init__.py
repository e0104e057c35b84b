"""Looking ahead by the rules: tree search, negamax and expectimax."""
