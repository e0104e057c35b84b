"""Configs, the parts built from them, and the run folder."""
