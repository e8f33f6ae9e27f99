"""The journal's tables, as the steps that lead from an empty file to each format.

A new journal takes the same steps as an old one, so the two cannot differ. A released step is never changed.
"""

import sqlite3

APPLICATION_ID = 0x4D4C5754

FORMAT_1 = """
CREATE TABLE readings (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, machine TEXT NOT NULL, file TEXT, start_s REAL,
    end_s REAL, status TEXT, label TEXT, confidence REAL, level REAL, level_low REAL, level_high REAL,
    quality TEXT, state TEXT, smoothed_level REAL, trend REAL
);
CREATE INDEX readings_by_machine ON readings (machine, time);
CREATE TABLE alarms (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, machine TEXT NOT NULL, alarm TEXT NOT NULL,
    change TEXT NOT NULL, state TEXT NOT NULL, in_alarm INTEGER, priority TEXT, trips INTEGER,
    message TEXT, signal_s REAL, operator TEXT, note TEXT
);
CREATE TABLE alarm_states (
    machine TEXT, alarm TEXT, active INTEGER, unacknowledged INTEGER, shelved_until REAL, trips INTEGER,
    raised REAL, message TEXT, PRIMARY KEY (machine, alarm)
);
CREATE TABLE events (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, machine TEXT NOT NULL, alarm TEXT NOT NULL, label TEXT,
    file TEXT, signal_s REAL, start_s REAL, end_s REAL, peak REAL, clip_s REAL, clip_channels INTEGER,
    clip_bytes INTEGER, new_label TEXT, new_level REAL, new_start_s REAL, new_end_s REAL, operator TEXT
);
CREATE TABLE files (
    machine TEXT, name BLOB, size INTEGER, modified_ns INTEGER, fingerprint TEXT, done_s REAL,
    finished INTEGER, PRIMARY KEY (machine, name)
) WITHOUT ROWID;
CREATE TABLE deliveries (output TEXT PRIMARY KEY, alarm_id INTEGER);
"""
FORMAT_1_OPTIONAL = """
CREATE TABLE IF NOT EXISTS states (machine TEXT, number INTEGER, state TEXT, PRIMARY KEY (machine, number));
CREATE TABLE IF NOT EXISTS running (event INTEGER PRIMARY KEY, start_s REAL, end_s REAL, label TEXT);
CREATE TABLE IF NOT EXISTS trends (machine TEXT PRIMARY KEY, quantity TEXT, after_id INTEGER);
CREATE TRIGGER IF NOT EXISTS forget_running AFTER DELETE ON events
BEGIN DELETE FROM running WHERE event = old.id; END;
"""

# No statement here may rewrite or scan `readings`. It holds gigabytes, and no machine is watched until the upgrade
# ends.
_FORMAT_2 = """
ALTER TABLE readings ADD COLUMN novelty REAL;
ALTER TABLE readings ADD COLUMN reason TEXT;
ALTER TABLE readings ADD COLUMN rpm REAL;
ALTER TABLE readings ADD COLUMN toe_deg REAL;
ALTER TABLE readings ADD COLUMN shoulder_deg REAL;
ALTER TABLE readings ADD COLUMN impact_deg REAL;
ALTER TABLE readings ADD COLUMN liner_impacts REAL;

ALTER TABLE files ADD COLUMN n_times INTEGER NOT NULL DEFAULT 0;
ALTER TABLE files ADD COLUMN checksum INTEGER;
ALTER TABLE files ADD COLUMN start_s REAL;
ALTER TABLE files ADD COLUMN origin INTEGER NOT NULL DEFAULT 0;

ALTER TABLE alarm_states ADD COLUMN shelved_at REAL;
ALTER TABLE alarm_states ADD COLUMN shelved_by TEXT;
ALTER TABLE alarm_states ADD COLUMN shelf_note TEXT;

-- See clip_files.py. The next start registers any clip that format 1 left unregistered.
ALTER TABLE events ADD COLUMN clip_state TEXT;
UPDATE events SET clip_state = 'recording' WHERE clip_s IS NULL;
CREATE TABLE clip_parts (
    event INTEGER, first INTEGER, rate_hz REAL, channels INTEGER, samples BLOB, PRIMARY KEY (event, first)
);
CREATE TRIGGER forget_clip_parts AFTER DELETE ON events BEGIN DELETE FROM clip_parts WHERE event = old.id; END;

-- See summaries.py. `trends` now has a row for each change of a machine's quantity.
ALTER TABLE trends RENAME TO last_trends;
CREATE TABLE trends (id INTEGER PRIMARY KEY, machine TEXT, quantity TEXT, after_id INTEGER);
CREATE INDEX trends_by_machine ON trends (machine, after_id);
INSERT INTO trends SELECT NULL, machine, quantity, after_id FROM last_trends;
DROP TABLE last_trends;
CREATE TABLE summaries (
    step_s INTEGER, trend INTEGER, step INTEGER, state TEXT, windows INTEGER, doubtful INTEGER,
    unfamiliar INTEGER, degraded INTEGER, faulty INTEGER, valued INTEGER, total REAL, low REAL, high REAL,
    PRIMARY KEY (step_s, trend, step, state)
) WITHOUT ROWID;
CREATE TABLE summarised (up_to_id INTEGER);
INSERT INTO summarised VALUES (0);
CREATE TABLE horizons (step_s INTEGER PRIMARY KEY, time REAL);

-- A label's revision counts its changes, so that one reviewer does not overwrite another unseen.
ALTER TABLE events ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN labelled_at REAL;
-- A label that reaches to the end of what has been recorded of its event grows with the recording.
CREATE TRIGGER grow_label AFTER UPDATE OF end_s, clip_s ON events
WHEN abs(new.new_end_s - min(old.end_s, old.clip_s)) < 1e-3
BEGIN UPDATE events SET new_end_s = max(new_end_s, min(end_s, clip_s)) WHERE id = new.id; END;

-- See outputs/model_notes.py.
CREATE TABLE models (id INTEGER PRIMARY KEY, machine TEXT, since REAL, version TEXT, facts TEXT);

-- See ages.py. Format 1 kept no running time, so the times of its rows stand in, counted back from the newest.
CREATE TABLE ages (name TEXT, running_s REAL, value, PRIMARY KEY (name, running_s)) WITHOUT ROWID;
WITH RECURSIVE ends (first, last) AS (SELECT (SELECT min(id) FROM readings), (SELECT max(id) FROM readings)),
    parts (part) AS (VALUES (0) UNION ALL SELECT part + 1 FROM parts WHERE part < 500),
    sample (name, id, time) AS (
        SELECT 'readings', id, time FROM readings
        WHERE id IN (SELECT first + (last - first) * part / 500 FROM ends, parts)
        UNION ALL SELECT 'alarms', id, time FROM alarms
    ),
    rising AS (SELECT name, id, max(time) OVER (PARTITION BY name ORDER BY id) AS time FROM sample)
INSERT INTO ages SELECT name, max(time) - (SELECT max(time) FROM sample), max(id)
FROM rising GROUP BY name, CAST(time / 3600 AS INTEGER);
"""

_STEPS = (FORMAT_1, FORMAT_1_OPTIONAL + _FORMAT_2)
FORMAT_VERSION = len(_STEPS)


def upgrade(connection: sqlite3.Connection, version: int) -> None:
    """Bring a journal from `version`, 0 for an empty file, to the present format.

    It is one transaction, with the version in it: a kill or a full disk leaves the old format whole.
    """
    if version < FORMAT_VERSION:
        marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
        connection.executescript(f"BEGIN IMMEDIATE; {''.join(_STEPS[version:])} {marks} COMMIT;")
