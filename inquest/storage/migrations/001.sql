-- Times are seconds since the epoch. Documents are JSON.

CREATE TABLE investigations (
    id TEXT PRIMARY KEY,
    request TEXT UNIQUE,
    workflow TEXT NOT NULL,
    channel TEXT NOT NULL,
    thread TEXT NOT NULL,
    private INTEGER NOT NULL,
    alert TEXT NOT NULL,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    status TEXT NOT NULL,
    description TEXT NOT NULL,
    outcome TEXT NOT NULL,
    summary TEXT NOT NULL,
    prompt INTEGER,
    deadline REAL,
    unread INTEGER NOT NULL
);
CREATE INDEX investigations_by_thread ON investigations (channel, thread);
CREATE INDEX investigations_by_alert ON investigations (alert) WHERE alert != '';

CREATE TABLE states (
    investigation TEXT PRIMARY KEY REFERENCES investigations ON DELETE CASCADE,
    document TEXT NOT NULL
);

CREATE TABLE contexts (
    investigation TEXT NOT NULL REFERENCES investigations ON DELETE CASCADE,
    id TEXT NOT NULL,
    document TEXT NOT NULL,
    UNIQUE (investigation, id)
);

CREATE TABLE snapshots (
    investigation TEXT NOT NULL REFERENCES investigations ON DELETE CASCADE,
    snapshot TEXT NOT NULL,
    PRIMARY KEY (investigation, snapshot)
) WITHOUT ROWID;

CREATE TABLE leases (
    investigation TEXT PRIMARY KEY REFERENCES investigations ON DELETE CASCADE,
    holder TEXT NOT NULL,
    expires REAL NOT NULL
);

CREATE TABLE outbox (
    number INTEGER PRIMARY KEY,
    investigation TEXT NOT NULL REFERENCES investigations ON DELETE CASCADE,
    key TEXT NOT NULL,
    prompt INTEGER,
    status TEXT NOT NULL DEFAULT 'pending',
    attempts INTEGER NOT NULL DEFAULT 0,
    receipt TEXT,
    document TEXT NOT NULL,
    UNIQUE (investigation, key)
);
CREATE INDEX outbox_pending ON outbox (investigation) WHERE status = 'pending';
CREATE INDEX outbox_by_receipt ON outbox (receipt);

CREATE TABLE claims (key TEXT PRIMARY KEY, at REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX claims_by_time ON claims (at);

CREATE TABLE todos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    investigation TEXT NOT NULL REFERENCES investigations ON DELETE CASCADE,
    text TEXT NOT NULL,
    closed_by TEXT,
    UNIQUE (investigation, text)
);

-- What a purged investigation cost stays for a while, as a row without one, so that the daily cap still holds.
CREATE TABLE audit (
    investigation TEXT REFERENCES investigations ON DELETE CASCADE,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    by TEXT NOT NULL,
    dollars REAL NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX audit_by_investigation ON audit (investigation);
CREATE INDEX audit_spending ON audit (at, dollars) WHERE dollars > 0;

-- A runbook's passage has no investigation.
CREATE TABLE memories (
    id INTEGER PRIMARY KEY,
    investigation TEXT UNIQUE REFERENCES investigations ON DELETE CASCADE,
    weight REAL NOT NULL,
    words TEXT NOT NULL,
    document TEXT NOT NULL
);
CREATE VIRTUAL TABLE memory_index USING fts5 (words, content=memories, content_rowid=id, tokenize='porter unicode61');
CREATE TRIGGER memory_added AFTER INSERT ON memories BEGIN
    INSERT INTO memory_index (rowid, words) VALUES (new.id, new.words);
END;
CREATE TRIGGER memory_removed AFTER DELETE ON memories BEGIN
    INSERT INTO memory_index (memory_index, rowid, words) VALUES ('delete', old.id, old.words);
END;
