"""Training: the recipe, one step of AdamW, the loop around it, scoring, and the files of a run."""
