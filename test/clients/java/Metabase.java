import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.List;
import java.util.stream.Collectors;

/** Makes the JDBC calls that Metabase makes, from adding a database to cancelling a query. */
record Metabase(Transcript run, Connection connection) {
    static final String REMARK = "-- Metabase:: userID: 1 queryType: native queryHash: 5f3a9c\n";
    static final int ROWS_SHOWN = 2000;
    static final int ROWS_DOWNLOADED = 1048575;

    public static void main(String[] arguments) throws SQLException {
        Transcript run = new Transcript(arguments);
        String options = "useCompression=true&zeroDateTimeBehavior=convertToNull&characterEncoding=UTF8"
                + "&useLocalSessionState=true&ApplicationName=Metabase";
        try (Connection connection = run.connect(options)) {
            Metabase metabase = new Metabase(run, connection);
            metabase.checkOut();
            switch (run.task()) {
                case "ask" -> metabase.ask();
                case "sync" -> metabase.sync();
                case "download" -> metabase.download("select * from events");
                default -> {
                    metabase.sync();
                    metabase.explore();
                    metabase.download("select * from events where id <= 10000");
                    run.cancel(connection);
                }
            }
        }
    }

    void checkOut() throws SQLException {
        if (!connection.isValid(30)) {
            throw new SQLException("the ping failed");
        }
        connection.setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED);
        try (Statement statement = connection.createStatement()) {
            statement.execute(run.postgres()
                    ? "SET SESSION TIMEZONE TO 'America/Los_Angeles'" : "SET @@session.time_zone = '-08:00';");
        }
        connection.setReadOnly(true);
        connection.setAutoCommit(true);
        connection.setHoldability(ResultSet.CLOSE_CURSORS_AT_COMMIT);
    }

    /** Runs a query under a row limit that is not in its text. */
    ResultSet query(String sql, int limit) throws SQLException {
        Statement statement = connection.createStatement();
        statement.closeOnCompletion();
        statement.setFetchSize(run.postgres() ? 500 : 0);
        statement.setMaxRows(limit);
        return statement.executeQuery(REMARK + sql);
    }

    String quote(String name) {
        return run.postgres() ? '"' + name + '"' : '`' + name + '`';
    }

    /** Lists the tables, then probes, fingerprints and previews each. */
    void sync() throws SQLException {
        DatabaseMetaData meta = connection.getMetaData();
        String[] kinds = {"TABLE", "PARTITIONED TABLE", "VIEW", "MATERIALIZED VIEW"};
        Transcript.show("all columns", Transcript.rows(meta.getColumns("shop", "public", "%", "%")).size());
        for (List<String> found : Transcript.rows(meta.getTables("shop", null, "%", kinds))) {
            String table = (run.postgres() ? quote(found.get(1)) + "." : "") + quote(found.get(2));
            List<String> columns = Transcript.rows(meta.getColumns("shop", found.get(1), found.get(2), "%")).stream()
                    .map(column -> table + "." + quote(column.get(3))).toList();
            Transcript.show(table, columns);
            Transcript.show(table, query("SELECT TRUE AS _ FROM " + table + " WHERE 1 <> 1 LIMIT 0", 0));
            String cast = "SUBSTRING(CAST(%s AS " + (run.postgres() ? "TEXT" : "CHAR") + "), 1, 1234)";
            String sampled = columns.stream().map(cast::formatted).collect(Collectors.joining(", "));
            count("fingerprint", "SELECT " + sampled + " FROM " + table + " LIMIT 10000", 10000);
            count("preview", "SELECT " + String.join(", ", columns) + " FROM " + table + " LIMIT 2000", ROWS_SHOWN);
            count("native", "select * from " + table, ROWS_SHOWN);
        }
    }

    void count(String label, String sql, int limit) throws SQLException {
        Transcript.show(label, Transcript.rows(query(sql, limit)).size());
    }

    void explore() throws SQLException {
        count("filter values", "SELECT kind FROM events GROUP BY kind ORDER BY kind LIMIT 1000", 1000);
        Transcript.show("saved question", query("SELECT source.status, COUNT(*) FROM (select * from orders) AS source "
                + "GROUP BY source.status ORDER BY source.status", 10000));
        String filtered = REMARK + "select * from events where kind = ?";
        try (PreparedStatement statement = connection.prepareStatement(filtered)) {
            statement.setMaxRows(ROWS_SHOWN);
            Transcript.show("parameters", statement.getParameterMetaData().getParameterCount());
            statement.setString(1, "view");
            Transcript.show("filtered", Transcript.rows(statement.executeQuery()).size());
        }
    }

    void download(String sql) throws SQLException {
        connection.setAutoCommit(!run.postgres());
        count("download", sql, ROWS_DOWNLOADED);
        connection.setAutoCommit(true);
    }

    void ask() throws SQLException {
        String question = "/* nl: " + Transcript.PLAIN_QUESTION + " */";
        Transcript.answer(query(question, ROWS_SHOWN));
        Transcript.answer(query("SELECT source.id FROM (" + question + ") AS source LIMIT 2000", ROWS_SHOWN));
    }
}
