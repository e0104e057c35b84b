"""This package looks ahead by the rules, with tree search and expectimax."""
