-- 1 from an import until its activation. It is no event, so that a copy has the same head as its original.
ALTER TABLE log_head ADD COLUMN dormant BIGINT NOT NULL DEFAULT 0;
