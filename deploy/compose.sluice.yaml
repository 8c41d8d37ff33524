# The configuration of the sluice service in docker-compose.yml.
listen:
  postgres: 0.0.0.0:6432
  mysql: 0.0.0.0:6306
  http: 0.0.0.0:8432
  plaintext: true # the network is Compose's own

databases:
  shop:
    url: postgres://shop_ro:${SHOP_PASSWORD}@postgres:5432/shop
    knowledge: shop.md
  shop_mysql:
    url: mysql://shop_ro:${SHOP_PASSWORD}@mysql:3306/shop_mysql
    knowledge: shop.md

users:
  ana: {password: "${USER_PASSWORD}", role: analyst, attributes: {tenant: 1}}
  metabase: {password: "${USER_PASSWORD}", role: analyst, attributes: {tenant: 1}, shared: true}
  olivia: {password: "${USER_PASSWORD}", role: owner, operator: true}

roles:
  analyst:
    limits: {scan_rows: 500000}
    databases:
      shop: &one-tenant
        allow: ["*"]
        deny: [salaries]
        tables:
          tenants: {filter: "id = :tenant"}
          customers: {hide: [card_number], mask: {email: partial}, filter: "tenant_id = :tenant"}
          orders: {filter: "tenant_id = :tenant"}
          order_items: {filter: "tenant_id = :tenant"}
      shop_mysql: *one-tenant
  owner:
    databases:
      shop: {allow: ["*"]}
      shop_mysql: {allow: ["*"]}

audit: {path: /var/lib/sluice/audit.jsonl, keep: 5}
