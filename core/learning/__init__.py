"""Learning from past sessions: what the person typed, and the evidence for a proposal."""
