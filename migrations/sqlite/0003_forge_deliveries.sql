-- What forges' webhooks have delivered. They are no events, so that the echo of our own write appends nothing.
-- Each is only a hint to fetch, and the poll finds the same, so nothing is lost with this table.
CREATE TABLE forge_deliveries (
    forge TEXT NOT NULL,
    number BIGINT NOT NULL,
    id TEXT NOT NULL,
    doc TEXT NOT NULL,
    PRIMARY KEY (forge, number),
    UNIQUE (forge, id)
);
