-- An egress log as version 1 left it.
BEGIN TRANSACTION;
CREATE TABLE connections (  id INTEGER PRIMARY KEY AUTOINCREMENT,  workspace TEXT NOT NULL,  is_allowed INTEGER NOT NULL,  number INTEGER NOT NULL,  time INTEGER NOT NULL,  host TEXT NOT NULL,  port INTEGER NOT NULL,  rule TEXT, reason TEXT, fix TEXT, address TEXT, failure TEXT, secrets TEXT,  sent INTEGER NOT NULL,  received INTEGER NOT NULL,  duration_ms INTEGER NOT NULL) STRICT;
INSERT INTO "connections" VALUES(1,'7c0c397b-45e7-4ff5-9f97-8091c63afdc4',0,1,1798202626810503,'denied.example.test',80,NULL,'no rule allows it','`workspace egress allow a denied.example.test:80`',NULL,NULL,NULL,0,0,0);
CREATE INDEX connections_by_number ON connections (workspace, is_allowed, number);
CREATE TRIGGER drop_oldest AFTER INSERT ON connections BEGIN  DELETE FROM connections WHERE workspace = new.workspace AND is_allowed = new.is_allowed    AND number <= new.number - 5000;END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('connections',1);
COMMIT;
PRAGMA user_version = 1;
