"""Scripts that run in a child process, where importing torch and DeepSpeed is allowed. See probe.py."""
