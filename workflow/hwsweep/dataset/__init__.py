"""From executions to summaries, signatures and labels."""
