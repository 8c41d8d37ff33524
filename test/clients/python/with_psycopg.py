import psycopg
from psycopg.types import TypeInfo
from psycopg.types.composite import CompositeInfo
from psycopg.types.enum import EnumInfo
from psycopg.types.hstore import register_hstore

from transcript import AWKWARD_QUESTION, PLAIN_QUESTION, answer, main, show


def read(url: str) -> None:
    with psycopg.connect(url, options="-c timezone=Asia/Tokyo") as connection:
        register_hstore(TypeInfo.fetch(connection, "hstore"), connection)
        show("enum", EnumInfo.fetch(connection, "mood").labels)
        show("composite", CompositeInfo.fetch(connection, "size").field_names)
        for binary in (False, True):
            cursor = connection.execute("SELECT * FROM samples ORDER BY id", binary=binary)
            show("samples", [*cursor, *cursor.description])
        # It prepares a statement on its sixth run.
        for key in range(1, 12):
            show("customers", connection.execute("SELECT * FROM customers WHERE id = %s", [key]))
        show("array", connection.execute("SELECT name FROM products WHERE id = ANY(%s) ORDER BY id", [[2, 3]]))
        try:
            with connection.transaction():
                connection.execute("SELECT 1 / %s", [0])
        except psycopg.errors.DivisionByZero as error:
            show("error", [error])
        connection.rollback()
        connection.isolation_level = psycopg.IsolationLevel.SERIALIZABLE
        connection.read_only = False
        with connection.cursor("named", scrollable=True) as cursor:
            cursor.execute("SELECT id FROM events WHERE id > %s ORDER BY id", [10])
            show("fetch", cursor.fetchmany(3))
            cursor.scroll(-2)
            show("scroll", cursor.fetchmany(3))
        connection.commit()
        with connection.pipeline():
            cursors = [connection.execute("SELECT sku FROM products WHERE id = %s", [key]) for key in range(1, 9)]
        show("pipeline", [cursor.fetchall() for cursor in cursors])
        with connection.cursor().copy("COPY (SELECT * FROM products ORDER BY id) TO STDOUT") as copy:
            show("products", copy.rows())
        show("stream", connection.cursor().stream("SELECT id FROM orders ORDER BY id LIMIT 5"))


def ask(url: str) -> None:
    with psycopg.connect(url) as connection:
        answer(connection.execute(f"/* nl: {PLAIN_QUESTION} */"))
        answer(connection.execute("SELECT * FROM nl(%s)", [AWKWARD_QUESTION]))


main(read, ask)
