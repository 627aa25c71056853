-- One row. Every writer locks it, which keeps positions gapless and in commit order.
CREATE TABLE log_head (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    log_id TEXT NOT NULL,
    position BIGINT NOT NULL,
    hash TEXT NOT NULL,
    at_micros BIGINT NOT NULL
);

-- `record` holds the hashed bytes. The columns before it repeat parts of it, for look-ups.
CREATE TABLE events (
    position INTEGER PRIMARY KEY, -- the row id itself, so that rows lie in log order
    stream TEXT NOT NULL,
    stream_version BIGINT NOT NULL,
    type TEXT NOT NULL,
    flight TEXT NOT NULL, -- empty when the event belongs to no Flight
    at_micros BIGINT NOT NULL,
    record TEXT NOT NULL,
    content TEXT NOT NULL,
    hash TEXT NOT NULL
);
CREATE UNIQUE INDEX events_by_stream ON events (stream, stream_version);
CREATE INDEX events_by_flight ON events (flight, position);
CREATE INDEX events_by_time ON events (at_micros, position);

-- The version that each projection's tables were built by.
CREATE TABLE projections (
    name TEXT PRIMARY KEY,
    version BIGINT NOT NULL
);
