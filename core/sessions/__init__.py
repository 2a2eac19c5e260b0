"""An agent's working life: its session, what it was shown, its checkpoints and handoffs."""
