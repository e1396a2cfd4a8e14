"""Carries workers' events through a store's log. It never looks inside an event."""
