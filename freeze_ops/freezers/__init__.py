"""Front ends. Each only places a Pack and starts the runtime; plan.py says what else, once for all of them."""
