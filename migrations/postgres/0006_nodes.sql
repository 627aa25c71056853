-- The server whose reconcilers act. The epoch rises with each, and is read under the lock that every writer takes.
ALTER TABLE log_head ADD COLUMN leader TEXT NOT NULL DEFAULT '';
ALTER TABLE log_head ADD COLUMN epoch BIGINT NOT NULL DEFAULT 0;

-- The servers that are alive, and where each worker last dialled in. Both fill again by themselves.
CREATE TABLE nodes (
    host TEXT PRIMARY KEY,
    url TEXT NOT NULL,
    key TEXT NOT NULL,
    beat BIGINT NOT NULL
);
CREATE TABLE worker_links (
    worker TEXT PRIMARY KEY,
    node TEXT NOT NULL
);
