"""Files of prompts and completions. Each kind of file becomes records, and `names.py` picks two of their fields."""
