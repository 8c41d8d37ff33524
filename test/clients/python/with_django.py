import io
from types import ModuleType
from urllib.parse import urlsplit

import django
import django.apps
import pymysql
from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.db.models import Count, Exists, F, Model, OuterRef, Q, Sum, Window
from django.db.models.functions import Rank, TruncMonth

from transcript import AWKWARD_QUESTION, is_postgres, main, show

pymysql.install_as_MySQLdb()


class ReadThroughSluice:
    def db_for_read(self, model: type[Model], **hints: object) -> str:
        return "sluice"

    def db_for_write(self, model: type[Model], **hints: object) -> str:
        return "default"

    def allow_relation(self, first: Model, second: Model, **hints: object) -> bool:
        return True

    def allow_migrate(self, db: str, app_label: str, **hints: object) -> bool:
        return db == "default"


def database(url: str) -> dict[str, str | int | None]:
    parts = urlsplit(url)
    return {
        "ENGINE": "django.db.backends." + ("postgresql" if is_postgres(url) else "mysql"), "NAME": "shop",
        "HOST": parts.hostname, "PORT": parts.port, "USER": parts.username, "PASSWORD": parts.password,
    }


def start(routers: list[ReadThroughSluice], **urls: str) -> None:
    databases = {alias: database(url) for alias, url in urls.items()}
    settings.configure(DATABASES=databases, DATABASE_ROUTERS=routers, TIME_ZONE="UTC")
    django.setup()


def inspectdb(*arguments: str) -> str:
    source = io.StringIO()
    call_command("inspectdb", *arguments, stdout=source)
    assert "Unable to inspect" not in source.getvalue(), source.getvalue()
    return source.getvalue()


def models(alias: str = "default") -> ModuleType:
    source = inspectdb("--database", alias, "products", "customers", "orders")
    module = ModuleType("shop")
    exec(source.replace("managed = False", "app_label = 'shop'"), module.__dict__)
    django.apps.apps.app_configs["shop"] = config = django.apps.AppConfig("shop", django.apps)
    config.apps, config.models = django.apps.apps, django.apps.apps.all_models["shop"]
    django.apps.apps.clear_cache()
    return module


def read(url: str) -> None:
    start([], default=url)
    print(inspectdb("--include-views", "--include-partitions"))
    shop = models()
    tables = shop.Products, shop.Customers, shop.Orders
    products, customers, orders = (model.objects.order_by("id") for model in tables)
    show("get", [products.get(pk=3).name, products.count(), customers.filter(country="FR").exists()])
    show("text", products.filter(Q(name__icontains="CAFÉ") | Q(name__regex="^Baker") | Q(sku__endswith="9")).values())
    show("json", products.filter(attrs__colour="red", attrs__has_key="weight").values_list("attrs__weight"))
    show("related", [(order.id, order.customer.email) for order in orders.select_related("customer")[:3]])
    show("prefetch", [len(customer.orders_set.all()) for customer in customers.prefetch_related("orders_set")[:3]])
    months = orders.annotate(month=TruncMonth("placed_on")).values("month").order_by("month")
    show("months", months.annotate(Sum("total"), Count("customer", distinct=True)))
    show("idle", customers.filter(~Exists(orders.filter(customer=OuterRef("pk")))).values_list("id"))
    show("rank", products.annotate(rank=Window(Rank(), F("category"), "-price")).filter(rank=1).values_list("id"))
    # On PostgreSQL this is a cursor WITH HOLD outside a transaction, and a plain one inside.
    show("iterator", [sum(order.id for order in orders.iterator(chunk_size=30))])
    with transaction.atomic(), transaction.atomic():
        show("atomic", [sum(order.id for order in orders.iterator(chunk_size=30))])
    show("explain", [products.filter(pk=1).explain()])
    show("usable", [connection.is_usable()])


def ask(url: str) -> None:
    start([], default=url)
    for product in models().Products.objects.raw("SELECT * FROM nl(%s)", [AWKWARD_QUESTION]):
        print(product.id)


def route(url: str, admin_url: str) -> None:
    start([ReadThroughSluice()], default=admin_url, sluice=url)
    customers = models("sluice").Customers.objects
    customer = customers.get(pk=1)
    customer.country = "NZ"
    customer.save(update_fields=["country"])
    customer = customers.get(pk=1)
    print(customer.country, customer.email)


main(read, ask, route)
