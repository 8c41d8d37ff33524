import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.sql.Timestamp;
import java.util.List;

/** Uses a JDBC driver as an application and a database browser do. */
class Jdbc {
    public static void main(String[] arguments) throws SQLException {
        Transcript run = new Transcript(arguments);
        if (run.task().equals("ask")) {
            ask(run.connect(""));
            return;
        }
        try (Connection connection = run.connect("")) {
            browse(connection.getMetaData());
            query(connection);
            run.cancel(connection);
        }
        try (Connection connection = run.connect("useServerPrepStmts=true&useCursorFetch=true&prepareThreshold=-1")) {
            query(connection);
        }
    }

    static void ask(Connection connection) throws SQLException {
        try (connection; PreparedStatement bound = connection.prepareStatement("SELECT * FROM nl(?)")) {
            Statement statement = connection.createStatement();
            // MySQL's driver refuses a lone comment in executeQuery.
            statement.execute("/* nl: " + Transcript.PLAIN_QUESTION + " */");
            Transcript.answer(statement.getResultSet());
            if (!statement.getWarnings().getMessage().contains("ORDER BY price")) {
                throw new AssertionError("the warning lacks the SQL", statement.getWarnings());
            }
            bound.setString(1, Transcript.AWKWARD_QUESTION);
            Transcript.answer(bound.executeQuery());
        }
    }

    static void browse(DatabaseMetaData meta) throws SQLException {
        Transcript.show("server", meta.getDatabaseProductName(), meta.getDatabaseMajorVersion(),
                meta.getMaxColumnNameLength(), meta.getSQLKeywords(), meta.getDefaultTransactionIsolation());
        Transcript.show("catalogs", Transcript.rows(meta.getCatalogs()).contains(List.of("shop")));
        Transcript.show("schemas", meta.getSchemas());
        Transcript.show("types", Transcript.rows(meta.getTypeInfo()).stream().map(row -> row.get(0)).sorted().toList());
        Transcript.show("user types", meta.getUDTs("shop", "public", "%", null));
        Transcript.show("functions", meta.getFunctions("shop", "public", "to%"));
        Transcript.show("procedures", meta.getProcedures("shop", "public", "to%"));
        try {
            Transcript.show("privileges", meta.getTablePrivileges("shop", "public", "%"));
            Transcript.show("column privileges", meta.getColumnPrivileges("shop", "public", "customers", "%"));
        } catch (SQLException e) {
            // MySQL's driver reads the grant tables on MariaDB, which the login may not.
            if (e.getErrorCode() != 1142) {
                throw e;
            }
            Transcript.show("privileges", "denied");
        }
        Transcript.show("columns", meta.getColumns("shop", "public", "%", "%"));
        Transcript.show("cross reference",
                meta.getCrossReference("shop", "public", "customers", "shop", "public", "orders"));
        String[] kinds = {"TABLE", "VIEW"};
        for (List<String> table : Transcript.rows(meta.getTables("shop", "public", "%", kinds))) {
            String name = table.get(2);
            Transcript.show("table", table);
            Transcript.show("primary key", meta.getPrimaryKeys("shop", "public", name));
            Transcript.show("imported", meta.getImportedKeys("shop", "public", name));
            Transcript.show("exported", meta.getExportedKeys("shop", "public", name));
            Transcript.show("indexes", meta.getIndexInfo("shop", "public", name, false, true));
            Transcript.show("identifier", meta.getBestRowIdentifier("shop", "public", name, 0, true));
            Transcript.show("version", meta.getVersionColumns("shop", "public", name));
        }
    }

    static void describe(ResultSetMetaData meta) throws SQLException {
        for (int i = 1; i <= meta.getColumnCount(); i++) {
            Transcript.show("column", meta.getColumnLabel(i), meta.getColumnName(i), meta.getTableName(i),
                    meta.getColumnTypeName(i), meta.getPrecision(i), meta.isNullable(i), meta.isAutoIncrement(i));
        }
    }

    static void query(Connection connection) throws SQLException {
        Transcript.show("connection", connection.isValid(30), connection.getCatalog(), connection.getSchema(),
                connection.getTransactionIsolation());
        for (String table : List.of("samples", "customers", "products")) {
            String lookup = "SELECT * FROM " + table + " WHERE id = ?";
            try (PreparedStatement statement = connection.prepareStatement(lookup)) {
                describe(statement.getMetaData());
                statement.setQueryTimeout(15);
                // pgjdbc names the statement, and asks for binary results, from its fifth run.
                for (int key = 1; key < 8; key++) {
                    statement.setInt(1, key);
                    Transcript.show(table, statement.executeQuery());
                }
            }
        }
        String typed = "SELECT id FROM products WHERE price < ? OR updated_at > ? OR name = ? ORDER BY id LIMIT ?";
        try (PreparedStatement statement = connection.prepareStatement(typed)) {
            statement.setBigDecimal(1, new BigDecimal("9.50"));
            statement.setTimestamp(2, Timestamp.valueOf("2024-01-20 00:00:00"));
            statement.setString(3, "Baker's tray; large");
            statement.setLong(4, 5);
            Transcript.show("typed", statement.executeQuery());
        }
        connection.setReadOnly(true);
        connection.setReadOnly(false);
        connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
        connection.setAutoCommit(false);
        Savepoint savepoint = connection.setSavepoint();
        try (Statement statement = connection.createStatement()) {
            statement.executeQuery("SELECT nope FROM products");
        } catch (SQLException e) {
            Transcript.show("error", e.getSQLState(), e.getErrorCode());
        }
        connection.rollback(savepoint);
        try (PreparedStatement statement = connection.prepareStatement("SELECT id FROM events WHERE id < 5000")) {
            statement.setFetchSize(100);
            statement.setMaxRows(250);
            Transcript.show("fetched", Transcript.rows(statement.executeQuery()).size());
        }
        connection.commit();
        connection.setAutoCommit(true);
    }
}
