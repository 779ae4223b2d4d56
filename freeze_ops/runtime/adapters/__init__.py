"""The run-time patches, one module a library. Each holds every private name of that library that we use."""
