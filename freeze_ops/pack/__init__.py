"""The pack: the only thing that passes from the build side to the run side."""
