"""pyproject.toml, the environment and flags, read into one Settings value."""
