"""How a rule's winner is found quickly. docs/searches.md has the proofs."""
