"""Knowing before shipping: `freeze-ops inspect` and `freeze-ops verify`."""
