-- Added to the shop: the types and objects on which clients' catalog queries and decoders differ.
CREATE TABLE samples (
  id      BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
  mood    ENUM('sad', 'fine', 'glad') NOT NULL DEFAULT 'fine',
  moods   SET('sad', 'glad'),
  flags   BIT(5),
  bytes   BLOB,
  ratio   DOUBLE CHECK (ratio >= 0),
  doubled DOUBLE GENERATED ALWAYS AS (ratio * 2) STORED,
  seen    TIMESTAMP(3) NULL,
  took    TIME,
  born    YEAR,
  old     VARCHAR(10) CHARACTER SET latin1,
  body    TEXT COMMENT 'It''s long',
  KEY samples_body (body(10), ratio),
  FULLTEXT KEY samples_words (body)
);
CREATE TRIGGER touched BEFORE UPDATE ON samples FOR EACH ROW SET NEW.ratio = NEW.ratio;
INSERT INTO samples (mood, moods, flags, bytes, ratio, seen, took, born, old, body)
VALUES ('glad', 'sad,glad', b'101', x'00ff27', 0.1, '2024-03-31 01:30:00.250', '02:03:04', 1999, 'é',
        'tab\t''quote'' \\ 抹茶\nline');
INSERT INTO samples () VALUES ();
ANALYZE TABLE samples;
-- The login could list it, and sluice serves only the database of its URL.
DROP DATABASE shop_visible;
