"""What the workflow's jobs share: their code's digest, their folders and their messages."""
