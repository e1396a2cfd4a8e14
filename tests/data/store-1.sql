BEGIN TRANSACTION;
CREATE TABLE klucb_cells (
        name TEXT, cell TEXT, state TEXT NOT NULL, cursor INTEGER NOT NULL, PRIMARY KEY (name, cell)
    ) WITHOUT ROWID;
INSERT INTO "klucb_cells" VALUES('"default"','["a",0]','[3.0, 0.0, 1798862155.6044955, 0]',5);
INSERT INTO "klucb_cells" VALUES('"default"','["a",289]','[1.0, 0.25, 1798862155.6044955, 0]',7);
INSERT INTO "klucb_cells" VALUES('"default"','["a",610]','[1.0, 1.0, 1798862155.6016693, 0]',3);
INSERT INTO "klucb_cells" VALUES('"default"','["gone",0]','[0.0, 0.0, 1798862155.6044955, 1]',6);
INSERT INTO "klucb_cells" VALUES('"default"','[7,0]','[1.0, 0.0, 1798862155.6016693, 0]',4);
CREATE TABLE klucb_lessons (name TEXT, key TEXT, PRIMARY KEY (name, key));
INSERT INTO "klucb_lessons" VALUES('"default"','"log"');
CREATE TABLE klucb_recommenders (
        name TEXT PRIMARY KEY, settings TEXT NOT NULL, key TEXT NOT NULL, cursor INTEGER NOT NULL
    );
INSERT INTO "klucb_recommenders" VALUES('"default"','{"layout": 1, "family": {"name": "Bounded", "low": 0.0, "high": 1.0}, "half_life": null}','',7);
CREATE TABLE klucb_tokens (
        name TEXT, token TEXT, expires REAL NOT NULL, PRIMARY KEY (name, token)
    ) WITHOUT ROWID;
INSERT INTO "klucb_tokens" VALUES('"default"','dfa4e6521dceda41b0f28de466c02361',1.79886935560381293298e+09);
CREATE TABLE klucb_workers (
        worker TEXT PRIMARY KEY, number INTEGER NOT NULL, previous INTEGER NOT NULL, expires REAL
    );
INSERT INTO "klucb_workers" VALUES('96612483edc94ea9a3403260',5,4,1.79946695560449552529e+09);
CREATE INDEX klucb_cells_by_cursor ON klucb_cells (name, cursor);
CREATE INDEX klucb_tokens_by_expiry ON klucb_tokens (expires);
COMMIT;
