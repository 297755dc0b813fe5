"""An export's folder."""
