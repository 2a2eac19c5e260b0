"""Capturing commands: from a shell's prompt, and by running them."""
