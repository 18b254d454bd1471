shop:
  target: "{{ env_var('SHOP_ADAPTER', 'duckdb') }}_dev"
  outputs:
    duckdb_dev: {type: duckdb, path: shop.duckdb, schema: shop_dev}
    duckdb_prod: {type: duckdb, path: shop.duckdb, schema: shop_prod}
    postgres_dev: &postgres
      type: postgres
      host: 127.0.0.1
      port: "{{ env_var('SHOP_PORT') | as_number }}"
      user: whydiff
      password: "{{ env_var('DBT_ENV_SECRET_PASSWORD') }}"
      dbname: whydiff
      schema: shop_dev
    postgres_prod:
      <<: *postgres
      schema: shop_prod
