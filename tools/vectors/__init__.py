"""Test vectors for bittrue, with expected values from an outside oracle."""
