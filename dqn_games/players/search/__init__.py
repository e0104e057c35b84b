"""This package looks ahead by the rules, with tree search, negamax and expectimax."""
