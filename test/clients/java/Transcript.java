import java.net.URI;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** What the Java programs share: their arguments (scheme, task and URL), and how they print. */
record Transcript(String scheme, String task, URI url) {
    static final String PLAIN_QUESTION = System.getenv("PLAIN_QUESTION");
    static final String AWKWARD_QUESTION = System.getenv("AWKWARD_QUESTION");

    Transcript(String[] arguments) {
        this(arguments[0], arguments[1], URI.create(arguments[2]));
    }

    boolean postgres() {
        return scheme.equals("postgresql");
    }

    Connection connect(String options) throws SQLException {
        String[] login = url.getUserInfo().split(":");
        String address = "jdbc:%s://%s:%d%s?allowPublicKeyRetrieval=true&%s"
                .formatted(scheme, url.getHost(), url.getPort(), url.getPath(), options)
                + (scheme.equals("mariadb") ? "&sslMode=disable" : "");
        return DriverManager.getConnection(address, login[0], login[1]);
    }

    /** Reads and closes a result. */
    static List<List<String>> rows(ResultSet result) throws SQLException {
        try (result) {
            List<List<String>> rows = new ArrayList<>();
            while (result.next()) {
                String[] row = new String[result.getMetaData().getColumnCount()];
                for (int i = 0; i < row.length; i++) {
                    row[i] = result.getObject(i + 1) instanceof byte[] bytes
                            ? Arrays.toString(bytes) : result.getString(i + 1);
                }
                rows.add(Arrays.asList(row));
            }
            return rows;
        }
    }

    static void show(String label, Object... values) {
        System.out.println(label + ": " + Arrays.toString(values));
    }

    static void show(String label, ResultSet result) throws SQLException {
        rows(result).forEach(row -> show(label, row));
    }

    static void answer(ResultSet result) throws SQLException {
        rows(result).forEach(row -> System.out.println(row.get(0)));
    }

    /** Cancels a slow query from another thread, and shows that the connection outlives that. */
    void cancel(Connection connection) throws SQLException {
        try (Statement statement = connection.createStatement()) {
            CompletableFuture.delayedExecutor(2, TimeUnit.SECONDS).execute(() -> {
                try {
                    statement.cancel();
                } catch (SQLException e) {
                    show("cannot cancel", e);
                }
            });
            String work = postgres() ? "repeat(md5(id::text), 1000000)" : "SHA2(REPEAT(id, 100000), 512)";
            try {
                show("not cancelled", statement.executeQuery("SELECT sum(length(" + work + ")) FROM events"));
            } catch (SQLException e) {
                show("cancelled", e.getSQLState(), e.getErrorCode(), e.getMessage().contains("limits.time"));
            }
        }
        try (Statement statement = connection.createStatement()) {
            show("afterwards", statement.executeQuery("SELECT 1"));
        }
    }
}
