"""2048: rules, the agent's frame, encoders and baselines."""
