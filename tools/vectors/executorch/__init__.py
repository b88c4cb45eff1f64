"""Exports made with ExecuTorch, and what outside oracles compute from them."""
