CREATE TABLE pier (flag TEXT);

CREATE VIRTUAL TABLE log USING fts5(
    title,
    flag,
    body,
    author,
    flag UNINDEXED,
    day
);
