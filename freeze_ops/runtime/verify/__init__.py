"""The part of `freeze-ops verify` that runs inside a bundle."""
