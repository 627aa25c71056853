-- 1 while a dormant copy came from an export, which does not say how far each webhook had got.
ALTER TABLE log_head ADD COLUMN lacks_deliveries BIGINT NOT NULL DEFAULT 0;
