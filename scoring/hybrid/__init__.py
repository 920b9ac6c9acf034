"""The learned `hybrid` model: gather evidence, shortlist, describe, and rank."""
