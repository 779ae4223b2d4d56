"""`freeze-ops trace`: run.py starts the app, and the rest runs inside each of its Python processes."""
