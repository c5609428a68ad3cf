"""Files and frames to histories."""
