"""Connect Four: rules, the agent's frame, encoders and baselines."""
