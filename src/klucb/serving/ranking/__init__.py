"""The ledger as the columns that a policy's rule reads. No rule lives here."""
