"""Device adapters: commands that run a case on a real runtime."""
