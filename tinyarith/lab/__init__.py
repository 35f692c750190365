"""The lab: analyses of trained models, the studies, and the page for a browser."""
