-- Format 1, as the first release made it. This file never changes.

CREATE TABLE versions (
    number INTEGER NOT NULL,
    created TEXT NOT NULL,
    author TEXT NOT NULL,
    message TEXT NOT NULL,
    action TEXT NOT NULL,
    details TEXT NOT NULL,
    contents TEXT NOT NULL,
    PRIMARY KEY (number)
);
CREATE TABLE sources (
    number INTEGER NOT NULL,
    digest TEXT NOT NULL,
    description TEXT NOT NULL,
    PRIMARY KEY (number),
    UNIQUE (digest)
);
CREATE TABLE chunks (
    digest TEXT NOT NULL,
    parquet BLOB NOT NULL,
    PRIMARY KEY (digest)
);
CREATE TABLE links (
    number INTEGER NOT NULL,
    kind TEXT NOT NULL,
    entry INTEGER NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (number)
);
CREATE TABLE conditions (
    source INTEGER NOT NULL,
    number INTEGER NOT NULL,
    attribute TEXT NOT NULL,
    op TEXT NOT NULL,
    value TEXT NOT NULL,
    level FLOAT,
    PRIMARY KEY (source, number),
    FOREIGN KEY(source) REFERENCES sources (number)
) WITHOUT ROWID;
CREATE TABLE conclusions (
    source INTEGER NOT NULL,
    number INTEGER NOT NULL,
    attribute TEXT NOT NULL,
    choices TEXT NOT NULL,
    scores TEXT,
    priority INTEGER NOT NULL,
    otherwise INTEGER NOT NULL,
    PRIMARY KEY (source, number),
    FOREIGN KEY(source) REFERENCES sources (number)
) WITHOUT ROWID;
CREATE TABLE rules (
    source INTEGER NOT NULL,
    number INTEGER NOT NULL,
    id TEXT NOT NULL,
    conditions TEXT NOT NULL,
    conclusion INTEGER NOT NULL,
    because TEXT,
    matched INTEGER,
    counts TEXT,
    PRIMARY KEY (source, number),
    FOREIGN KEY(source) REFERENCES sources (number)
) WITHOUT ROWID;
CREATE TABLE tags (
    number INTEGER NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    created TEXT NOT NULL,
    author TEXT NOT NULL,
    PRIMARY KEY (number),
    UNIQUE (name),
    FOREIGN KEY(version) REFERENCES versions (number)
);
CREATE TABLE records (
    number INTEGER NOT NULL,
    created TEXT NOT NULL,
    version INTEGER NOT NULL,
    goal TEXT NOT NULL,
    status TEXT NOT NULL,
    given TEXT NOT NULL,
    answer TEXT NOT NULL,
    PRIMARY KEY (number),
    FOREIGN KEY(version) REFERENCES versions (number)
);
CREATE VIEW rule_texts AS
SELECT v.number AS version, part.key AS source, r.id,
    (SELECT group_concat(c.attribute || ' ' || c.op || ' ' || c.value, ' and ')
     FROM json_each(r.conditions) AS item
     JOIN conditions AS c ON c.source = r.source AND c.number = item.value) AS conditions,
    k.attribute, k.choices, k.scores, k.priority, k.otherwise, r.because, r.matched, r.counts
FROM versions AS v, json_each(v.contents, '$.sources') AS part
JOIN sources AS s ON s.digest = json_extract(part.value, '$.digest')
JOIN rules AS r ON r.source = s.number
JOIN conclusions AS k ON k.source = r.source AND k.number = r.conclusion
WHERE r.id NOT IN (SELECT value FROM json_each(part.value, '$.removed'));
