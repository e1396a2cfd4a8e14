"""Priors, segments and scores: what changes the columns before a rule sees them."""
