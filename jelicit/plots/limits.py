"""How much one figure holds."""

MAX_EXPERTS = 200
MAX_CATEGORY_PANELS = 30
MAX_STUDY_PANELS = 12
MOST_STYLES = 24  # curves that can all look different
