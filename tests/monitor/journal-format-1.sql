-- A journal of format 1, from three seconds of the simulated crusher.
PRAGMA application_id = 1296848724;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE alarm_states (
    machine TEXT, alarm TEXT, active INTEGER, unacknowledged INTEGER, shelved_until REAL, trips INTEGER,
    raised REAL, message TEXT, PRIMARY KEY (machine, alarm)
);
INSERT INTO "alarm_states" VALUES('m','iron',0,1,NULL,1,1.79877711808316731456e+09,'Iron detected');
CREATE TABLE alarms (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, machine TEXT NOT NULL, alarm TEXT NOT NULL,
    change TEXT NOT NULL, state TEXT NOT NULL, in_alarm INTEGER, priority TEXT, trips INTEGER,
    message TEXT, signal_s REAL, operator TEXT, note TEXT
);
INSERT INTO "alarms" VALUES(1798777118083,1.79877711808319950105e+09,'m','iron','raised','unacknowledged',1,'high',1,'Iron detected',2.0,NULL,NULL);
INSERT INTO "alarms" VALUES(1798777118087,1.79877711808781766888e+09,'m','iron','cleared','unacknowledged',1,'high',1,'Iron detected',NULL,NULL,NULL);
CREATE TABLE deliveries (output TEXT PRIMARY KEY, alarm_id INTEGER);
CREATE TABLE events (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, machine TEXT NOT NULL, alarm TEXT NOT NULL, label TEXT,
    file TEXT, signal_s REAL, start_s REAL, end_s REAL, peak REAL, clip_s REAL, clip_channels INTEGER,
    clip_bytes INTEGER, new_label TEXT, new_level REAL, new_start_s REAL, new_end_s REAL, operator TEXT
);
INSERT INTO "events" VALUES(1798777118084,1.79877711706694197652e+09,'m','iron','iron','by hand',2.0,1.0,3.0,0.999795,3.0,3,368736,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE files (
    machine TEXT, name BLOB, size INTEGER, modified_ns INTEGER, fingerprint TEXT, done_s REAL,
    finished INTEGER, PRIMARY KEY (machine, name)
) WITHOUT ROWID;
CREATE TABLE readings (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, machine TEXT NOT NULL, file TEXT, start_s REAL,
    end_s REAL, status TEXT, label TEXT, confidence REAL, level REAL, level_low REAL, level_high REAL,
    quality TEXT, state TEXT, smoothed_level REAL, trend REAL
);
INSERT INTO "readings" VALUES(1,1.79877711606694197649e+09,'m','by hand',0.0,1.0,'ok','coal',0.999948,NULL,NULL,NULL,'good','coal',NULL,5.2e-05);
INSERT INTO "readings" VALUES(2,1.79877711706694197652e+09,'m','by hand',1.0,2.0,'ok','iron',0.999835,NULL,NULL,NULL,'good','iron',NULL,0.972347);
INSERT INTO "readings" VALUES(3,1.79877711806694197656e+09,'m','by hand',2.0,3.0,'ok','iron',0.992484,NULL,NULL,NULL,'good','iron',NULL,0.999407);
CREATE INDEX readings_by_machine ON readings (machine, time);
COMMIT;
