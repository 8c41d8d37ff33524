from urllib.parse import urlsplit

import pymysql

from transcript import AWKWARD_QUESTION, PLAIN_QUESTION, answer, main, show


def connect(url: str) -> pymysql.Connection:
    parts = urlsplit(url)
    return pymysql.connect(
        host=parts.hostname, port=parts.port, user=parts.username, password=parts.password, database="shop",
        sql_mode="TRADITIONAL", init_command="SET time_zone = '+09:00'",
    )


def read(url: str) -> None:
    with connect(url) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT * FROM samples ORDER BY id")
        show("samples", [*cursor, *cursor.description])
        for key in range(1, 12):
            cursor.execute("SELECT * FROM customers WHERE id = %s", [key])
            show("customers", cursor)
        cursor.execute("SELECT id FROM products WHERE name IN %s ORDER BY id", [["Baker's tray; large", "抹茶 whisk"]])
        show("products", cursor)
        cursor.execute("SELECT id FROM samples WHERE bytes = %s", [b"\x00\xff'"])
        show("bytes", cursor)
        cursor.execute("SELECT 1 + '2x'")
        show("warnings", [cursor.warning_count, *connection.show_warnings()])
        try:
            cursor.execute("SELECT nope FROM products")
        except pymysql.OperationalError as error:
            show("error", [error])
        connection.commit()
        connection.select_db("shop")
        for autocommit in (True, False):
            connection.autocommit(autocommit)
            connection.ping()
            show("autocommit", [connection.get_autocommit()])
        with connection.cursor(pymysql.cursors.SSDictCursor) as unbuffered:
            unbuffered.execute("SELECT * FROM events ORDER BY id LIMIT 5000")
            show("unbuffered", unbuffered.fetchmany(3))
        connection.rollback()


def ask(url: str) -> None:
    with connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(f"/* nl: {PLAIN_QUESTION} */")
        answer(cursor)
        cursor.execute("SELECT * FROM nl(%s)", [AWKWARD_QUESTION])
        answer(cursor)


main(read, ask)
