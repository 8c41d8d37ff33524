"""Types at an interactive client. Usage: terminal.py DIALOGUE PROGRAM ARGUMENT..."""

import os
import time

import pexpect

from transcript import PLAIN_QUESTION, main


class Terminal:
    def __init__(self, program: str, *arguments: str, prompt: str) -> None:
        self.prompt = prompt
        environment = os.environ | {"TERM": "xterm", "PAGER": "cat", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.child = pexpect.spawn(
            program, list(arguments), env=environment, encoding="utf-8", timeout=60, dimensions=(50, 200)
        )
        self.child.expect(prompt)

    def type(self, keys: str, shown: str) -> None:
        self.child.send(keys)
        self.child.expect(shown)
        print(f"{keys!r} shows {shown!r}")

    def run(self, keys: str, shown: str) -> None:
        self.type(keys + "\r", shown)
        self.child.expect(self.prompt)

    def interrupt(self, statement: str, shown: str) -> None:
        """Press Ctrl-C while the statement runs. The session must outlive that."""
        self.child.send(statement + "\r")
        time.sleep(3)  # nothing on the screen tells that the server has begun
        self.type("\x03", shown)
        self.child.expect(self.prompt)
        self.run("SELECT 111 * 3;", "333")


SLOW_POSTGRES = "SELECT sum(length(repeat(md5(id::text), 1000000))) FROM events;"
SLOW_MYSQL = "SELECT SUM(LENGTH(SHA2(REPEAT(id, 100000), 512))) FROM events;"


def psql(*command: str) -> None:
    terminal = Terminal(*command, prompt="shop=> ")
    terminal.type("SELECT * FROM product_c\t", "atalog")
    terminal.type("WHERE cate\t", "gory")
    terminal.run("= 'toys';", "whisk")
    terminal.type("\\d archive.o\t", "rders")
    terminal.run("", "closed_on")
    terminal.type("SHOW work_m\t", "em")
    terminal.run(";", "4MB")
    terminal.interrupt(SLOW_POSTGRES, "canceling statement due to user request")


def pgcli(*command: str) -> None:
    terminal = Terminal(*command, prompt="shop>")
    terminal.run("\\d products", "products_sku_key")
    terminal.run("SELECT name FROM products WHERE id = 3", "whisk")
    terminal.interrupt(SLOW_POSTGRES, "cancel")


def question(*command: str) -> None:
    Terminal(*command, prompt="shop>").run(f"SELECT sum(id) * 111 FROM nl('{PLAIN_QUESTION}')", "333")


def mysql(*command: str) -> None:
    terminal = Terminal(*command, prompt="shop> ")
    terminal.type("SELECT * FROM product_catalog WHERE categ\t", "ory")
    terminal.run(" = 'toys';", "whisk")
    terminal.run("status", "Uptime")
    terminal.interrupt(SLOW_MYSQL, "1317")


main(psql, pgcli, question, mysql)
