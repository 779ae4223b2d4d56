"""What packages do before they call the loader, made to work with no toolchain and nowhere to write."""
