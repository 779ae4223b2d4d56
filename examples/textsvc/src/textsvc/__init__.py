"""Sort short texts by topic."""
