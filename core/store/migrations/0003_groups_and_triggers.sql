-- Store format 3. Each part carries the data of format 2 over whole.

-- A proposal may stand for a group of others, which are its targets.
ALTER TABLE proposals RENAME TO old_proposals;
CREATE TABLE proposals (
    memory     TEXT NOT NULL,
    position   INTEGER NOT NULL,
    kind       TEXT NOT NULL CHECK (kind IN
                   ('promotion', 'replacement', 'retraction', 'edit', 'group')),
    target     TEXT NOT NULL,
    basis      TEXT,
    usefulness REAL NOT NULL,
    advice     TEXT,                 -- JSON of numbers, ids and memdesk's own words
    PRIMARY KEY (memory, target)
) WITHOUT ROWID;
INSERT INTO proposals SELECT * FROM old_proposals;
DROP TABLE old_proposals;
CREATE INDEX proposals_by_target ON proposals (target);

-- Markdown is cut into memories differently, so each rule file is read once more.
UPDATE source_copies SET signature = NULL
WHERE NOT has_ended AND source IN (SELECT id FROM sources WHERE role = 'rules');

-- The when line of the rule files that include a file, if all of them are on request.
ALTER TABLE sources ADD COLUMN included_when TEXT;

-- Of a version of a shared item: a hash of each trigger that it gives, and when it was linked.
ALTER TABLE source_items ADD COLUMN triggers TEXT NOT NULL DEFAULT '';
ALTER TABLE source_items ADD COLUMN linked_at REAL NOT NULL DEFAULT 0;

-- More triggers. Commands are a JSON array, and each column is NULL when there is none.
ALTER TABLE memories ADD COLUMN commands TEXT;
ALTER TABLE memories ADD COLUMN forbids TEXT;
ALTER TABLE memories ADD COLUMN unless TEXT;
ALTER TABLE memories ADD COLUMN requires TEXT;
DROP INDEX memories_with_stops;
CREATE INDEX memories_with_checks ON memories (status)
WHERE coalesce(commands, stops, forbids, requires) IS NOT NULL;

-- In the order of a briefing's choice, so that it need not read every text.
DROP INDEX memories_to_deliver;
CREATE INDEX memories_to_deliver ON memories (project, tier <> 'locked',
    NOT (type <> 'note' OR text LIKE '%never%' OR text LIKE '%always%' OR text LIKE '%must%'
         OR text LIKE '% not %' OR text LIKE '%n''t%' OR text LIKE '%before%'))
WHERE status = 'active' AND NOT is_passage;

-- What has passed between a context window and a memory. core/store/delivery_rows.py lists the marks.
CREATE TABLE session_marks (
    audience TEXT NOT NULL,
    mark     TEXT NOT NULL,
    memory   TEXT NOT NULL,
    value    NUMERIC NOT NULL,       -- memories.change as it was delivered, or a time
    PRIMARY KEY (audience, mark, memory)
) WITHOUT ROWID;
INSERT INTO session_marks SELECT audience, 'had', memory, change FROM delivered WHERE NOT as_stop;
DROP TABLE delivered;

-- What each memory did on each of the last days. A busy week has more showings than are kept.
CREATE TABLE daily_counts (
    day        TEXT NOT NULL,        -- in the user's zone
    project    TEXT NOT NULL,        -- the session's, or '' outside any
    memory     TEXT NOT NULL,
    change     INTEGER NOT NULL,     -- memories.change at the time
    delivered  INTEGER NOT NULL,
    tokens     REAL NOT NULL,        -- an equal share of each text that held it
    denied     INTEGER NOT NULL,
    overridden INTEGER NOT NULL,
    PRIMARY KEY (day, project, memory, change)
) WITHOUT ROWID;
INSERT INTO daily_counts
SELECT date(at, 'unixepoch', 'localtime'), coalesce(project, ''), value, 0,
       sum(action <> 'stopped'), 0, sum(action = 'stopped'), 0
FROM showings LEFT JOIN sessions ON handle = session, json_each(memories)
WHERE at > (SELECT max(at) FROM showings) - 8 * 86400 GROUP BY 1, 2, 3;

-- The person's words that a proposal quotes, as a JSON array of [words, time, session].
ALTER TABLE memories ADD COLUMN said TEXT;

-- How often a run's failure was dismissed or brought back, so that a merge knows the later choice.
ALTER TABLE runs ADD COLUMN dismissals INTEGER NOT NULL DEFAULT 0;

-- A followed folder is a source too. Each line of left_out is a path in it that a person removed.
ALTER TABLE sources ADD COLUMN is_folder INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sources ADD COLUMN left_out TEXT NOT NULL DEFAULT '';

-- Follow each auto memory folder from which a file is followed. A file that memories cite was
-- imported before, and one older than the first import was passed over, so neither is new.
-- The rtrim cuts a path after its last slash.
INSERT INTO sources (id, role, path, project, label, encoding, is_folder, left_out)
SELECT lower(hex(randomblob(16))), 'rules', CAST(rtrim(folder, '/') AS BLOB), project,
    rtrim(cited, '/'), encoding, 1,
    coalesce((SELECT group_concat(name, char(10)) FROM (
        SELECT DISTINCT substr(source, length(cited) + 1) AS name FROM memories
        WHERE instr(source, cited) = 1)), '')
FROM (SELECT rtrim(CAST(path AS TEXT), replace(CAST(path AS TEXT), '/', '')) AS folder,
          rtrim(label, replace(label, '/', '')) AS cited, project, encoding
      FROM sources WHERE role = 'rules' AND repository IS NULL GROUP BY folder, project)
WHERE folder GLOB '*claude*/projects/-*/memory/';
INSERT INTO source_copies (id, source, top, read_at, has_ended)
SELECT lower(hex(randomblob(16))), f.id, x'', coalesce(
    (SELECT min(at) FROM sources s JOIN source_items i ON i.source = s.id JOIN events USING (memory)
     WHERE instr(s.label, f.label || '/') = 1), 0), 0
FROM sources f WHERE is_folder;
