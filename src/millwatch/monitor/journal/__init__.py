"""The lasting record of readings, alarms and events: one SQLite file, and a folder of clips."""
