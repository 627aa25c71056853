-- Each try at sending an event to a webhook. They are no events, so that a dead endpoint cannot fill the log.
-- A webhook's latest row is also its place in the log. Without one, it starts again from where it was told to.
CREATE TABLE webhook_deliveries (
    webhook TEXT NOT NULL,
    number BIGINT NOT NULL,
    doc TEXT NOT NULL,
    PRIMARY KEY (webhook, number)
);
