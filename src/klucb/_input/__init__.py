"""The one place where what users pass is read: numbers, columns and files."""
