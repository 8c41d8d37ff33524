-- Added to the shop: the types and objects on which clients' catalog queries and decoders differ.
CREATE EXTENSION citext;
CREATE EXTENSION hstore;
CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE TYPE size AS (width integer, height integer);
CREATE DOMAIN percent AS integer CHECK (VALUE BETWEEN 0 AND 100);
CREATE TABLE samples (
  id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  serial   serial UNIQUE,
  mood     mood NOT NULL DEFAULT 'fine',
  moods    mood[],
  size     size,
  share    percent,
  label    citext,
  pairs    hstore,
  token    uuid,
  bytes    bytea,
  ratio    double precision CHECK (ratio >= 0),
  doubled  double precision GENERATED ALWAYS AS (ratio * 2) STORED,
  seen     timestamptz,
  took     interval,
  host     inet,
  span     int4range,
  document json,
  body     text COLLATE "C"
);
CREATE INDEX samples_body ON samples (lower(left(body, 10)) DESC) INCLUDE (ratio) WHERE ratio > 0;
CREATE STATISTICS samples_together ON mood, share FROM samples;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE TRIGGER touched BEFORE UPDATE ON samples FOR EACH ROW EXECUTE FUNCTION touch();
INSERT INTO samples (mood, moods, size, share, label, pairs, token, bytes, ratio, seen, took, host, span, document, body)
VALUES ('glad', '{sad,glad}', '(2,3)', 40, 'Mixed', 'a=>1', '00000000-0000-4000-8000-000000000001', '\x00ff27', 0.1,
        '2024-03-31 01:30+00', '1 day 2 hours', '192.0.2.1', '[1,5)', '{"a": [1, null]}', E'tab\t''quote'' \\ 抹茶\nline');
INSERT INTO samples DEFAULT VALUES;
GRANT SELECT ON samples, samples_id_seq, samples_serial_seq TO shop_ro;
ANALYZE samples;
