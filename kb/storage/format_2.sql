-- From format 1 to format 2. No stored row changes, so every hash of format 1 still holds.

ALTER TABLE records ADD COLUMN case_id TEXT;
ALTER TABLE records ADD COLUMN salt TEXT;
CREATE INDEX records_by_case_id ON records (case_id) WHERE case_id IS NOT NULL;
CREATE INDEX links_by_entry ON links (kind, entry) WHERE kind != 'record';
CREATE TABLE datasets (
    digest TEXT NOT NULL,
    parent TEXT,
    body TEXT NOT NULL,
    PRIMARY KEY (digest)
);
CREATE TABLE erasures (
    number INTEGER NOT NULL,
    created TEXT NOT NULL,
    author TEXT NOT NULL,
    message TEXT NOT NULL,
    details TEXT NOT NULL,
    PRIMARY KEY (number)
);
CREATE TABLE erased (
    number INTEGER NOT NULL,
    erasure INTEGER NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (number),
    FOREIGN KEY (erasure) REFERENCES erasures (number) DEFERRABLE INITIALLY DEFERRED
);

-- For people with a plain SQL client. kb itself never reads it.
DROP VIEW IF EXISTS rule_texts;
CREATE VIEW rule_texts AS
SELECT v.number AS version, part.key AS source, r.id,
    (SELECT group_concat(c.attribute || ' ' || c.op || ' ' || c.value, ' and ')
     FROM json_each(r.conditions) AS item
     JOIN conditions AS c ON c.source = r.source AND c.number = item.value) AS conditions,
    k.attribute, k.choices, k.scores, k.priority, k.otherwise, r.because
FROM versions AS v, json_each(v.contents, '$.sources') AS part
JOIN sources AS s ON s.digest = coalesce(
    (SELECT moved.value FROM erasures AS e, json_each(e.details, '$.sources') AS moved
     WHERE moved.key = json_extract(part.value, '$.digest')),
    json_extract(part.value, '$.digest'))
JOIN rules AS r ON r.source = s.number
JOIN conclusions AS k ON k.source = r.source AND k.number = r.conclusion
WHERE r.id NOT IN (SELECT value FROM json_each(part.value, '$.removed'));
