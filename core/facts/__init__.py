"""Facts on two clocks: when each was true, and when it was believed."""
