from sqlalchemy import Engine, MetaData, Select, create_engine, func, inspect, select, text
from sqlalchemy.ext.automap import automap_base
from sqlalchemy.orm import Session, selectinload
from sqlalchemy.schema import CreateIndex

from transcript import AWKWARD_QUESTION, answer, main, show, sqlalchemy_url


def engine_for(url: str) -> Engine:
    return create_engine(sqlalchemy_url(url, "psycopg"), pool_pre_ping=True)


def read(url: str) -> None:
    engine = engine_for(url)
    inspector = inspect(engine)
    show("view", [inspector.get_view_definition("product_catalog")])
    show("exists", [inspector.has_table("products"), inspector.has_table("nope")])
    metadata = MetaData()
    metadata.reflect(engine, views=True)
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        for name, table in sorted(metadata.tables.items()):
            show(name, [(column.name, column.type, column.nullable, column.comment) for column in table.columns])
            show(name, sorted((key.parent.name, key.target_fullname) for key in table.foreign_keys))
            show(name, sorted(str(CreateIndex(index).compile(engine)) for index in table.indexes))
            show(name, connection.execute(select(table).order_by(*table.primary_key).limit(2)))
    base = automap_base()
    base.prepare(autoload_with=engine)
    base.registry.configure()
    customer, order = base.classes.customers, base.classes.orders
    with Session(engine) as session:
        first = select(customer).options(selectinload(customer.orders_collection)).order_by(customer.id).limit(3)
        show("loaded", [(found.name, len(found.orders_collection)) for found in session.scalars(first)])
        with session.begin_nested():
            totals = select(customer.country, func.sum(order.total)).join(order).group_by(customer.country)
            show("totals", session.execute(totals.order_by(customer.country)))
        streamed = select(order.id).order_by(order.id).execution_options(yield_per=30)
        show("streamed", [sum(session.scalars(streamed))])


def ask(url: str) -> None:
    with engine_for(url).connect() as connection:
        answer(connection.execute(text("SELECT * FROM nl(:question)"), {"question": AWKWARD_QUESTION}))


def route(url: str, admin_url: str) -> None:
    reader, writer = engine_for(url), engine_for(admin_url)

    class RoutingSession(Session):
        def get_bind(self, mapper: object = None, clause: object = None, **options: object) -> Engine:
            return reader if isinstance(clause, Select) and not self._flushing else writer

    base = automap_base()
    base.prepare(autoload_with=reader)
    with RoutingSession() as session:
        customer = session.get(base.classes.customers, 1)
        customer.country = "NZ"
        session.commit()
        print(customer.country, customer.email)


main(read, ask, route)
