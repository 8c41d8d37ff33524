import asyncio
import io

import asyncpg

from transcript import AWKWARD_QUESTION, answer, main, show


async def read_pooled(url: str) -> None:
    async with asyncpg.create_pool(url, min_size=1, max_size=2) as pool:
        # The unknown types make it query the catalog, and each release resets the session.
        show("samples", await pool.fetch("SELECT * FROM samples ORDER BY id"))
        show("enum", await pool.fetch("SELECT id FROM samples WHERE mood = ANY($1::mood[])", ["glad"]))
        lookups = [pool.fetchrow("SELECT * FROM customers WHERE id = $1", key) for key in range(1, 20)]
        show("customers", await asyncio.gather(*lookups))
        async with pool.acquire() as connection:
            statement = await connection.prepare("SELECT id, price FROM products WHERE price < $1 ORDER BY id")
            show("described", [*statement.get_parameters(), *statement.get_attributes()])
            show("products", await statement.fetch(15))
            show("many", await statement.fetchmany([[6], [10]]))
            async with connection.transaction(isolation="repeatable_read"):
                cursor = await connection.cursor("SELECT id FROM events ORDER BY id")
                show("fetch", await cursor.fetch(3))
                await cursor.forward(10)
                show("forward", await cursor.fetch(3))
            copied = io.BytesIO()
            await connection.copy_from_table("products", output=copied, format="csv")
            await connection.copy_from_query("SELECT name FROM products WHERE id = $1", 3, output=copied)
            show("copy", copied.getvalue().splitlines())
            try:
                await connection.fetch("SELECT sum(length(repeat(md5(id::text), 1000000))) FROM events", timeout=0.5)
            except TimeoutError:
                show("after a timeout", await connection.fetch("SELECT 1"))


def read(url: str) -> None:
    asyncio.run(read_pooled(url))


async def ask_once(url: str) -> None:
    connection = await asyncpg.connect(url)
    answer(await connection.fetch(f"/* nl: {AWKWARD_QUESTION} */"))
    await connection.close()


def ask(url: str) -> None:
    asyncio.run(ask_once(url))


main(read, ask)
