"""Clinical rules: analytes, charts, episodes and their wording. Nothing here does I/O."""
